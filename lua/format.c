/* A script as a format with one record on each line. */
#include "stage.h"

typedef struct line {
    weir_row row;
    weir_text text;
} line;

static weir_status configure(void *data, weir_host *host, weir_setup *setup) {
    stage *self = data;
    self->stateless = "in a format, whose lines go to any interpreter";
    return script_configure(self, host, setup);
}

static weir_status frame(void *self, weir_host *host, weir_cut *cut) {
    weir_text bytes = cut->bytes;
    if (!bytes.size)
        return WEIR_OK;
    const char *first = cut->lost ? memchr(bytes.data, '\n', bytes.size) : NULL;
    const char *last = memrchr(bytes.data, '\n', bytes.size);
    cut->skip = first ? (size_t)(first + 1 - bytes.data) : cut->lost ? bytes.size : 0;
    cut->lost = cut->lost && !first;
    size_t end = cut->last ? bytes.size : last ? (size_t)(last + 1 - bytes.data) : cut->skip;
    cut->length = end - cut->skip;
    return WEIR_OK;
}

static void call_decode(lua_State *lua, void *argument) {
    const line *read = argument;
    stage *self = vm_of(lua)->stage;
    script_begin_plain(lua, SCRIPT_DECODE, &read->row);
    vm_push_text(lua, read->text);
    script_call(lua, 1);
    const weir_record *record = script_result(lua);
    vm_end_call(lua);
    script_deliver(self, &self->plain);
    if (record)
        weir_emit(self->host, &read->row, record);
}

static weir_status decode_line(stage *self, line read, size_t max_record) {
    read.text = script_skip_bom(read.text);
    read.text.size -= read.text.size && read.text.data[read.text.size - 1] == '\r';
    if (read.text.size > max_record) {
        weir_reject_raw(self->host, read.row.origin, read.text,
                        "the line is longer than `max_record`, %zu bytes", max_record);
    } else if (read.text.size && !vm_protect(self->machine, call_decode, &read)) {
        if (vm_fails_stage(self->machine))
            return script_fail(self);
        weir_reject_raw(self->host, read.row.origin, read.text, "%s", self->machine->error);
    }
    return WEIR_OK;
}

static weir_status decode(void *self, weir_host *host, const weir_chunk *chunk) {
    weir_status status = script_enter(self, host);
    uint64_t origin = chunk->origin;
    for (size_t at = 0; status == WEIR_OK && at < chunk->bytes.size;) {
        weir_text text = {chunk->bytes.data + at, chunk->bytes.size - at};
        const char *newline = memchr(text.data, '\n', text.size);
        text.size = newline ? (size_t)(newline - text.data) : text.size;
        status = decode_line(self, (line){{.origin = origin++}, text}, chunk->max_record);
        at += text.size + 1;
    }
    return status;
}

static void call_encode(lua_State *lua, void *argument) {
    const weir_row *row = argument;
    stage *self = vm_of(lua)->stage;
    script_begin_plain(lua, SCRIPT_ENCODE, row);
    script_push_record(lua, self, row->record);
    script_call(lua, 1);
    if (!lua_isstring(lua, -1))
        luaL_error(lua, "encode must return text, not a %s value", luaL_typename(lua, -1));
    weir_text text = vm_text(lua, -1);
    text.size -= text.size && text.data[text.size - 1] == '\n';
    if (memchr(text.data, '\n', text.size))
        luaL_error(lua, "the text holds a line end, so it would be read as two records");
    vm_end_call(lua);
    weir_write(self->host, text);
    weir_write(self->host, weir_str("\n"));
    weir_end_row(self->host, row);
}

static weir_status encode(void *data, weir_host *host, const weir_layout *layout,
                          const weir_row *rows, size_t count) {
    stage *self = data;
    weir_status status = script_enter(self, host);
    for (size_t i = 0; status == WEIR_OK && i < count; i++)
        if (!vm_protect(self->machine, call_encode, (void *)&rows[i]))
            status = script_reject(self, &rows[i]);
    return status;
}

bool script_as_format(script *loaded) {
    weir_plugin *plugin = &loaded->plugin;
    plugin->configure = configure;
    plugin->frame = loaded->has[SCRIPT_DECODE] ? frame : NULL;
    plugin->decode = loaded->has[SCRIPT_DECODE] ? decode : NULL;
    plugin->encode = loaded->has[SCRIPT_ENCODE] ? encode : NULL;
    return plugin->decode || plugin->encode;
}
