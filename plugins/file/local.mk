plugin_LTLIBRARIES += plugins/file.la
plugins_file_la_SOURCES = \
	plugins/file/decoder.c plugins/file/decoder.h \
	plugins/file/file.c plugins/file/file.h \
	plugins/file/path.c plugins/file/path.h \
	plugins/file/reader.c plugins/file/reader.h \
	plugins/file/saved.c plugins/file/saved.h \
	plugins/file/sink/append.c \
	plugins/file/sink/outputs.c \
	plugins/file/sink/packer.c plugins/file/sink/packer.h \
	plugins/file/sink/sink.c plugins/file/sink/sink.h \
	plugins/file/sink/staging.c \
	plugins/file/sink/template.c plugins/file/sink/template.h \
	plugins/file/source/finite.c plugins/file/source/finite.h \
	plugins/file/source/follow.c plugins/file/source/follow.h \
	plugins/file/source/source.c \
	plugins/file/source/survey.c plugins/file/source/survey.h \
	plugins/file/source/watcher.c plugins/file/source/watcher.h \
	plugins/file/written.c plugins/file/written.h
plugins_file_la_CPPFLAGS = $(SHARED_CPPFLAGS)
plugins_file_la_CFLAGS = $(AM_CFLAGS) $(ZLIB_CFLAGS) $(ZSTD_CFLAGS)
plugins_file_la_LIBADD = shared/libdisk.la $(ZLIB_LIBS) $(ZSTD_LIBS)
plugins_file_la_LDFLAGS = $(PLUGIN_LDFLAGS)
