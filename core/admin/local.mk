noinst_LTLIBRARIES += core/libadmin.la
core_libadmin_la_CPPFLAGS = $(CORE_CPPFLAGS)
core_libadmin_la_SOURCES = \
	core/admin/api.c core/admin/api.h \
	core/admin/control.c core/admin/control.h \
	core/admin/house.c core/admin/house.h \
	core/admin/keys.c core/admin/keys.h \
	core/admin/lookout.c core/admin/lookout.h \
	core/admin/metrics.c core/admin/metrics.h \
	core/admin/overview.c core/admin/overview.h \
	core/admin/reading.c core/admin/reading.h \
	core/admin/shown.c core/admin/shown.h \
	core/admin/tenant.c core/admin/tenant.h \
	core/web/server.h
