noinst_LTLIBRARIES += core/libtrial.la
core_libtrial_la_CPPFLAGS = $(CORE_CPPFLAGS)
core_libtrial_la_SOURCES = \
	core/trial/cell.c core/trial/cell.h \
	core/trial/compare.c core/trial/compare.h \
	core/trial/play.c core/trial/play.h \
	core/trial/rig.c core/trial/rig.h \
	core/trial/samples.c core/trial/samples.h \
	core/trial/stand_ins.c core/trial/stand_ins.h \
	core/trial/subject.c core/trial/subject.h \
	core/trial/suite.c core/trial/suite.h
