GTFS_DIR = plugins/formats/gtfs_realtime
EXTRA_DIST += plugins/formats/gtfs_realtime/feed.proto

if HAVE_PROTOC
plugin_LTLIBRARIES += plugins/gtfs_realtime.la
plugins_gtfs_realtime_la_CPPFLAGS = $(AM_CPPFLAGS) -I$(GTFS_DIR) $(PROTOBUF_CFLAGS)
plugins_gtfs_realtime_la_LDFLAGS = $(PLUGIN_LDFLAGS)
plugins_gtfs_realtime_la_LIBADD = $(PROTOBUF_LIBS)
plugins_gtfs_realtime_la_SOURCES = plugins/formats/gtfs_realtime/gtfs_realtime.c
nodist_plugins_gtfs_realtime_la_SOURCES = plugins/formats/gtfs_realtime/feed.pb-c.c

BUILT_SOURCES += plugins/formats/gtfs_realtime/feed.pb-c.c
CLEANFILES += $(GTFS_DIR)/feed.pb-c.c $(GTFS_DIR)/feed.pb-c.h

# This makes the header too.
plugins/formats/gtfs_realtime/feed.pb-c.c: plugins/formats/gtfs_realtime/feed.proto
	$(AM_V_GEN)$(MKDIR_P) $(GTFS_DIR) && \
	$(PROTOC_C) --proto_path='$(srcdir)/$(GTFS_DIR)' --c_out=$(GTFS_DIR) feed.proto
endif
