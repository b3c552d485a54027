EXTRA_DIST += plugins/process/numaflow/numaflow.proto

if HAVE_NGHTTP2
if HAVE_PROTOC
NUMAFLOW_WIRE = \
	plugins/process/numaflow/numaflow.pb-c.c plugins/process/numaflow/numaflow.pb-c.h
BUILT_SOURCES += $(NUMAFLOW_WIRE)
CLEANFILES += $(NUMAFLOW_WIRE)

plugins/process/numaflow/numaflow.pb-c.h: plugins/process/numaflow/numaflow.pb-c.c ;
plugins/process/numaflow/numaflow.pb-c.c: plugins/process/numaflow/numaflow.proto
	$(AM_V_GEN)cd '$(top_srcdir)' && \
	$(PROTOC_C) --c_out='$(abs_builddir)' plugins/process/numaflow/numaflow.proto

plugin_LTLIBRARIES += plugins/numaflow.la
plugins_numaflow_la_CPPFLAGS = $(SHARED_CPPFLAGS) $(NGHTTP2_CFLAGS) $(PROTOBUF_CFLAGS) \
	$(XXHASH_CFLAGS)
plugins_numaflow_la_LDFLAGS = $(PLUGIN_LDFLAGS)
plugins_numaflow_la_LIBADD = $(PROCESS_LIBS) $(NGHTTP2_LIBS) $(PROTOBUF_LIBS)
nodist_plugins_numaflow_la_SOURCES = $(NUMAFLOW_WIRE)
plugins_numaflow_la_SOURCES = \
	plugins/process/numaflow/datum.c plugins/process/numaflow/datum.h \
	plugins/process/numaflow/frames.c plugins/process/numaflow/frames.h \
	plugins/process/numaflow/function.c plugins/process/numaflow/function.h \
	plugins/process/numaflow/grpc.c plugins/process/numaflow/grpc.h \
	plugins/process/numaflow/map.c \
	plugins/process/numaflow/numaflow.c plugins/process/numaflow/numaflow.h \
	plugins/process/numaflow/reduce.c \
	plugins/process/numaflow/repeats.c plugins/process/numaflow/repeats.h \
	plugins/process/numaflow/side_inputs.c plugins/process/numaflow/side_inputs.h \
	plugins/process/numaflow/sink.c \
	plugins/process/numaflow/source.c \
	plugins/process/numaflow/view.c plugins/process/numaflow/view.h
endif
endif
