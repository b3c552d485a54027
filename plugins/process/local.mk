# Stages that are processes. Each plugin links its own copy of what they share.
PROCESS_CPPFLAGS = $(AM_CPPFLAGS) -I$(top_srcdir)/plugins/process -I$(top_srcdir)/plugins

EXTRA_DIST += plugins/process/shared/child.h plugins/process/shared/pool.h
