# Apart from http.so, the transform, which is to need no library. When libtool links that one it
# deletes .libs/http.*, so these must follow it.
HTTP_ACCESS = plugins/connectors/http/access.c plugins/connectors/http/access.h

plugin_LTLIBRARIES += plugins/http.sink.la
plugins_http_sink_la_SOURCES = $(HTTP_ACCESS) \
	plugins/connectors/http/poster.c plugins/connectors/http/poster.h \
	plugins/connectors/http/sink.c
plugins_http_sink_la_CPPFLAGS = $(CONNECTOR_CPPFLAGS) $(CURL_CFLAGS) $(XXHASH_CFLAGS)
plugins_http_sink_la_LDFLAGS = $(PLUGIN_LDFLAGS) -Wl,-z,nodelete
plugins_http_sink_la_LIBADD = $(CONNECTOR_LIBS) $(CURL_LIBS)
EXTRA_plugins_http_sink_la_DEPENDENCIES = plugins/http.la

if HAVE_MICROHTTPD
plugin_LTLIBRARIES += plugins/http.source.la
plugins_http_source_la_SOURCES = $(HTTP_ACCESS) \
	plugins/connectors/http/admission.c \
	plugins/connectors/http/gunzip.c plugins/connectors/http/gunzip.h \
	plugins/connectors/http/listener.c \
	plugins/connectors/http/poller.c \
	plugins/connectors/http/request.c \
	plugins/connectors/http/source.c plugins/connectors/http/source.h
plugins_http_source_la_CPPFLAGS = $(CONNECTOR_CPPFLAGS) $(MICROHTTPD_CFLAGS) $(XXHASH_CFLAGS) \
	$(ZLIB_CFLAGS)
plugins_http_source_la_LDFLAGS = $(PLUGIN_LDFLAGS) -Wl,-z,nodelete
plugins_http_source_la_LIBADD = $(CONNECTOR_LIBS) $(MICROHTTPD_LIBS) $(ZLIB_LIBS)
EXTRA_plugins_http_source_la_DEPENDENCIES = plugins/http.la
endif
