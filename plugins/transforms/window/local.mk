plugin_LTLIBRARIES += plugins/window.la
plugins_window_la_SOURCES = \
	plugins/transforms/window/aggregate.c \
	plugins/transforms/window/aggregate.h \
	plugins/transforms/window/assign.c \
	plugins/transforms/window/collections.c \
	plugins/transforms/window/contents.c \
	plugins/transforms/window/describe.c \
	plugins/transforms/window/expiry.c \
	plugins/transforms/window/function.h \
	plugins/transforms/window/list.h \
	plugins/transforms/window/panes.c \
	plugins/transforms/window/quiet.c \
	plugins/transforms/window/saved.c \
	plugins/transforms/window/scalars.c \
	plugins/transforms/window/setup.c \
	plugins/transforms/window/tape.h \
	plugins/transforms/window/timeline.c \
	plugins/transforms/window/timeline.h \
	plugins/transforms/window/verdict.c \
	plugins/transforms/window/window.c \
	plugins/transforms/window/window.h
plugins_window_la_CPPFLAGS = $(AM_CPPFLAGS) $(XXHASH_CFLAGS)
plugins_window_la_LDFLAGS = $(PLUGIN_LDFLAGS)
plugins_window_la_LIBADD = -lm
