# What needs no server, and so is tested without one.
noinst_LTLIBRARIES += core/libreconcile.la
core_libreconcile_la_CPPFLAGS = $(CORE_CPPFLAGS)
core_libreconcile_la_SOURCES = \
	core/kubernetes/buffer_service.c \
	core/kubernetes/objects.c core/kubernetes/objects.h \
	core/kubernetes/pipeline.c \
	core/kubernetes/reconcile.c core/kubernetes/reconcile.h \
	core/kubernetes/tree.c core/kubernetes/tree.h \
	core/kubernetes/vertex.c \
	core/kubernetes/workers.c core/kubernetes/workers.h

# A program of its own, so that weir links none of it.
if HAVE_NATS
if HAVE_MICROHTTPD
bin_PROGRAMS += weir-controller
weir_controller_CPPFLAGS = $(CORE_CPPFLAGS) $(CURL_CFLAGS) $(MICROHTTPD_CFLAGS)
weir_controller_LDADD = core/libreconcile.la core/libcluster.la core/libcore.la \
	$(CURL_LIBS) $(MICROHTTPD_LIBS)
weir_controller_SOURCES = \
	core/kubernetes/client.c core/kubernetes/client.h \
	core/kubernetes/errand.c core/kubernetes/errand.h \
	core/kubernetes/informer.c core/kubernetes/informer.h \
	core/kubernetes/lease.c core/kubernetes/lease.h \
	core/kubernetes/main.c \
	core/kubernetes/vet.c core/kubernetes/vet.h \
	core/kubernetes/visit.c core/kubernetes/visit.h \
	core/kubernetes/writer.c core/kubernetes/writer.h
endif
endif

EXTRA_DIST += packaging/kubernetes
