noinst_LTLIBRARIES += lua/libscript.la

lua_libscript_la_SOURCES = \
	lua/context.c lua/convert.c lua/convert.h lua/direct.c lua/direct.h lua/expression.c \
	lua/fields.c lua/format.c lua/frozen.c lua/frozen.h lua/http.c lua/lending.c lua/lending.h \
	lua/lexer.c lua/lexer.h lua/library.c lua/library.h lua/options.c lua/pattern.c lua/pattern.h \
	lua/proxy.c lua/proxy.h lua/sandbox.c lua/sandbox.h lua/saved.c lua/saved.h lua/script.c \
	lua/script.h lua/sink.c lua/source.c lua/spares.h lua/stage.c lua/stage.h lua/state.c lua/state.h \
	lua/tables.c lua/task.c lua/transform.c lua/vm.c lua/vm.h lua/wait.c lua/wait.h lua/watchdog.c \
	lua/watchdog.h lua/window.c
lua_libscript_la_CPPFLAGS = $(AM_CPPFLAGS) $(LUA_CFLAGS)
# A record takes dozens of short calls into Lua's library.
lua_libscript_la_CFLAGS = $(AM_CFLAGS) -fno-plt
lua_libscript_la_LIBADD = $(LUA_LIBS) -lm
