if HAVE_KAFKA
plugin_LTLIBRARIES += plugins/kafka.la
plugins_kafka_la_SOURCES = \
	plugins/connectors/kafka/client.c plugins/connectors/kafka/client.h \
	plugins/connectors/kafka/cluster.c plugins/connectors/kafka/cluster.h \
	plugins/connectors/kafka/group.c plugins/connectors/kafka/group.h \
	plugins/connectors/kafka/kafka.c plugins/connectors/kafka/kafka.h \
	plugins/connectors/kafka/marker.c plugins/connectors/kafka/marker.h \
	plugins/connectors/kafka/positions.c plugins/connectors/kafka/positions.h \
	plugins/connectors/kafka/scout.c plugins/connectors/kafka/scout.h \
	plugins/connectors/kafka/sink.c \
	plugins/connectors/kafka/source.c \
	plugins/connectors/kafka/targets.c plugins/connectors/kafka/targets.h
plugins_kafka_la_CPPFLAGS = $(CONNECTOR_CPPFLAGS) $(KAFKA_CFLAGS)
plugins_kafka_la_LIBADD = $(CONNECTOR_LIBS) $(KAFKA_LIBS)
plugins_kafka_la_LDFLAGS = $(PLUGIN_LDFLAGS) -Wl,-z,nodelete
endif
