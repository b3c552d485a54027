CORE_CPPFLAGS = $(AM_CPPFLAGS) -I$(top_srcdir)/core -I$(top_srcdir) \
	$(CONFIG_CFLAGS) $(UV_CFLAGS) $(XXHASH_CFLAGS) \
	-DPLUGINS_FROM_BIN="\"$$($(relative_path) '$(bindir)' '$(plugindir)')\""

noinst_LTLIBRARIES += core/libcore.la
core_libcore_la_CPPFLAGS = $(CORE_CPPFLAGS)
core_libcore_la_LIBADD = core/libisolate.la core/libtable.la lua/libscript.la $(PROCESS_LIBS) \
	$(CONFIG_LIBS) $(UV_LIBS) -lm
core_libcore_la_SOURCES = \
	core/base/arena.c core/base/arena.h \
	core/base/buffer.c core/base/buffer.h \
	core/base/exit_status.h \
	core/base/heap.h \
	core/base/log.c core/base/log.h \
	core/base/memory.c core/base/memory.h \
	core/base/number.c core/base/number.h \
	core/base/pool.c core/base/pool.h \
	core/base/problem.c core/base/problem.h \
	core/base/text.c core/base/text.h \
	core/base/time_text.c core/base/time_text.h \
	core/base/units.c core/base/units.h \
	core/base/word.h \
	core/base/zone.c core/base/zone.h \
	core/record/field.c core/record/field.h \
	core/record/json_read.c core/record/json_read.h \
	core/record/json_scan.h \
	core/record/json_write.c core/record/json_write.h \
	core/record/mapping.c core/record/mapping.h \
	core/record/model.c core/record/model.h \
	core/record/pack.c core/record/pack.h \
	core/record/ring.c core/record/ring.h \
	core/record/shape.c core/record/shape.h \
	core/record/value.c core/record/value.h \
	core/io/clock.c core/io/clock.h \
	core/io/disk.c core/io/disk.h \
	core/io/loop.c core/io/loop.h \
	core/io/stamps.c core/io/stamps.h \
	core/config/read.c core/config/read.h \
	core/config/scan.c core/config/scan.h \
	core/config/setting.c core/config/setting.h \
	core/plugin/catalog.c core/plugin/catalog.h \
	core/plugin/descriptor.c core/plugin/descriptor.h \
	core/plugin/instance.c core/plugin/instance.h \
	core/plugin/native.c core/plugin/native.h \
	core/plugin/options.c core/plugin/options.h \
	core/plugin/services.c core/plugin/services.h \
	core/plan/graph.c core/plan/graph.h \
	core/plan/plan.c core/plan/plan.h \
	core/plan/rules.c core/plan/rules.h \
	core/plan/stage.c core/plan/stage.h \
	core/store/frame.h \
	core/store/vault.c core/store/vault.h \
	core/state/export.c core/state/export.h \
	core/state/queue.c core/state/queue.h \
	core/state/reorder.c core/state/reorder.h \
	core/state/snapshot.c core/state/snapshot.h \
	core/state/spill.c core/state/spill.h \
	core/state/store.c core/state/store.h \
	core/state/timers.c core/state/timers.h \
	core/engine/account.c core/engine/account.h \
	core/engine/alarm.c core/engine/alarm.h \
	core/engine/barrier.c core/engine/barrier.h \
	core/engine/batch.c core/engine/batch.h \
	core/engine/blocking.c core/engine/blocking.h \
	core/engine/budget.c core/engine/budget.h \
	core/engine/calls.c core/engine/calls.h \
	core/engine/codec.c core/engine/codec.h \
	core/engine/committer.c core/engine/committer.h \
	core/engine/division.c core/engine/division.h \
	core/engine/emit.c core/engine/emit.h \
	core/engine/engine.c core/engine/engine.h \
	core/engine/feed.c core/engine/feed.h \
	core/engine/gauge.c core/engine/gauge.h \
	core/engine/inspect.c core/engine/inspect.h \
	core/engine/intake.c core/engine/intake.h \
	core/engine/key.h \
	core/engine/keyed.c core/engine/keyed.h \
	core/engine/keying.c core/engine/keying.h \
	core/engine/labels.c core/engine/labels.h \
	core/engine/lane.c core/engine/lane.h \
	core/engine/letters.c core/engine/letters.h \
	core/engine/lookups.c core/engine/lookups.h \
	core/engine/merge.c core/engine/merge.h \
	core/engine/monitor.c core/engine/monitor.h \
	core/engine/outfall.c core/engine/outfall.h \
	core/engine/overflow.c core/engine/overflow.h \
	core/engine/pace.h \
	core/engine/parcels.c core/engine/parcels.h \
	core/engine/partition.c core/engine/partition.h \
	core/engine/projection.c core/engine/projection.h \
	core/engine/quiet.h \
	core/engine/reader.c core/engine/reader.h \
	core/engine/recovery.c core/engine/recovery.h \
	core/engine/requests.c core/engine/requests.h \
	core/engine/scheduler.c core/engine/scheduler.h \
	core/engine/sequencer.c core/engine/sequencer.h \
	core/engine/share.c core/engine/share.h \
	core/engine/step.c core/engine/step.h \
	core/engine/still.c core/engine/still.h \
	core/engine/transform.c core/engine/transform.h \
	core/engine/turns.c core/engine/turns.h \
	core/engine/watermark.c core/engine/watermark.h \
	core/engine/writer.c core/engine/writer.h \
	core/run/loader.c core/run/loader.h \
	core/run/pilot.c core/run/pilot.h \
	core/run/rejects.c core/run/rejects.h \
	core/run/replay.c core/run/replay.h \
	core/run/replay_source.c core/run/replay_source.h \
	core/run/run.c core/run/run.h \
	core/run/stash.c core/run/stash.h

bin_PROGRAMS = weir
weir_CPPFLAGS = $(CORE_CPPFLAGS)
weir_LDADD = core/libadmin.la core/libcluster.la core/libnew.la core/libtrial.la core/libcore.la
weir_SOURCES = \
	core/cli/allocator.c \
	core/cli/arguments.c core/cli/arguments.h \
	core/cli/check.c \
	core/cli/cluster.c \
	core/cli/commands.h \
	core/cli/controller.c \
	core/cli/main.c \
	core/cli/plugins.c \
	core/cli/replay.c \
	core/cli/report.c core/cli/report.h \
	core/cli/run.c \
	core/cli/running.c core/cli/running.h \
	core/cli/state.c \
	core/cli/test.c \
	core/cli/tap.c \
	core/cli/top.c \
	shared/process/keeper.c shared/process/keeper.h
