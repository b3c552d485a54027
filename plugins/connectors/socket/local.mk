SOCKET_SENDER = plugins/connectors/socket/sender.c plugins/connectors/socket/sender.h

plugin_LTLIBRARIES += plugins/tcp.la
plugins_tcp_la_SOURCES = $(SOCKET_SENDER) \
	plugins/connectors/socket/tcp_sink.c \
	plugins/connectors/socket/tcp_source.c
plugins_tcp_la_CPPFLAGS = $(CONNECTOR_CPPFLAGS) $(UV_CFLAGS)
plugins_tcp_la_LDFLAGS = $(PLUGIN_LDFLAGS)
plugins_tcp_la_LIBADD = $(CONNECTOR_LIBS) $(UV_LIBS)

plugin_LTLIBRARIES += plugins/udp.la
plugins_udp_la_SOURCES = $(SOCKET_SENDER) \
	plugins/connectors/socket/udp_sink.c \
	plugins/connectors/socket/udp_source.c
plugins_udp_la_CPPFLAGS = $(CONNECTOR_CPPFLAGS)
plugins_udp_la_LDFLAGS = $(PLUGIN_LDFLAGS)
plugins_udp_la_LIBADD = $(CONNECTOR_LIBS)
