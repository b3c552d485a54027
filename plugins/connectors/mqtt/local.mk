if HAVE_MQTT
plugin_LTLIBRARIES += plugins/mqtt.la
plugins_mqtt_la_CPPFLAGS = $(CONNECTOR_CPPFLAGS) $(MQTT_CFLAGS)
# The library is initialized once in a process.
plugins_mqtt_la_LDFLAGS = $(PLUGIN_LDFLAGS) -Wl,-z,nodelete
plugins_mqtt_la_LIBADD = $(CONNECTOR_LIBS) $(MQTT_LIBS)
plugins_mqtt_la_SOURCES = \
	plugins/connectors/mqtt/client.c plugins/connectors/mqtt/client.h \
	plugins/connectors/mqtt/plugin.c plugins/connectors/mqtt/plugin.h \
	plugins/connectors/mqtt/sink.c \
	plugins/connectors/mqtt/source.c
endif
