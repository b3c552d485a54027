/* Splits Lua source into tokens. It accepts anything: finding mistakes is left to Lua. */
#ifndef WEIR_LUA_LEXER_H
#define WEIR_LUA_LEXER_H

#include <weir.h>

typedef enum token_kind {
    TOKEN_EDGE, /* stands before the first token and after the last */
    TOKEN_NAME,
    TOKEN_KEYWORD,
    TOKEN_NUMBER,
    TOKEN_STRING,
    TOKEN_SYMBOL,
    TOKEN_BACKTICKED, /* an expression's way to name any field */
    TOKEN_FIELD,      /* what expression.c makes of a name or path */
} token_kind;

typedef struct token {
    token_kind kind;
    int line;
    weir_text text;
    int argument; /* of a TOKEN_FIELD */
} token;

/* The tokens, from edge to edge, which point into `source`. The caller frees them. */
token *lex(weir_text source);

/* Whether the token is a name, keyword or symbol among `words`, which spaces separate. */
bool token_in(const token *candidate, const char *words);

/* Whether any token between the edges is. */
bool tokens_mention(const token *tokens, const char *words);

/* Why the token shows that its source was saved in another encoding or by a word processor, or NULL
 * if it does not. Lua would take the former for other text, and name the latter only by a byte. */
const char *token_flaw(weir_host *host, const token *candidate);

/* Whether the token is a name that stands for a variable, rather than for a member. */
static inline bool token_is_variable(const token *name) {
    return name->kind == TOKEN_NAME && !token_in(name - 1, ". :");
}

#endif
