ACLOCAL_AMFLAGS = -I m4

# scripts/check-includes holds each folder to what docs/architecture.md lets it use.
AM_CPPFLAGS = -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -I$(top_srcdir)/sdk
AM_CFLAGS = -std=c11 -pthread -fvisibility=hidden $(WARNINGS)
PLUGIN_LDFLAGS = -module -avoid-version -shared -export-symbols-regex '^weir_entry$$'

noinst_LTLIBRARIES =
plugin_LTLIBRARIES =
BUILT_SOURCES =
CLEANFILES =
EXTRA_DIST = autogen.sh

include sdk/local.mk
include shared/local.mk
include lua/local.mk
include core/local.mk
include core/admin/local.mk
include core/cluster/local.mk
include core/http/local.mk
include core/isolate/local.mk
include core/kubernetes/local.mk
include core/table/local.mk
include core/trial/local.mk
include core/web/local.mk
include plugins/connectors/http/local.mk
include plugins/connectors/kafka/local.mk
include plugins/connectors/mqtt/local.mk
include plugins/connectors/nats/local.mk
include plugins/connectors/socket/local.mk
include plugins/connectors/sql/local.mk
include plugins/file/local.mk
include plugins/formats/local.mk
include plugins/formats/gtfs_realtime/local.mk
include plugins/process/local.mk
include plugins/process/numaflow/local.mk
include plugins/sources/local.mk
include plugins/transforms/local.mk
include plugins/transforms/enrich/local.mk
include plugins/transforms/window/local.mk
include plugins/triggers/local.mk
include packaging/local.mk
include tests/local.mk
