#include "url.h"

#include <strings.h>

#include "scratch_text.h"

/* Literal text, and the field that follows it; the last piece has none. */
struct url_piece {
    weir_text literal;
    weir_field *field;
    bool in_path;
    weir_text value; /* while a URL is being filled */
};

enum {
    ESCAPE_SIZE = 3
};

static bool is_unreserved(unsigned char byte) {
    return (unsigned)(byte | 0x20) - 'a' < 26 || (unsigned)byte - '0' < 10 ||
           (byte && strchr("-._~", byte));
}

static bool is_visible(unsigned char byte) {
    return byte > ' ' && byte < 0x7F;
}

static char *put_escaped(char *out, weir_text text, bool (*stays)(unsigned char)) {
    for (size_t i = 0; i < text.size; i++) {
        unsigned char byte = (unsigned char)text.data[i];
        if (stays(byte)) {
            *out++ = (char)byte;
        } else {
            *out++ = '%';
            *out++ = "0123456789ABCDEF"[byte >> 4];
            *out++ = "0123456789ABCDEF"[byte & 15];
        }
    }
    return out;
}

/* The template with spaces and the like escaped behind its first `server` bytes. */
static char *tidied(weir_host *host, const char *text, size_t server) {
    char *tidy = weir_scratch(host, ESCAPE_SIZE * strlen(text) + 1), *out = tidy;
    bool in_name = false;
    for (size_t i = 0; text[i]; i++) {
        in_name = text[i] == '{' || (in_name && text[i] != '}');
        if (in_name || i < server)
            *out++ = text[i];
        else
            out = put_escaped(out, (weir_text){text + i, 1}, is_visible);
    }
    *out = '\0';
    return tidy;
}

const char *url_compile(struct url_template *url, weir_host *host, const char *text) {
    if (strncasecmp(text, "http://", 7) != 0 && strncasecmp(text, "https://", 8) != 0)
        return "the URL must begin with http:// or https://";
    size_t scheme = strcspn(text, "/") + 2, server = scheme + strcspn(text + scheme, "/?");
    if (server == scheme)
        return "the URL names no server";
    if (strcspn(text, "{") < server)
        return "a {field} may stand in the URL's path or query, but not in the server's name";

    char *rest = tidied(host, text, server);
    url->pieces = weir_scratch(host, (strlen(rest) / 3 + 1) * sizeof *url->pieces);
    for (bool in_path = true;;) {
        weir_text literal = {rest, strcspn(rest, "{}")};
        in_path &= strcspn(rest, "?#") >= literal.size;
        struct url_piece *piece = &url->pieces[url->count++];
        *piece = (struct url_piece){literal, .in_path = in_path};
        if (!rest[literal.size])
            return NULL;
        char *name = rest + literal.size + 1, *end = name + strcspn(name, "{}");
        if (name[-1] != '{' || *end != '}' || end == name)
            return "braces in the URL must enclose a field's name; write others as %7B and %7D";
        *end = '\0';
        piece->field = weir_field_named(host, name, WEIR_NEEDED);
        rest = end + 1;
    }
}

/* Whether the segment of the path around `at` is "", "." or "..". Escaping is no help there, since
 * servers read %2E as a point. */
static bool changes_folder(const char *at) {
    while (at[-1] != '/')
        at--;
    size_t size = strcspn(at, "/?#");
    return size <= 2 && strspn(at, ".") == size;
}

const char *url_fill(const struct url_template *url, weir_host *host, const weir_record *record,
                     const char **why) {
    struct url_piece *last = url->pieces + url->count - 1;
    const weir_field *lacking = NULL;
    size_t size = last->literal.size + 1;
    for (struct url_piece *piece = url->pieces; piece < last; piece++) {
        weir_value value = weir_get(host, piece->field, record);
        if (weir_is_null(value))
            lacking = piece->field;
        else
            piece->value = weir_to_text(host, value);
        size += piece->literal.size + ESCAPE_SIZE * piece->value.size;
    }
    if (lacking) {
        *why = scratch_printf(host, "the URL needs a value in field \"%s\"", lacking->name);
        return NULL;
    }

    char *text = weir_scratch(host, size), *out = text;
    const char **starts = weir_scratch(host, url->count * sizeof *starts);
    for (size_t i = 0; i < url->count; i++) {
        const struct url_piece *piece = &url->pieces[i];
        starts[i] = out = mempcpy(out, piece->literal.data, piece->literal.size);
        out = put_escaped(out, piece->value, is_unreserved);
    }
    *out = '\0';
    for (size_t i = 0; i + 1 < url->count; i++) {
        if (url->pieces[i].in_path && changes_folder(starts[i])) {
            *why = scratch_printf(host, "field \"%s\" cannot be \"%.*s\" in a URL's path",
                                  url->pieces[i].field->name, (int)url->pieces[i].value.size,
                                  url->pieces[i].value.data);
            return NULL;
        }
    }
    return text;
}
