plugin_LTLIBRARIES += plugins/count.la
plugins_count_la_SOURCES = plugins/triggers/count.c
plugins_count_la_LDFLAGS = $(PLUGIN_LDFLAGS)

plugin_LTLIBRARIES += plugins/every.la
plugins_every_la_SOURCES = plugins/triggers/every.c
plugins_every_la_LDFLAGS = $(PLUGIN_LDFLAGS)

plugin_LTLIBRARIES += plugins/when.la
plugins_when_la_SOURCES = plugins/triggers/when.c
plugins_when_la_LDFLAGS = $(PLUGIN_LDFLAGS)

plugin_LTLIBRARIES += plugins/hybrid.la
plugins_hybrid_la_SOURCES = plugins/triggers/hybrid.c
plugins_hybrid_la_LDFLAGS = $(PLUGIN_LDFLAGS)

plugin_LTLIBRARIES += plugins/geo_change.la
plugins_geo_change_la_SOURCES = plugins/triggers/geo_change.c
plugins_geo_change_la_LDFLAGS = $(PLUGIN_LDFLAGS)
plugins_geo_change_la_LIBADD = -lm
