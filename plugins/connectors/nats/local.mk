if HAVE_NATS
plugin_LTLIBRARIES += plugins/nats.la
plugins_nats_la_CPPFLAGS = $(CONNECTOR_CPPFLAGS) $(NATS_CFLAGS)
# The library's threads last as long as the process.
plugins_nats_la_LDFLAGS = $(PLUGIN_LDFLAGS) -Wl,-z,nodelete
plugins_nats_la_LIBADD = $(CONNECTOR_LIBS) $(NATS_LIBS)
plugins_nats_la_SOURCES = \
	plugins/connectors/nats/client.c plugins/connectors/nats/client.h \
	plugins/connectors/nats/consumer.c plugins/connectors/nats/consumer.h \
	plugins/connectors/nats/headers.c plugins/connectors/nats/headers.h \
	plugins/connectors/nats/ledger.c plugins/connectors/nats/ledger.h \
	plugins/connectors/nats/plugin.c plugins/connectors/nats/plugin.h \
	plugins/connectors/nats/sink.c \
	plugins/connectors/nats/source.c \
	plugins/connectors/nats/subject.c plugins/connectors/nats/subject.h \
	shared/nats_reason.h
endif
