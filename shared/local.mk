# Whoever uses one of these libraries links its own copy, so that a plugin stays one file.
SHARED_CPPFLAGS = $(AM_CPPFLAGS) -I$(top_srcdir)
CONNECTOR_CPPFLAGS = $(SHARED_CPPFLAGS) -I$(top_srcdir)/plugins/connectors
CONNECTOR_LIBS = shared/libconnector.la
PROCESS_LIBS = shared/libprocess.la $(CONNECTOR_LIBS)

noinst_LTLIBRARIES += shared/libconnector.la
shared_libconnector_la_CPPFLAGS = $(SHARED_CPPFLAGS) $(XXHASH_CFLAGS)
shared_libconnector_la_SOURCES = \
	shared/address.c shared/address.h \
	shared/bytes.c shared/bytes.h \
	shared/courier.c shared/courier.h \
	shared/credentials.c shared/credentials.h \
	shared/journal.c shared/journal.h \
	shared/journal_block.h \
	shared/journal_read.c \
	shared/link.c shared/link.h \
	shared/message.c shared/message.h \
	shared/outbox.c shared/outbox.h \
	shared/spool.c shared/spool.h \
	shared/steady_time.h \
	shared/url.c shared/url.h

noinst_LTLIBRARIES += shared/libprocess.la
shared_libprocess_la_CPPFLAGS = $(SHARED_CPPFLAGS)
shared_libprocess_la_SOURCES = \
	shared/process/child.c shared/process/child.h \
	shared/process/crew.c shared/process/crew.h \
	shared/process/inquest.c shared/process/inquest.h \
	shared/process/keeping.c shared/process/keeping.h \
	shared/process/pool.c shared/process/pool.h \
	shared/process/program.c

noinst_LTLIBRARIES += shared/libdisk.la
shared_libdisk_la_SOURCES = shared/disk.c shared/disk.h
