/* An expression becomes a Lua function that takes the fields it names as arguments. */
#include <stdio.h>
#include <stdlib.h>

#include "convert.h"
#include "direct.h"
#include "sandbox.h"
#include "script.h"

#define CHUNK "expression"
#define PARAMETER "_field%d_"
#define COMPARISONS "== ~= < <= > >="
#define ORDERINGS "< <= > >="

enum {
    MOST_OPERANDS = 180, /* Lua allows 200 variables */
};

struct weir_expression {
    const direct_node *direct;
    vm *machine;
    operand *operands;
    int operand_count;

    token *tokens;             /* while it is compiled */
    const weir_record *record; /* while it is evaluated */
    weir_value result;
};

static const struct {
    const char *wrong, *advice;
} hints[] = {
    {"!= <>", "; write ~= for \"not equal\""},
    {"&& AND", "; write `and`"},
    {"|| OR", "; write `or`"},
    {"! NOT", "; write `not`"},
    {"=", "; write == to compare"},
};

/* Whether a function inside the expression has a parameter or a local of this name. */
static bool is_declared(const token *tokens, const token *name) {
    bool declaring = false;
    for (const token *at = tokens + 1; at <= name; at++) {
        if (declaring && at->kind == TOKEN_NAME && weir_text_equal(at->text, name->text))
            return true;
        declaring = token_in(at, "function local for") ||
                    (declaring && (at->kind == TOKEN_NAME || token_in(at, "( ,")));
    }
    return false;
}

/* A name is Lua's only where it is called or is a library, so a field may be named `type`. */
static bool is_library_name(lua_State *lua, const token *name) {
    bool called = token_in(name + 1, "( {") || name[1].kind == TOKEN_STRING;
    int top = lua_gettop(lua);
    const char *text = lua_pushlstring(lua, name->text.data, name->text.size);
    int type = lua_getglobal(lua, text);
    if (type == LUA_TNIL && token_in(name + 1, "(") && !token_in(name, "AND OR NOT"))
        luaL_error(lua, "there is no function \"%s\"; see Lua's math and string, as in math.abs(x)",
                   text);
    bool member = type == LUA_TTABLE && token_in(name + 1, ".") && name[2].kind == TOKEN_NAME;
    if (member) {
        vm_push_text(lua, name[2].text);
        member = lua_rawget(lua, -2) != LUA_TNIL || token_in(name + 3, "(");
    }
    lua_settop(lua, top);
    return member || (called && type != LUA_TNIL);
}

static bool starts_field(lua_State *lua, const token *tokens, const token *at) {
    if (at->kind == TOKEN_BACKTICKED)
        return at->text.size > 2 && at->text.data[at->text.size - 1] == '`';
    bool is_table_key = token_in(at - 1, "{ , ;") && token_in(at + 1, "=");
    return token_is_variable(at) && !is_table_key && !is_declared(tokens, at) &&
           !is_library_name(lua, at);
}

/* Pushes the name of the field that starts at `first`, and returns its last token. */
static const token *push_path(lua_State *lua, const token *first) {
    size_t quote = first->kind == TOKEN_BACKTICKED;
    lua_pushlstring(lua, first->text.data + quote, first->text.size - 2 * quote);
    const token *last = first;
    for (; token_in(last + 1, ".") && (last[2].kind == TOKEN_NAME || last[2].kind == TOKEN_KEYWORD);
         last += 2) {
        lua_pushliteral(lua, ".");
        vm_push_text(lua, last[2].text);
        lua_concat(lua, 3);
    }
    return last;
}

/* Whether no operator beside a comparison takes one of its sides for itself. */
static bool is_boundary(const token *beside) {
    return beside->kind == TOKEN_EDGE || token_in(beside, "( ) [ ] { } , ; =") ||
           (beside->kind == TOKEN_KEYWORD && !token_in(beside, "not"));
}

static bool is_compared_with_literal(const token *first, const token *last) {
    if (token_in(last + 1, COMPARISONS) && last[2].kind == TOKEN_STRING)
        return is_boundary(first - 1) && is_boundary(last + 3);
    return token_in(first - 1, COMPARISONS) && first[-2].kind == TOKEN_STRING &&
           is_boundary(first - 3) && is_boundary(last + 1) && !token_in(last + 1, "[");
}

static int find_operand(lua_State *lua, weir_expression *expression, const char *name,
                        bool as_text) {
    weir_field *field = NULL;
    for (int i = 0; i < expression->operand_count; i++) {
        if (strcmp(expression->operands[i].field->name, name) != 0)
            continue;
        if (expression->operands[i].as_text == as_text)
            return i;
        field = expression->operands[i].field;
    }
    if (expression->operand_count == MOST_OPERANDS)
        luaL_error(lua, "an expression may name at most %d fields", MOST_OPERANDS);
    size_t count = (size_t)expression->operand_count + 1;
    expression->operands = must_resize(expression->operands, count * sizeof(operand));
    expression->operands[count - 1] =
        (operand){field ? field : weir_field_named(vm_host(lua), name, WEIR_EXPECTED), as_text};
    return expression->operand_count++;
}

/* The tokens with each field's name or path made one, in a userdata that is pushed. */
static const token *find_fields(lua_State *lua, weir_expression *expression) {
    const token *tokens = expression->tokens;
    size_t count = 1;
    while (tokens[count++].kind != TOKEN_EDGE) {
        const char *flaw = token_flaw(vm_host(lua), &tokens[count - 1]);
        if (flaw)
            luaL_error(lua, "%s", flaw);
    }
    token *resolved = lua_newuserdatauv(lua, count * sizeof *tokens, 0), *out = resolved;
    *out++ = tokens[0];
    for (const token *at = tokens + 1; at->kind != TOKEN_EDGE; at++, out++) {
        *out = *at;
        if (token_is_variable(at) && token_in(at, "null")) {
            *out = (token){TOKEN_KEYWORD, at->line, weir_str("nil")};
        } else if (starts_field(lua, tokens, at)) {
            const token *last = push_path(lua, at);
            out->kind = TOKEN_FIELD;
            out->argument = find_operand(lua, expression, lua_tostring(lua, -1),
                                         is_compared_with_literal(at, last));
            expression->operands[out->argument].ordered |=
                token_in(at - 1, ORDERINGS) || token_in(last + 1, ORDERINGS);
            lua_pop(lua, 1);
            at = last;
        }
    }
    *out = tokens[0];
    return resolved;
}

static void add_parameter(lua_State *lua, luaL_Buffer *code, int argument) {
    lua_pushfstring(lua, PARAMETER, argument);
    luaL_addvalue(code);
}

static weir_text push_code(lua_State *lua, const weir_expression *expression, const token *tokens) {
    luaL_Buffer code;
    luaL_buffinit(lua, &code);
    luaL_addstring(&code, "return function(");
    for (int i = 0; i < expression->operand_count; i++) {
        luaL_addstring(&code, i ? "," : "");
        add_parameter(lua, &code, i);
    }
    luaL_addstring(&code, ") return (");
    for (const token *at = tokens + 1; at->kind != TOKEN_EDGE; at++) {
        if (at->kind == TOKEN_FIELD)
            add_parameter(lua, &code, at->argument);
        else
            luaL_addlstring(&code, at->text.data, at->text.size);
        luaL_addchar(&code, ' ');
    }
    luaL_addstring(&code, ") end");
    luaL_pushresult(&code);
    return vm_text(lua, -1);
}

/* Lua would report these at the brackets that push_code() adds, or not at all. */
static void check_completeness(lua_State *lua, const token *tokens) {
    int depth = 0;
    const token *at = tokens + 1;
    for (; at->kind != TOKEN_EDGE && depth >= 0; at++) {
        depth += token_in(at, "(") - token_in(at, ")");
        char quote = at->text.data[0];
        if (strchr("'\"`", quote) &&
            (at->text.size < 2 || at->text.data[at->text.size - 1] != quote))
            luaL_error(lua, "a %c is not closed", quote);
    }
    if (depth)
        luaL_error(lua, depth > 0 ? "a ( is not closed" : "a ) closes nothing");
    if (at == tokens + 1)
        luaL_error(lua, "the expression is empty");
    if (token_in(at - 1, "and or not") ||
        (at[-1].kind == TOKEN_SYMBOL && !token_in(at - 1, ") ] } ;")))
        luaL_error(lua, "the expression ends too soon");
}

static void compile(lua_State *lua, void *argument) {
    weir_expression *expression = argument;
    check_completeness(lua, expression->tokens);
    const token *tokens = find_fields(lua, expression);
    weir_text code = push_code(lua, expression, tokens);
    if (luaL_loadbufferx(lua, code.data, code.size, "=" CHUNK, "t") != LUA_OK)
        lua_error(lua);
    lua_call(lua, 0, 1);
    vm_store(lua, ANCHOR_FUNCTIONS);
    sandbox_seal(lua);
    expression->direct = direct_compile(lua, tokens, expression->operands);
}

static const char *describe_kind(weir_value value) {
    static const char *const kinds[] = {
        [WEIR_ABSENT] = "missing", [WEIR_NULL] = "null",      [WEIR_BOOL] = "a boolean",
        [WEIR_TEXT] = "text",      [WEIR_ARRAY] = "an array", [WEIR_RECORD] = "a record",
    };
    return kinds[value.type];
}

/* Lua names no variable in a failed comparison or in arithmetic on text, so this appends the fields
 * that may be to blame. */
static void append_suspects(lua_State *lua, const weir_expression *expression, const char *cause) {
    const char *guarded = NULL;
    bool about_nil = strstr(cause, "nil");
    for (int i = 0; i < expression->operand_count; i++) {
        const operand *suspect = &expression->operands[i];
        weir_value value = operand_read(vm_host(lua), suspect, expression->record);
        bool named = strstr(cause, lua_pushfstring(lua, PARAMETER, i));
        lua_pop(lua, 1);
        bool plausible =
            strstr(cause, "attempt to compare") ? suspect->ordered : !strstr(cause, "local '");
        if (!(named || plausible) || !describe_kind(value) || weir_is_null(value) != about_nil ||
            !(strstr(cause, "attempt to") || strstr(cause, "bad argument")))
            continue;
        lua_pushfstring(lua, "; \"%s\" is %s", suspect->field->name, describe_kind(value));
        lua_concat(lua, 2);
        guarded = about_nil && !guarded ? suspect->field->name : guarded;
    }
    if (guarded) {
        lua_pushfstring(lua, ". To allow for that, write `%s and ...` or `(%s or DEFAULT)`",
                        guarded, guarded);
        lua_concat(lua, 2);
    }
}

/* Rewrites the interpreter's error in the user's terms. */
static void explain(lua_State *lua, void *argument) {
    const weir_expression *expression = argument;
    vm *machine = vm_of(lua);
    const char *cause = machine->error;
    if (strncmp(cause, CHUNK ":", strlen(CHUNK ":")) == 0 && strchr(cause, ' '))
        cause = strchr(cause, ' ') + 1;
    luaL_gsub(lua, cause, "local '_field", "field '_field");
    for (int i = 0; i < expression->operand_count; i++) {
        const char *message = lua_tostring(lua, -1);
        luaL_gsub(lua, message, lua_pushfstring(lua, PARAMETER, i),
                  expression->operands[i].field->name);
        lua_replace(lua, -3);
        lua_pop(lua, 1);
    }
    if (!expression->tokens)
        append_suspects(lua, expression, cause);
    const char *advice = "";
    for (size_t i = 0; expression->tokens && !*advice && i < COUNT_OF(hints); i++)
        if (tokens_mention(expression->tokens, hints[i].wrong))
            advice = hints[i].advice;
    (void)snprintf(machine->error, sizeof machine->error, "%s%s", lua_tostring(lua, -1), advice);
}

static void report(weir_expression *expression, char *error, size_t error_size) {
    vm_protect(expression->machine, explain, expression);
    (void)snprintf(error, error_size, "%s", expression->machine->error);
}

weir_expression *expression_compile(weir_host *host, const char *source, char *error,
                                    size_t error_size) {
    weir_expression *expression = must_allocate(sizeof *expression);
    expression->machine =
        vm_new(host, &(vm_settings){.timeout = VM_DEFAULT_TIMEOUT, .memory = VM_DEFAULT_MEMORY});
    expression->tokens = lex(weir_str(source));
    bool compiled = vm_protect(expression->machine, compile, expression);
    if (!compiled)
        report(expression, error, error_size);
    free(expression->tokens);
    expression->tokens = NULL;
    if (compiled)
        return expression;
    expression_free(expression);
    return NULL;
}

static void evaluate(lua_State *lua, void *argument) {
    weir_expression *expression = argument;
    vm *machine = vm_of(lua);
    luaL_checkstack(lua, expression->operand_count + LUA_MINSTACK, NULL);
    vm_begin_call(machine);
    vm_push(lua, ANCHOR_FUNCTIONS);
    for (int i = 0; i < expression->operand_count; i++)
        convert_push(lua,
                     operand_read(machine->host, &expression->operands[i], expression->record));
    lua_call(lua, expression->operand_count, 1);
    expression->result = convert_value(lua, -1, 1);
    vm_end_call(lua);
}

bool expression_evaluate(weir_host *host, weir_expression *expression, const weir_record *record,
                         weir_value *result, char *error, size_t error_size) {
    if (expression->direct) {
        *result = direct_evaluate(host, expression->direct, record);
        if (result->type != WEIR_ABSENT)
            return true;
    }
    expression->record = record;
    expression->machine->host = host;
    if (!vm_protect(expression->machine, evaluate, expression)) {
        report(expression, error, error_size);
        return false;
    }
    *result = expression->result;
    return true;
}

void expression_free(weir_expression *expression) {
    if (!expression)
        return;
    vm_free(expression->machine);
    free(expression->operands);
    free(expression);
}
