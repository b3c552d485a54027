CORE_CPPFLAGS = $(AM_CPPFLAGS) -I$(top_srcdir)/core $(XXHASH_CFLAGS)

noinst_LTLIBRARIES += core/libcore.la
core_libcore_la_CPPFLAGS = $(CORE_CPPFLAGS)
core_libcore_la_LIBADD = -lm
core_libcore_la_SOURCES = \
	core/base/arena.c core/base/arena.h \
	core/base/buffer.c core/base/buffer.h \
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
	core/record/json_write.c core/record/json_write.h \
	core/record/mapping.c core/record/mapping.h \
	core/record/model.c core/record/model.h \
	core/record/pack.c core/record/pack.h \
	core/record/shape.c core/record/shape.h \
	core/record/value.c core/record/value.h
