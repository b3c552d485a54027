PAGE_FILES = \
	core/web/page/api.js \
	core/web/page/base.css \
	core/web/page/chart.js \
	core/web/page/cluster.css \
	core/web/page/cluster.js \
	core/web/page/dom.js \
	core/web/page/figures.css \
	core/web/page/format.js \
	core/web/page/graph.js \
	core/web/page/icon.svg \
	core/web/page/index.html \
	core/web/page/json.js \
	core/web/page/keys.js \
	core/web/page/layout.js \
	core/web/page/main.js \
	core/web/page/places.js \
	core/web/page/records.js \
	core/web/page/route.js \
	core/web/page/stage.css \
	core/web/page/stage.js \
	core/web/page/stages.js \
	core/web/page/status.js \
	core/web/page/summary.js \
	core/web/page/watch.js

EXTRA_DIST += $(PAGE_FILES)
CLEANFILES += core/web/page_files.c

core/web/page_files.c: scripts/embed-files $(PAGE_FILES) Makefile
	$(AM_V_GEN)$(MKDIR_P) core/web && '$(srcdir)/scripts/embed-files' page_files '$(srcdir)' \
		core/web/page $(PAGE_FILES) >$@.tmp && mv $@.tmp $@

if HAVE_MICROHTTPD
plugin_LTLIBRARIES += plugins/web.la
plugins_web_la_SOURCES = \
	core/base/arena.c core/base/buffer.c core/base/embedded.h core/base/memory.c \
	core/base/problem.c \
	core/web/guard.c core/web/guard.h \
	core/web/server.c core/web/server.h
nodist_plugins_web_la_SOURCES = core/web/page_files.c
plugins_web_la_CPPFLAGS = $(SHARED_CPPFLAGS) -I$(top_srcdir)/core $(MICROHTTPD_CFLAGS)
plugins_web_la_LDFLAGS = -module -avoid-version -shared -shrext .module \
	-export-symbols-regex '^weir_web_module$$'
plugins_web_la_LIBADD = $(CONNECTOR_LIBS) $(MICROHTTPD_LIBS)
endif
