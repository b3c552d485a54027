plugin_LTLIBRARIES += plugins/exec.la
plugins_exec_la_CPPFLAGS = $(SHARED_CPPFLAGS)
plugins_exec_la_LDFLAGS = $(PLUGIN_LDFLAGS)
plugins_exec_la_LIBADD = $(PROCESS_LIBS)
plugins_exec_la_SOURCES = \
	plugins/process/exec/exec.c plugins/process/exec/exec.h \
	plugins/process/exec/sink.c \
	plugins/process/exec/source.c \
	plugins/process/exec/trace.c plugins/process/exec/trace.h \
	plugins/process/exec/transform.c
