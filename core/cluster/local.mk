noinst_LTLIBRARIES += core/libcluster.la
core_libcluster_la_CPPFLAGS = $(CORE_CPPFLAGS)
core_libcluster_la_SOURCES = \
	core/cluster/admission.c core/cluster/admission.h \
	core/cluster/bale.c core/cluster/bale.h \
	core/cluster/board.c core/cluster/board.h \
	core/cluster/cargo.c core/cluster/cargo.h \
	core/cluster/carry.c core/cluster/carry.h \
	core/cluster/census.c core/cluster/census.h \
	core/cluster/charter.c core/cluster/charter.h \
	core/cluster/demand.c core/cluster/demand.h \
	core/cluster/depot.c core/cluster/depot.h \
	core/cluster/durability.c core/cluster/durability.h \
	core/cluster/edition.c core/cluster/edition.h \
	core/cluster/exchange.h \
	core/cluster/fusion.c core/cluster/fusion.h \
	core/cluster/layout.c core/cluster/layout.h \
	core/cluster/ledger.c core/cluster/ledger.h \
	core/cluster/manifest.c core/cluster/manifest.h \
	core/cluster/mirror.c core/cluster/mirror.h \
	core/cluster/portion.c core/cluster/portion.h \
	core/cluster/pulse.c core/cluster/pulse.h \
	core/cluster/receiver.c core/cluster/receiver.h \
	core/cluster/reunion.c core/cluster/reunion.h \
	core/cluster/roster.c core/cluster/roster.h \
	core/cluster/round.c core/cluster/round.h \
	core/cluster/sender.c core/cluster/sender.h \
	core/cluster/shift.c core/cluster/shift.h \
	core/cluster/slice.c core/cluster/slice.h \
	core/cluster/supply.c core/cluster/supply.h \
	core/cluster/task.c core/cluster/task.h \
	core/cluster/terms.h \
	core/cluster/verdict.c core/cluster/verdict.h \
	core/cluster/version.c core/cluster/version.h \
	core/cluster/worker.c core/cluster/worker.h

if HAVE_NATS
plugin_LTLIBRARIES += plugins/cluster.la
plugins_cluster_la_SOURCES = \
	core/base/arena.c core/base/buffer.c core/base/memory.c core/base/problem.c \
	core/cluster/jetstream.c shared/nats_reason.h
plugins_cluster_la_CPPFLAGS = $(SHARED_CPPFLAGS) -I$(top_srcdir)/core $(NATS_CFLAGS) $(ZSTD_CFLAGS)
plugins_cluster_la_LDFLAGS = -module -avoid-version -shared -shrext .module \
	-export-symbols-regex '^weir_exchange_module$$'
plugins_cluster_la_LIBADD = $(NATS_LIBS) $(ZSTD_LIBS)
endif
