/* Plain text: one record {line} for each line. */
#include "bytes.h"

enum {
    BEGUN = 1
}; /* layout.mode, once the start of the stream has been seen */

struct lines {
    bool keep_empty;
    const weir_shape *shape;
    weir_field *line;
};

static const weir_option options[] = {
    WEIR_OPTION(struct lines, keep_empty, BOOL, .fallback = "false",
                .help = "Reading: make a record of an empty line too"),
    {0},
};

static weir_status configure(void *self, weir_host *host, weir_setup *setup) {
    struct lines *lines = self;
    weir_text name = weir_str("line");
    lines->shape = weir_shape_of(host, &name, 1);
    lines->line = weir_field_named(host, "line", WEIR_OPTIONAL);
    return WEIR_OK;
}

static weir_status frame(void *self, weir_host *host, weir_cut *cut) {
    if (!cut->bytes.size)
        return WEIR_OK;
    const char *start = cut->bytes.data, *end = text_end(cut->bytes);
    if (cut->layout.mode != BEGUN) {
        if (may_become_bom(cut))
            return WEIR_OK;
        if (refuse_foreign_input(host, cut->bytes) != WEIR_OK)
            return WEIR_FATAL;
        start = skip_bom(start, end);
        cut->layout.mode = BEGUN;
    }
    if (cut->lost) {
        start = find_byte(start, end, '\n');
        cut->lost = start == end;
        start += !cut->lost;
    }
    if (!cut->last) {
        const char *newline = memrchr(start, '\n', (size_t)(end - start));
        end = newline ? newline + 1 : start;
    }
    cut->skip = (size_t)(start - cut->bytes.data);
    cut->length = (size_t)(end - start);
    return WEIR_OK;
}

static weir_status decode(void *self, weir_host *host, const weir_chunk *chunk) {
    const struct lines *lines = self;
    const char *end = text_end(chunk->bytes);
    uint64_t origin = chunk->origin;
    for (const char *at = chunk->bytes.data; at < end; origin++) {
        weir_text line = text_between(at, find_byte(at, end, '\n'));
        at += line.size + 1;
        if (line.size && line.data[line.size - 1] == '\r')
            line.size--;
        if ((!line.size && !lines->keep_empty) || reject_unreadable(host, chunk, origin, line))
            continue;
        weir_record *record = weir_record_new(host, lines->shape);
        record->values[0] = weir_string(line);
        weir_emit(host, &(weir_row){.origin = origin}, record);
    }
    return WEIR_OK;
}

static void encode_row(const struct lines *lines, weir_host *host, const weir_row *row) {
    const weir_record *record = row->record;
    weir_value value =
        record->shape->count == 1 ? record->values[0] : weir_get(host, lines->line, record);
    if (weir_is_null(value)) {
        weir_reject(host, row, "there is no line to write; put it in the field \"line\"");
        return;
    }
    weir_text line = weir_to_text(host, value);
    if (line.size && (memchr(line.data, '\n', line.size) || memchr(line.data, '\r', line.size))) {
        weir_reject(host, row, "the text holds a line end; write it as json or csv");
        return;
    }
    weir_write(host, line);
    weir_write(host, weir_str("\n"));
    weir_end_row(host, row);
}

static weir_status encode(void *self, weir_host *host, const weir_layout *layout,
                          const weir_row *rows, size_t count) {
    for (size_t i = 0; i < count; i++)
        encode_row(self, host, &rows[i]);
    return WEIR_OK;
}

static const weir_plugin plugin = {
    WEIR_DESCRIPTOR,
    .kind = WEIR_FORMAT,
    .traits = WEIR_ENDS_LINES,
    .name = "lines",
    .summary = "Reads each line as the record {line}; writes the field `line`, or the only field",
    .options = options,
    .self_size = sizeof(struct lines),
    .configure = configure,
    .frame = frame,
    .decode = decode,
    .encode = encode,
};

WEIR_EXPORT(&plugin)
