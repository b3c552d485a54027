ENRICH_MERGE = plugins/transforms/enrich/merge.h
ENRICH_TIMELINE = plugins/transforms/enrich/timeline.c plugins/transforms/enrich/timeline.h

plugin_LTLIBRARIES += plugins/lookup.la
plugins_lookup_la_SOURCES = plugins/transforms/enrich/lookup.c $(ENRICH_MERGE) \
	plugins/transforms/enrich/scratch_text.h
plugins_lookup_la_LDFLAGS = $(PLUGIN_LDFLAGS)

plugin_LTLIBRARIES += plugins/join.la
plugins_join_la_SOURCES = plugins/transforms/enrich/join.c $(ENRICH_MERGE) $(ENRICH_TIMELINE) \
	plugins/transforms/enrich/holds.c plugins/transforms/enrich/holds.h
plugins_join_la_LDFLAGS = $(PLUGIN_LDFLAGS)

plugin_LTLIBRARIES += plugins/dedupe.la
plugins_dedupe_la_SOURCES = plugins/transforms/enrich/dedupe.c $(ENRICH_TIMELINE)
plugins_dedupe_la_LDFLAGS = $(PLUGIN_LDFLAGS)

plugin_LTLIBRARIES += plugins/delay.la
plugins_delay_la_SOURCES = plugins/transforms/enrich/delay.c $(ENRICH_TIMELINE)
plugins_delay_la_LDFLAGS = $(PLUGIN_LDFLAGS)

plugin_LTLIBRARIES += plugins/http.la
plugins_http_la_SOURCES = $(ENRICH_MERGE) \
	plugins/transforms/enrich/cache.c plugins/transforms/enrich/cache.h \
	plugins/transforms/enrich/http.c plugins/transforms/enrich/scratch_text.h \
	plugins/transforms/enrich/url.c plugins/transforms/enrich/url.h
plugins_http_la_LDFLAGS = $(PLUGIN_LDFLAGS)
