plugin_LTLIBRARIES += plugins/filter.la
plugins_filter_la_SOURCES = plugins/transforms/filter.c
plugins_filter_la_LDFLAGS = $(PLUGIN_LDFLAGS)

plugin_LTLIBRARIES += plugins/set.la
plugins_set_la_SOURCES = plugins/transforms/set.c
plugins_set_la_LDFLAGS = $(PLUGIN_LDFLAGS)

plugin_LTLIBRARIES += plugins/route.la
plugins_route_la_SOURCES = plugins/transforms/route.c
plugins_route_la_LDFLAGS = $(PLUGIN_LDFLAGS)

MAPPER = plugins/transforms/mapper.c plugins/transforms/mapper.h

plugin_LTLIBRARIES += plugins/copy_fields.la
plugins_copy_fields_la_SOURCES = plugins/transforms/copy_fields.c $(MAPPER)
plugins_copy_fields_la_LDFLAGS = $(PLUGIN_LDFLAGS)

plugin_LTLIBRARIES += plugins/map_fields.la
plugins_map_fields_la_SOURCES = plugins/transforms/map_fields.c $(MAPPER)
plugins_map_fields_la_LDFLAGS = $(PLUGIN_LDFLAGS)
