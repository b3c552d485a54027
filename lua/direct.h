/* Evaluates simple expressions without entering Lua: fields, literals, comparisons, + - * / %, and,
 * or and not. It answers only where the answer is plainly Lua's, and leaves the rest, including
 * every error, to Lua. */
#ifndef WEIR_LUA_DIRECT_H
#define WEIR_LUA_DIRECT_H

#include "lexer.h"
#include "vm.h"

/* A field of an expression. */
typedef struct operand {
    weir_field *field;
    bool as_text; /* it is compared with a quoted literal */
    bool ordered; /* it stands beside <, >, <= or >= */
} operand;

typedef struct direct_node direct_node;

static inline weir_value operand_read(weir_host *host, const operand *read,
                                      const weir_record *record) {
    weir_value value = weir_get(host, read->field, record);
    if (read->as_text && value.type >= WEIR_INT && value.type <= WEIR_DIGITS)
        return weir_string(weir_to_text(host, value));
    return value;
}

/* For tokens that Lua has compiled. The result is in scratch memory, or NULL if they are not
 * simple. */
const direct_node *direct_compile(lua_State *lua, const token *tokens, const operand *operands);

/* The value, or WEIR_ABSENT if Lua must say. */
weir_value direct_evaluate(weir_host *host, const direct_node *node, const weir_record *record);

#endif
