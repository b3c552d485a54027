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

static size_t count_of(weir_text text, char mark) {
    size_t count = 0;
    for (size_t i = 0; i < text.size; i++)
        count += text.data[i] == mark;
    return count;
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
    size_t most = count_of(line, ' ') + 1, count = 0;
    weir_text *names = weir_scratch(host, most * sizeof *names);
    weir_value *values = weir_scratch(host, most * sizeof *values);
    for (; line.size; count++) {
        weir_text word = take_until(&line, ' ');
        size_t size = word.size;
        names[count] = take_until(&word, '=');
        if (names[count].size == size)
            return NULL;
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

/* Writes a word and `mark`. False if the word holds that mark, a space or a line end. */
static bool write_word(weir_host *host, weir_text word, char mark) {
    char *out = weir_room(host, word.size + 1);
    for (size_t i = 0; i < word.size; i++) {
        char byte = *out++ = word.data[i];
        if (byte == mark || byte == ' ' || byte == '\r' || byte == '\n')
            return false;
    }
    *out++ = mark;
    weir_wrote(host, out);
    return true;
}

static bool write_line(weir_host *host, const weir_record *record) {
    size_t count = record->shape->count;
    for (size_t i = 0; i < count; i++)
        if (!write_word(host, record->shape->names[i], '=') ||
            !write_word(host, weir_to_text(host, record->values[i]), i + 1 < count ? ' ' : '\n'))
            return false;
    if (!count)
        weir_write(host, weir_str("\n"));
    return true;
}

static weir_status encode(void *self, weir_host *host, const weir_layout *layout,
                          const weir_row *rows, size_t count) {
    for (const weir_row *row = rows; row < rows + count; row++) {
        if (write_line(host, row->record))
            weir_end_row(host, row);
        else /* this takes back what was written of it */
            weir_reject(host, row, "a name or value holds a separator");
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
