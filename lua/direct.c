#include "direct.h"

enum {
    UNARY_PRECEDENCE = 6,
    MOST_NODES = 1000, /* which bounds the recursion */
};

#define EXACT_IN_DOUBLE (INT64_C(1) << 53)

typedef enum operation {
    CONSTANT,
    FIELD,
    NOT,
    NEGATE,
    OR,
    AND,
    EQUAL,
    UNEQUAL,
    LESS,
    AT_MOST,
    GREATER,
    AT_LEAST,
    ADD,
    SUBTRACT,
    MULTIPLY,
    DIVIDE,
    MODULO,
} operation;

static const struct {
    const char *symbol;
    int precedence;
} binaries[] = {
    [OR] = {"or", 1},    [AND] = {"and", 2},    [EQUAL] = {"==", 3},   [UNEQUAL] = {"~=", 3},
    [LESS] = {"<", 3},   [AT_MOST] = {"<=", 3}, [GREATER] = {">", 3},  [AT_LEAST] = {">=", 3},
    [ADD] = {"+", 4},    [SUBTRACT] = {"-", 4}, [MULTIPLY] = {"*", 5}, [DIVIDE] = {"/", 5},
    [MODULO] = {"%", 5},
};

struct direct_node {
    operation operation;
    weir_value constant;
    operand field;
    const direct_node *left, *right;
};

typedef struct parser {
    lua_State *lua;
    const token *next;
    const operand *operands;
    int nodes;
} parser;

static const direct_node *make(parser *from, direct_node node) {
    if (++from->nodes > MOST_NODES)
        return NULL;
    return memcpy(vm_scratch(from->lua, sizeof node), &node, sizeof node);
}

static weir_value read_literal(lua_State *lua, const token *literal) {
    weir_text text = literal->text;
    if (literal->kind == TOKEN_NUMBER) {
        lua_stringtonumber(lua, lua_pushlstring(lua, text.data, text.size));
        weir_value number = lua_isinteger(lua, -1) ? weir_int(lua_tointeger(lua, -1))
                                                   : weir_float(lua_tonumber(lua, -1));
        lua_pop(lua, 2);
        return number;
    }
    if (literal->kind == TOKEN_STRING && text.data[0] != '[' &&
        !memchr(text.data, '\\', text.size) && weir_is_utf8(vm_host(lua), text))
        return weir_string(vm_scratch_text(lua, (weir_text){text.data + 1, text.size - 2}));
    if (token_in(literal, "true false"))
        return weir_bool(token_in(literal, "true"));
    return token_in(literal, "nil") ? weir_null() : weir_absent();
}

static const direct_node *parse(parser *from, int weaker);

static const direct_node *parse_operand(parser *from) {
    const token *first = from->next++;
    if (first->kind == TOKEN_FIELD)
        return make(from, (direct_node){FIELD, .field = from->operands[first->argument]});
    if (token_in(first, "(")) {
        const direct_node *inner = parse(from, 0);
        return inner && token_in(from->next++, ")") ? inner : NULL;
    }
    if (token_in(first, "not -")) {
        const direct_node *inner = parse(from, UNARY_PRECEDENCE);
        operation unary = token_in(first, "not") ? NOT : NEGATE;
        return inner ? make(from, (direct_node){unary, .left = inner}) : NULL;
    }
    weir_value constant = read_literal(from->lua, first);
    return constant.type == WEIR_ABSENT ? NULL : make(from, (direct_node){CONSTANT, constant});
}

/* Stops at any token that it does not know, so the caller finds that something is left. */
static const direct_node *parse(parser *from, int weaker) {
    const direct_node *left = parse_operand(from);
    while (left) {
        operation binary = OR;
        while (binary <= MODULO && !token_in(from->next, binaries[binary].symbol))
            binary++;
        if (binary > MODULO || binaries[binary].precedence <= weaker)
            break;
        from->next++;
        const direct_node *right = parse(from, binaries[binary].precedence);
        left = right ? make(from, (direct_node){binary, .left = left, .right = right}) : NULL;
    }
    return left;
}

const direct_node *direct_compile(lua_State *lua, const token *tokens, const operand *operands) {
    parser from = {lua, tokens + 1, operands, 0};
    const direct_node *root = parse(&from, 0);
    return root && from.next->kind == TOKEN_EDGE ? root : NULL;
}

static weir_value on_integers(operation binary, int64_t a, int64_t b) {
    switch (binary) {
    case EQUAL:
    case UNEQUAL:
        return weir_bool((a == b) == (binary == EQUAL));
    case LESS:
    case AT_LEAST:
        return weir_bool((a < b) == (binary == LESS));
    case GREATER:
    case AT_MOST:
        return weir_bool((a > b) == (binary == GREATER));
    case ADD:
        return weir_int((int64_t)((uint64_t)a + (uint64_t)b));
    case SUBTRACT:
        return weir_int((int64_t)((uint64_t)a - (uint64_t)b));
    case MULTIPLY:
        return weir_int((int64_t)((uint64_t)a * (uint64_t)b));
    case DIVIDE:
        return weir_float((double)a / (double)b);
    default:
        return b > 0 ? weir_int(a % b + (a % b < 0 ? b : 0)) : weir_absent();
    }
}

static weir_value on_reals(operation binary, double a, double b) {
    switch (binary) {
    case EQUAL:
    case UNEQUAL:
        return weir_bool((a == b) == (binary == EQUAL));
    case LESS:
        return weir_bool(a < b);
    case AT_MOST:
        return weir_bool(a <= b);
    case GREATER:
        return weir_bool(a > b);
    case AT_LEAST:
        return weir_bool(a >= b);
    case ADD:
        return weir_float(a + b);
    case SUBTRACT:
        return weir_float(a - b);
    case MULTIPLY:
        return weir_float(a * b);
    case DIVIDE:
        return weir_float(a / b);
    default:
        return weir_absent();
    }
}

static inline bool is_exact_real(weir_value value) {
    return value.type == WEIR_FLOAT ||
           (value.type == WEIR_INT && value.integer <= EXACT_IN_DOUBLE &&
            value.integer >= -EXACT_IN_DOUBLE);
}

/* For values that are not both numbers, or that a double cannot compare. */
static weir_value on_others(operation binary, weir_value a, weir_value b) {
    bool numbers = (a.type == WEIR_INT || a.type == WEIR_FLOAT) &&
                   (b.type == WEIR_INT || b.type == WEIR_FLOAT);
    if ((binary != EQUAL && binary != UNEQUAL) || numbers || a.type == WEIR_ABSENT ||
        b.type == WEIR_ABSENT || (a.type > WEIR_TEXT && b.type > WEIR_TEXT))
        return weir_absent();
    bool equal = a.type == b.type;
    if (equal && a.type != WEIR_NULL)
        equal = a.type == WEIR_TEXT ? weir_text_equal(weir_bytes(a), weir_bytes(b))
                                    : a.integer == b.integer;
    return weir_bool(equal == (binary == EQUAL));
}

/* Leaves are the common case, and take no call. */
static inline weir_value value_of(weir_host *host, const direct_node *node,
                                  const weir_record *record) {
    if (node->operation == CONSTANT)
        return node->constant;
    if (node->operation != FIELD)
        return direct_evaluate(host, node, record);
    weir_value value = operand_read(host, &node->field, record);
    return value.type == WEIR_ABSENT ? weir_null() : value;
}

static inline weir_value parsed(weir_host *host, weir_value value) {
    return value.type == WEIR_DIGITS ? weir_number(host, value) : value;
}

static weir_value negated(weir_value value) {
    if (value.type == WEIR_INT)
        return on_integers(SUBTRACT, 0, value.integer);
    return value.type == WEIR_FLOAT ? weir_float(-value.real) : weir_absent();
}

weir_value direct_evaluate(weir_host *host, const direct_node *node, const weir_record *record) {
    if (node->operation <= FIELD)
        return value_of(host, node, record);
    weir_value a = value_of(host, node->left, record);
    if (a.type == WEIR_ABSENT)
        return a;
    if (node->operation == NOT)
        return weir_bool(!weir_is_true(a));
    if (node->operation == NEGATE)
        return negated(parsed(host, a));
    if (node->operation <= AND)
        return weir_is_true(a) == (node->operation == OR) ? a : value_of(host, node->right, record);

    a = parsed(host, a);
    weir_value b = parsed(host, value_of(host, node->right, record));
    if (a.type == WEIR_INT && b.type == WEIR_INT)
        return on_integers(node->operation, a.integer, b.integer);
    if (is_exact_real(a) && is_exact_real(b))
        return on_reals(node->operation, weir_real(a), weir_real(b));
    return on_others(node->operation, a, b);
}
