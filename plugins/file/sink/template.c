#include "template.h"

#include <time.h>

enum {
    /* These leave room for the root, and for the number of a rolled file. */
    LONGEST_NAME = 1024,
    LONGEST_PART = NAME_MAX - 24,
};

static weir_status parse_placeholder(struct template_piece *piece, weir_host *host,
                                     const char *inside) {
    if (!*inside)
        return weir_mistake(host, "path",
                            "{} must hold a field's name, or a time as {%%Y-%%m-%%d}");
    if (strchr(inside, '%')) {
        piece->time_format = inside;
        piece->second = INT64_MIN;
    } else {
        piece->field = weir_field_named(host, inside, WEIR_NEEDED);
    }
    return WEIR_OK;
}

weir_status template_parse(struct template *template, weir_host *host, const char *pattern) {
    size_t root_size = pattern_folder_span(pattern, "{"), most = 1;
    const char *at = pattern + root_size;
    for (const char *brace = at; (brace = strchr(brace, '{')); brace++)
        most++;
    *template = (struct template){
        .root = pattern_unescape(host, pattern, root_size),
        .rest = pattern_unescape(host, at, strlen(at)),
        .pieces = weir_allocate(host, most * sizeof *template->pieces),
    };
    for (;;) {
        struct template_piece *piece = &template->pieces[template->count++];
        size_t size = pattern_span(at, "{");
        piece->text = pattern_unescape(host, at, size);
        at += size;
        if (!*at) {
            const char *dot = strchr(path_base(piece->text), '.');
            template->extension_size = dot ? strlen(dot) : 0;
            return WEIR_OK;
        }
        size = pattern_span(++at, "}");
        if (!at[size])
            return weir_mistake(host, "path", "a { is never closed; write \\\\{ for a plain one");
        if (parse_placeholder(piece, host, pattern_unescape(host, at, size)) != WEIR_OK)
            return WEIR_FATAL;
        at += size + 1;
    }
}

/* A field's text must stay one visible part of the path. Both writers stop at `end`. */
static char *put_escaped(char *out, const char *end, weir_text text) {
    for (size_t i = 0; i < text.size && out < end; i++) {
        unsigned char byte = (unsigned char)text.data[i];
        if (byte < ' ' || byte == 0x7F || byte == '/' || byte == '\\' || byte == '%' ||
            (byte == '.' && i == 0)) {
            *out++ = '%';
            *out++ = "0123456789ABCDEF"[byte >> 4];
            *out++ = "0123456789ABCDEF"[byte & 15];
        } else {
            *out++ = (char)byte;
        }
    }
    return out;
}

static char *put_text(char *out, const char *end, const char *text) {
    while (*text && out < end)
        *out++ = *text++;
    return out;
}

static const char *format_time(struct template_piece *piece, int64_t time) {
    time_t second = time / 1000 - (time % 1000 < 0);
    struct tm parts;
    if (second != piece->second &&
        !(gmtime_r(&second, &parts) &&
          strftime(piece->formatted, sizeof piece->formatted, piece->time_format, &parts)))
        strcpy(piece->formatted, "null");
    piece->second = second;
    return piece->formatted;
}

static bool parts_fit(const char *name) {
    for (size_t size; *name; name += size + (name[size] == '/'))
        if ((size = strcspn(name, "/")) > LONGEST_PART)
            return false;
    return true;
}

bool template_name(struct template *template, weir_host *host, const weir_row *row,
                   char name[PATH_MAX]) {
    char *out = name;
    const char *end = name + LONGEST_NAME;
    for (size_t i = 0; i < template->count; i++) {
        struct template_piece *piece = &template->pieces[i];
        out = put_text(out, end, piece->text);
        if (piece->time_format)
            out = put_text(out, end, format_time(piece, row->time));
        if (piece->field) {
            weir_value value = weir_get(host, piece->field, row->record);
            weir_text text = weir_is_null(value) ? weir_str("") : weir_to_text(host, value);
            out = put_escaped(out, end, text.size ? text : weir_str("null"));
        }
    }
    *out = '\0';
    if (out - name <= LONGEST_PART || (out < end && parts_fit(name)))
        return true;
    weir_reject(host, row, "the name that \"%s\" gives its file is over %d bytes long",
                template->rest, LONGEST_PART);
    return false;
}
