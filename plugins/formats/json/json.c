/* JSON Lines, pretty-printed objects, or one array of objects in; JSON Lines out. */
#include "split.h"

/* A stream's layout.mode. */
struct mode {
    unsigned chunk_style : 3; /* where the latest chunk begins */
    unsigned style : 3;       /* where it ends */
    /* Where the bytes ran out, in case the host gives up on the record there. */
    unsigned in_string : 1, escaped : 1, multiline : 1;
    uint32_t depth;
};

union packed_mode {
    int64_t bits;
    struct mode mode;
};

_Static_assert(sizeof(struct mode) == sizeof(int64_t), "the mode must fit the layout");

static struct json_splitter splitter_of(weir_text bytes, bool last, enum json_style style) {
    return (struct json_splitter){
        .begin = bytes.data,
        .at = bytes.data,
        .end = text_end(bytes),
        .last = last,
        .style = style,
        .horizon = bytes.data,
    };
}

/* Returns the last place at which the stream can be cut, and the style there. */
static const char *take_pieces(struct json_splitter *splitter, enum json_style *style) {
    const char *taken = splitter->at;
    bool leapt = false;
    for (weir_text piece;;) {
        if (json_skip_gap(splitter->at, splitter->end) >= splitter->horizon) {
            if (!leapt && (splitter->style == JSON_LINES || splitter->style == JSON_PRETTY)) {
                splitter->at = json_last_sure_start(splitter->at, splitter->end);
                leapt = true;
            }
            taken = splitter->at;
            *style = splitter->style;
        }
        if (json_split(splitter, &piece) == JSON_EXHAUSTED)
            break;
    }
    if (splitter->last)
        return splitter->end;
    /* The next piece keeps its indentation. */
    const char *next = json_skip_gap(taken, splitter->end);
    const char *newline = memrchr(taken, '\n', (size_t)(next - taken));
    return newline ? newline + 1 : taken;
}

static weir_status frame(void *self, weir_host *host, weir_cut *cut) {
    if (weir_about(host)->kind == WEIR_SINK) { /* an existing file has no header to keep to */
        cut->skip = cut->bytes.size;
        return WEIR_OK;
    }
    union packed_mode packed = {cut->layout.mode};
    struct mode *mode = &packed.mode;
    if (mode->style == JSON_UNSEEN) {
        if (!cut->bytes.size || may_become_bom(cut))
            return WEIR_OK;
        if (refuse_foreign_input(host, cut->bytes) != WEIR_OK)
            return WEIR_FATAL;
        mode->style = JSON_UNDECIDED;
    }

    enum json_style style = mode->style;
    struct json_splitter splitter = splitter_of(cut->bytes, cut->last, style);
    if (cut->lost) {
        splitter.place =
            (struct json_place){mode->depth, mode->in_string, mode->escaped, mode->multiline};
        cut->lost = !json_skip_rest(&splitter);
    }
    const char *start = splitter.at, *end = take_pieces(&splitter, &style);
    cut->skip = (size_t)(start - cut->bytes.data);
    cut->length = (size_t)(end - start);

    struct json_place place = splitter.place;
    /* A record that was cut off has its own report. */
    if (cut->last && style == JSON_ARRAY && !place.depth)
        weir_reject_raw(host, 0, weir_str(""), "the array is never closed; is the input cut off?");

    mode->chunk_style = mode->style;
    mode->style = style;
    mode->depth = place.depth;
    mode->in_string = place.in_string;
    mode->escaped = place.escaped;
    mode->multiline = place.multiline;
    cut->layout.mode = packed.bits;
    return WEIR_OK;
}

static void decode_piece(weir_host *host, const weir_chunk *chunk, uint64_t origin,
                         weir_text piece) {
    if (reject_unreadable(host, chunk, origin, piece))
        return;
    weir_value value;
    size_t taken = weir_json_parse(host, piece, &value);
    if (!taken)
        weir_reject_raw(host, origin, piece, "invalid JSON: %s", weir_error(host));
    else if (taken < piece.size)
        weir_reject_raw(host, origin, piece, "invalid JSON: text follows the value, at byte %zu",
                        taken + 1);
    else if (value.type != WEIR_RECORD)
        weir_reject_raw(host, origin, piece, "a record must be a JSON object, such as {\"n\": 1}");
    else
        weir_emit(host, &(weir_row){.origin = origin}, value.record);
}

/* Emits the valid object that begins `text`, and returns its length; 0 if there is none. */
static size_t decode_object(weir_host *host, const weir_chunk *chunk, uint64_t origin,
                            weir_text text) {
    weir_value value;
    size_t taken = weir_json_parse(host, text, &value);
    if (!taken || taken > chunk->max_record)
        return 0;
    weir_emit(host, &(weir_row){.origin = origin}, value.record);
    return taken;
}

/* A valid object is a piece, so the splitter is needed only where parsing fails. */
static weir_status decode(void *self, weir_host *host, const weir_chunk *chunk) {
    union packed_mode packed = {chunk->layout.mode};
    struct json_splitter splitter = splitter_of(chunk->bytes, true, packed.mode.chunk_style);
    const char *end = splitter.end, *counted = splitter.at, *line_end = splitter.at, *start;
    uint64_t origin = chunk->origin;
    while ((start = json_skip_gap(splitter.at, end)) < end) {
        origin += count_byte(counted, start, '\n');
        counted = start;
        size_t taken = 0;
        if (*start == '{' && splitter.style == JSON_LINES) {
            if (line_end <= start)
                line_end = find_byte(start, end, '\n');
            taken = decode_object(host, chunk, origin, text_between(start, line_end));
            counted += taken;
        } else if (*start == '{' && splitter.style != JSON_UNDECIDED) {
            taken = decode_object(host, chunk, origin, text_between(start, end));
        }
        splitter.at = start + taken;
        weir_text piece;
        if (!taken && json_split(&splitter, &piece) == JSON_PIECE)
            decode_piece(host, chunk, origin, piece);
    }
    return WEIR_OK;
}

static weir_status encode(void *self, weir_host *host, const weir_layout *layout,
                          const weir_row *rows, size_t count) {
    for (const weir_row *row = rows; row < rows + count; row++) {
        weir_json_write(host, weir_nested(row->record));
        weir_write(host, weir_str("\n"));
        weir_end_row(host, row);
    }
    return WEIR_OK;
}

static const weir_plugin plugin = {
    WEIR_DESCRIPTOR,
    .kind = WEIR_FORMAT,
    .traits = WEIR_ENDS_LINES,
    .name = "json",
    .summary = "Reads JSON Lines, pretty-printed objects or an array of objects; writes JSON Lines",
    .frame = frame,
    .decode = decode,
    .encode = encode,
};

WEIR_EXPORT(&plugin)
