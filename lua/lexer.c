#include "lexer.h"

#include <ctype.h>

#include "vm.h"

static const char keywords[] = "and break do else elseif end false for function goto if in local "
                               "nil not or repeat return then true until while";

/* The last four are other languages', which get a hint. */
static const char long_symbols[] = "... .. == ~= <= >= << >> // :: != <> && ||";

static bool is_among(weir_text text, const char *words) {
    while (*words) {
        size_t size = strcspn(words, " ");
        if (weir_text_equal(text, (weir_text){words, size}))
            return true;
        words += size + (words[size] == ' ');
    }
    return false;
}

bool token_in(const token *candidate, const char *words) {
    return (candidate->kind == TOKEN_NAME || candidate->kind == TOKEN_KEYWORD ||
            candidate->kind == TOKEN_SYMBOL) &&
           is_among(candidate->text, words);
}

bool tokens_mention(const token *tokens, const char *words) {
    while ((++tokens)->kind != TOKEN_EDGE)
        if (token_in(tokens, words))
            return true;
    return false;
}

static bool holds(weir_text text, const char *part) {
    return memmem(text.data, text.size, part, strlen(part));
}

const char *token_flaw(weir_host *host, const token *candidate) {
    weir_text text = candidate->text;
    if (!weir_is_utf8(host, text) || !*text.data)
        return "this is not UTF-8; save the file as UTF-8";
    /* U+2000 to U+203F are typographers' punctuation. */
    if ((candidate->kind == TOKEN_NAME || candidate->kind == TOKEN_NUMBER) &&
        (holds(text, "\xE2\x80") || holds(text, "\u00A0") || holds(text, "\u2212")))
        return "a curly quote, long dash or no-break space stands outside quotes; type it again in "
               "a text editor";
    return NULL;
}

static bool is_line_end(char byte) {
    return byte == '\n' || byte == '\r';
}

/* As Lua counts them: \r\n and \n\r are one. */
static int count_lines(const char *at, const char *end) {
    int lines = 0;
    for (; at < end; at++) {
        if (is_line_end(*at)) {
            lines++;
            at += at + 1 < end && is_line_end(at[1]) && at[1] != at[0];
        }
    }
    return lines;
}

/* The end of a [[long string]] that starts here, or NULL if none does. */
static const char *long_string_end(const char *start, const char *end) {
    if (start == end || *start != '[')
        return NULL;
    const char *at = start + 1;
    while (at < end && *at == '=')
        at++;
    if (at == end || *at != '[')
        return NULL;
    ptrdiff_t width = at - start;
    for (const char *bracket = NULL; at < end; at++) {
        if (*at == ']' && bracket && at - bracket == width)
            return at + 1;
        if (*at != '=')
            bracket = *at == ']' ? at : NULL;
    }
    return end;
}

static const char *comment_end(const char *at, const char *end) {
    const char *long_end = long_string_end(at, end);
    while (!long_end && at < end && !is_line_end(*at))
        at++;
    return long_end ? long_end : at;
}

static const char *skip_blanks(const char *at, const char *end) {
    for (;;) {
        if (at < end && isspace((unsigned char)*at))
            at++;
        else if (end - at >= 2 && at[0] == '-' && at[1] == '-')
            at = comment_end(at + 2, end);
        else
            return at;
    }
}

static const char *quoted_end(const char *start, const char *end) {
    for (const char *at = start + 1; at < end; at++) {
        if (*at == *start)
            return at + 1;
        at += *at == '\\' && *start != '`' && at + 1 < end;
    }
    return end;
}

static bool is_name_byte(char byte) {
    return isalnum((unsigned char)byte) || byte == '_' || (byte & 0x80);
}

static const char *numeral_end(const char *at, const char *end) {
    char exponent = end - at > 1 && tolower((unsigned char)at[1]) == 'x' ? 'p' : 'e';
    for (at++; at < end; at++) {
        bool sign = (*at == '+' || *at == '-') && tolower((unsigned char)at[-1]) == exponent;
        if (!sign && !is_name_byte(*at) && *at != '.')
            break;
    }
    return at;
}

static const char *symbol_end(const char *at, const char *end) {
    for (ptrdiff_t size = 3; size > 1; size--)
        if (end - at >= size && is_among((weir_text){at, (size_t)size}, long_symbols))
            return at + size;
    return at + 1;
}

static token read_token(const char *start, const char *end) {
    const char *at = long_string_end(start, end);
    token_kind kind = TOKEN_STRING;
    if (*start == '"' || *start == '\'' || *start == '`') {
        at = quoted_end(start, end);
        kind = *start == '`' ? TOKEN_BACKTICKED : TOKEN_STRING;
    } else if (isdigit((unsigned char)start[*start == '.' && start + 1 < end])) {
        at = numeral_end(start, end);
        kind = TOKEN_NUMBER;
    } else if (is_name_byte(*start)) {
        for (at = start; at < end && is_name_byte(*at);)
            at++;
        bool reserved = is_among((weir_text){start, (size_t)(at - start)}, keywords);
        kind = reserved ? TOKEN_KEYWORD : TOKEN_NAME;
    } else if (!at) {
        at = symbol_end(start, end);
        kind = TOKEN_SYMBOL;
    }
    return (token){.kind = kind, .text = {start, (size_t)(at - start)}};
}

token *lex(weir_text source) {
    size_t count = 1, capacity = 16;
    token *tokens = must_allocate(capacity * sizeof *tokens);
    const char *at = source.data, *end = at + source.size, *counted = at;
    for (int line = 1; (at = skip_blanks(at, end)) < end; at += tokens[count++].text.size) {
        if (count + 1 == capacity)
            tokens = must_resize(tokens, (capacity *= 2) * sizeof *tokens);
        tokens[count] = read_token(at, end);
        tokens[count].line = line += count_lines(counted, at);
        counted = at;
    }
    tokens[count] = (token){TOKEN_EDGE};
    return tokens;
}
