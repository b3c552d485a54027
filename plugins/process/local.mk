# Stages that are processes. Each plugin links its own copy of what they share.
PROCESS_CPPFLAGS = $(AM_CPPFLAGS) -I$(top_srcdir)/plugins/process -I$(top_srcdir)/plugins
PROCESS_LIBS = plugins/libprocess.la $(CONNECTOR_LIBS)

noinst_LTLIBRARIES += plugins/libprocess.la
plugins_libprocess_la_CPPFLAGS = $(PROCESS_CPPFLAGS)
plugins_libprocess_la_SOURCES = \
	plugins/process/shared/child.c plugins/process/shared/child.h \
	plugins/process/shared/crew.c plugins/process/shared/crew.h \
	plugins/process/shared/inquest.c plugins/process/shared/inquest.h \
	plugins/process/shared/keeping.c plugins/process/shared/keeping.h \
	plugins/process/shared/pool.c plugins/process/shared/pool.h \
	plugins/process/shared/program.c

plugin_LTLIBRARIES += plugins/exec.la
plugins_exec_la_CPPFLAGS = $(PROCESS_CPPFLAGS)
plugins_exec_la_LDFLAGS = $(PLUGIN_LDFLAGS)
plugins_exec_la_LIBADD = $(PROCESS_LIBS)
plugins_exec_la_SOURCES = \
	plugins/process/exec/exec.c plugins/process/exec/exec.h \
	plugins/process/exec/sink.c \
	plugins/process/exec/source.c \
	plugins/process/exec/trace.c plugins/process/exec/trace.h \
	plugins/process/exec/transform.c
