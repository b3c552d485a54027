noinst_LTLIBRARIES += core/libisolate.la
core_libisolate_la_CPPFLAGS = $(CORE_CPPFLAGS)
core_libisolate_la_SOURCES = \
	core/isolate/effects.c core/isolate/effects.h \
	core/isolate/guest.c core/isolate/guest.h \
	core/isolate/guest_api.c \
	core/isolate/isolation.c core/isolate/isolation.h \
	core/isolate/stand_in.c core/isolate/stand_in.h \
	core/isolate/wire.h
