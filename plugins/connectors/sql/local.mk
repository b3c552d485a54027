noinst_LTLIBRARIES += plugins/libsql.la
plugins_libsql_la_CPPFLAGS = $(CONNECTOR_CPPFLAGS) $(XXHASH_CFLAGS)
plugins_libsql_la_SOURCES = \
	plugins/connectors/sql/cell.c plugins/connectors/sql/cell.h \
	plugins/connectors/sql/fit.c plugins/connectors/sql/fit.h \
	plugins/connectors/sql/readers.c plugins/connectors/sql/readers.h \
	plugins/connectors/sql/sink.c plugins/connectors/sql/sink.h \
	plugins/connectors/sql/source.c plugins/connectors/sql/source.h \
	plugins/connectors/sql/statement.c plugins/connectors/sql/statement.h \
	plugins/connectors/sql/table.c plugins/connectors/sql/table.h

if HAVE_SQLITE
plugin_LTLIBRARIES += plugins/sqlite.la
plugins_sqlite_la_CPPFLAGS = $(CONNECTOR_CPPFLAGS) $(SQLITE_CFLAGS)
plugins_sqlite_la_LDFLAGS = $(PLUGIN_LDFLAGS)
plugins_sqlite_la_LIBADD = plugins/libsql.la shared/libdisk.la $(CONNECTOR_LIBS) $(SQLITE_LIBS)
plugins_sqlite_la_SOURCES = \
	plugins/connectors/sql/sqlite/database.c plugins/connectors/sql/sqlite/database.h \
	plugins/connectors/sql/sqlite/sink.c \
	plugins/connectors/sql/sqlite/source.c
endif

if HAVE_POSTGRES
plugin_LTLIBRARIES += plugins/postgres.la
plugins_postgres_la_CPPFLAGS = $(CONNECTOR_CPPFLAGS) $(POSTGRES_CFLAGS)
plugins_postgres_la_LDFLAGS = $(PLUGIN_LDFLAGS) -Wl,-z,nodelete
plugins_postgres_la_LIBADD = plugins/libsql.la $(CONNECTOR_LIBS) $(POSTGRES_LIBS)
plugins_postgres_la_SOURCES = \
	plugins/connectors/sql/postgres/load.c plugins/connectors/sql/postgres/load.h \
	plugins/connectors/sql/postgres/server.c plugins/connectors/sql/postgres/server.h \
	plugins/connectors/sql/postgres/sink.c \
	plugins/connectors/sql/postgres/source.c
endif
