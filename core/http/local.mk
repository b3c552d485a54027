# Its ending keeps it from being taken for a plugin.
plugin_LTLIBRARIES += plugins/http-client.la
plugins_http_client_la_SOURCES = \
	core/base/arena.c core/base/buffer.c core/base/memory.c \
	core/http/breaker.c core/http/breaker.h \
	core/http/client.c core/http/client.h \
	core/http/multi.c core/http/multi.h \
	core/http/transfer.c core/http/transfer.h
plugins_http_client_la_CPPFLAGS = $(AM_CPPFLAGS) -I$(top_srcdir)/core $(CURL_CFLAGS) $(UV_CFLAGS)
plugins_http_client_la_LDFLAGS = -module -avoid-version -shared -shrext .module \
	-export-symbols-regex '^weir_http_module$$'
plugins_http_client_la_LIBADD = $(CURL_LIBS) $(UV_LIBS) -lm
