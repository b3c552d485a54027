# What connectors share. Each links its own copy, so each stays one file that sees only the SDK.
CONNECTOR_CPPFLAGS = $(AM_CPPFLAGS) -I$(top_srcdir)/plugins/connectors
CONNECTOR_LIBS = plugins/libconnector.la

noinst_LTLIBRARIES += plugins/libconnector.la
plugins_libconnector_la_CPPFLAGS = $(CONNECTOR_CPPFLAGS) $(XXHASH_CFLAGS)
plugins_libconnector_la_SOURCES = \
	plugins/connectors/shared/address.c plugins/connectors/shared/address.h \
	plugins/connectors/shared/bytes.c plugins/connectors/shared/bytes.h \
	plugins/connectors/shared/courier.c plugins/connectors/shared/courier.h \
	plugins/connectors/shared/journal.c plugins/connectors/shared/journal.h \
	plugins/connectors/shared/journal_block.h \
	plugins/connectors/shared/journal_read.c \
	plugins/connectors/shared/link.c plugins/connectors/shared/link.h \
	plugins/connectors/shared/message.c plugins/connectors/shared/message.h \
	plugins/connectors/shared/outbox.c plugins/connectors/shared/outbox.h \
	plugins/connectors/shared/spool.c plugins/connectors/shared/spool.h \
	plugins/connectors/shared/url.c plugins/connectors/shared/url.h
