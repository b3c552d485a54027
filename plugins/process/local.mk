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
