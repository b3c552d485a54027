FORMAT_BYTES = plugins/formats/bytes.c plugins/formats/bytes.h

plugin_LTLIBRARIES += plugins/json.la
plugins_json_la_SOURCES = $(FORMAT_BYTES) \
	plugins/formats/json/json.c \
	plugins/formats/json/split.c plugins/formats/json/split.h
plugins_json_la_LDFLAGS = $(PLUGIN_LDFLAGS)

plugin_LTLIBRARIES += plugins/lines.la
plugins_lines_la_SOURCES = $(FORMAT_BYTES) plugins/formats/lines.c
plugins_lines_la_LDFLAGS = $(PLUGIN_LDFLAGS)

plugin_LTLIBRARIES += plugins/csv.la
plugins_csv_la_SOURCES = $(FORMAT_BYTES) \
	plugins/formats/csv/columns.c \
	plugins/formats/csv/csv.c plugins/formats/csv/csv.h \
	plugins/formats/csv/header.c \
	plugins/formats/csv/locate.c \
	plugins/formats/csv/read.c \
	plugins/formats/csv/scan.c plugins/formats/csv/scan.h \
	plugins/formats/csv/view.h \
	plugins/formats/csv/write.c
plugins_csv_la_LDFLAGS = $(PLUGIN_LDFLAGS)
