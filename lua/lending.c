#include "lending.h"

static bool is_harmless_use(const token *use) {
    return token_in(use + 1, ". [") ||
           (token_in(use - 1, "return") && token_in(use + 1, "end else elseif until ;"));
}

/* Lua gives a function's place only in whole lines. They must hold one `function`, so that nothing
 * else is in question and no closure can capture the name. */
static bool only_indexes(const token *tokens, int first_line, int last_line, weir_text name) {
    enum {
        BEFORE,
        IN_HEADER,
        IN_BODY
    } place = BEFORE;
    for (const token *at = tokens + 1; at->kind != TOKEN_EDGE && at->line <= last_line; at++) {
        if (at->line < first_line)
            continue;
        if (token_in(at, "function")) {
            if (place != BEFORE)
                return false;
            place = IN_HEADER;
        } else if (place == IN_HEADER) {
            place = token_in(at, ")") ? IN_BODY : IN_HEADER;
        } else if (token_is_variable(at) && weir_text_equal(at->text, name) &&
                   (place == BEFORE || !is_harmless_use(at))) {
            return false;
        }
    }
    return place == IN_BODY;
}

bool lending_is_safe(lua_State *lua, int parameter, const char *chunk, const token *tokens) {
    const char *name = lua_getlocal(lua, NULL, parameter);
    lua_Debug function;
    lua_pushvalue(lua, -1);
    lua_getinfo(lua, ">S", &function);
    return name && strcmp(name, "_ENV") != 0 && strcmp(function.source, chunk) == 0 &&
           only_indexes(tokens, function.linedefined, function.lastlinedefined, weir_str(name));
}
