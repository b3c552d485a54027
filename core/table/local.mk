noinst_LTLIBRARIES += core/libtable.la
core_libtable_la_SOURCES = \
	core/table/layer.c core/table/layer.h \
	core/table/places.c core/table/places.h \
	core/table/table.c core/table/table.h
core_libtable_la_CPPFLAGS = $(AM_CPPFLAGS) -I$(top_srcdir)/core
core_libtable_la_LIBADD = -lm
