plugin_LTLIBRARIES += plugins/generate.la
plugins_generate_la_SOURCES = plugins/sources/generate.c
plugins_generate_la_LDFLAGS = $(PLUGIN_LDFLAGS)
