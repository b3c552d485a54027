/* Reads and writes lines such as `bus=M41 boarded=3`. Values are read as text. */
#include <weir.h>

/* The bytes up to `mark`, which is dropped, or else all. Both are taken off `text`. */
static weir_text take_until(weir_text *text, char mark) {
    const char *found = memchr(text->data, mark, text->size);
    weir_text taken = {text->data, found ? (size_t)(found - text->data) : text->size};
    size_t used = taken.size + (found != NULL);
    *text = (weir_text){text->data + used, text->size - used};
    return taken;
}

static bool holds_any(weir_text text, const char *marks) {
    for (; text.size && *marks; marks++)
        if (memchr(text.data, *marks, text.size))
            return true;
    return false;
}

/* Tells the host how many of the bytes are whole lines. It offers the rest again. */
static weir_status frame(void *self, weir_host *host, weir_cut *cut) {
    const char *bytes = cut->bytes.data;
    size_t start = 0, end = cut->bytes.size;
    while (cut->lost && start < end) /* the rest of a line that was too long */
        cut->lost = bytes[start++] != '\n';
    while (!cut->last && end > start && bytes[end - 1] != '\n')
        end--;
    cut->skip = start;
    cut->length = end - start;
    return WEIR_OK;
}

/* NULL if a word is no pair. The values point into the line. */
static const weir_record *parse(weir_host *host, weir_text line) {
    size_t most = line.size / 2 + 1, count = 0;
    weir_text *names = weir_scratch(host, most * sizeof *names);
    weir_value *values = weir_scratch(host, most * sizeof *values);
    for (; line.size; count++) {
        weir_text word = take_until(&line, ' ');
        if (!holds_any(word, "="))
            return NULL;
        names[count] = take_until(&word, '=');
        values[count] = weir_string(word);
    }
    weir_record *record = weir_record_new(host, weir_shape_of(host, names, count));
    memcpy(record->values, values, count * sizeof *values);
    return record;
}

static weir_status decode(void *self, weir_host *host, const weir_chunk *chunk) {
    weir_text rest = chunk->bytes;
    for (uint64_t origin = chunk->origin; rest.size; origin++) {
        weir_text line = take_until(&rest, '\n');
        line.size -= line.size && line.data[line.size - 1] == '\r';
        if (!line.size)
            continue;
        bool readable = line.size <= chunk->max_record && weir_is_utf8(host, line);
        const weir_record *record = readable ? parse(host, line) : NULL;
        if (record)
            weir_emit(host, &(weir_row){.origin = origin}, record);
        else
            weir_reject_raw(host, origin, line, "expected a line such as name=value name=value");
    }
    return WEIR_OK;
}

static bool fits_a_line(weir_host *host, const weir_record *record) {
    for (size_t i = 0; i < record->shape->count; i++)
        if (holds_any(record->shape->names[i], "= \r\n") ||
            holds_any(weir_to_text(host, record->values[i]), " \r\n"))
            return false;
    return true;
}

static weir_status encode(void *self, weir_host *host, const weir_layout *layout,
                          const weir_row *rows, size_t count) {
    for (const weir_row *row = rows; row < rows + count; row++) {
        const weir_record *record = row->record;
        if (!fits_a_line(host, record)) {
            weir_reject(host, row, "a name or value holds a separator");
            continue;
        }
        for (size_t i = 0; i < record->shape->count; i++) {
            weir_write(host, weir_str(i ? " " : ""));
            weir_write(host, record->shape->names[i]);
            weir_write(host, weir_str("="));
            weir_write(host, weir_to_text(host, record->values[i]));
        }
        weir_write(host, weir_str("\n"));
        weir_end_row(host, row);
    }
    return WEIR_OK;
}

static const weir_plugin plugin = {
    WEIR_DESCRIPTOR,
    .kind = WEIR_FORMAT,
    .name = "@NAME@",
    .summary = "Reads and writes lines of words such as bus=M41 boarded=3, with values as text",
    .frame = frame,
    .decode = decode,
    .encode = encode,
};

WEIR_EXPORT(&plugin)
