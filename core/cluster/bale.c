#include "cluster/bale.h"

#include "base/word.h"

enum tag {
    TAG_ROW,
    TAG_LABEL,
    TAG_MARK,
    TAG_IDLE_MARK,
    TAG_CLOSE,
    TAG_END,
};

/* A bale begins with the size of the rest, in a word. */
#define SIZE_ROOM sizeof(uint64_t)

void postmark_write(struct packer *packer, struct postmark postmark) {
    pack_unsigned(packer, postmark.channel);
    pack_unsigned(packer, postmark.round);
    pack_unsigned(packer, postmark.index << 1 | postmark.is_last);
}

struct postmark postmark_read(struct unpacker *unpacker) {
    uint64_t channel = unpack_unsigned(unpacker), round = unpack_unsigned(unpacker);
    uint64_t place = unpack_unsigned(unpacker);
    return (struct postmark){channel, round, place >> 1, place & 1};
}

struct buffer_address buffer_address(struct arena *arena, const struct depot *depot,
                                     const struct crossing *crossing, size_t shard) {
    const char *word = depot_word(arena, crossing->name);
    return (struct buffer_address){
        arena_printf(arena, "%s_buffer_%s_%zu", depot->prefix, word, shard),
        arena_printf(arena, "%s.buffer.%s.%zu", depot->prefix, word, shard)};
}

bool buffers_create(struct caller *caller, const struct layout *layout) {
    const struct cluster_rules *rules = &layout->plan->cluster;
    struct stream_terms terms = {.max_bytes = rules->buffer_size, .replicas = (int)rules->replicas};
    struct arena arena = {0};
    bool made = true;
    for (size_t i = 0; i < layout->crossing_count; i++) {
        const struct crossing *crossing = &layout->crossings[i];
        for (size_t shard = 0; made && shard < crossing->receiver->task_count; shard++) {
            struct buffer_address address = buffer_address(&arena, caller->depot, crossing, shard);
            made = caller_demand(caller, &(struct request){VERB_CREATE, address.stream,
                                                           address.subject, .terms = terms});
        }
    }
    arena_free(&arena);
    return made;
}

/* Times and origins go as steps from the last, which may wrap around. */
static void pack_step(struct packer *packer, uint64_t from, uint64_t to) {
    pack_signed(packer, (int64_t)(to - from));
}

static uint64_t unpack_step(struct unpacker *unpacker, uint64_t from) {
    return from + (uint64_t)unpack_signed(unpacker);
}

void bale_open(struct bale_writer *writer, int64_t quiet) {
    weir_buffer bytes = writer->packer.out;
    *writer = (struct bale_writer){{bytes}, true, bytes.size, quiet};
    buffer_add(&writer->packer.out, (weir_text){(const char[SIZE_ROOM]){0}, SIZE_ROOM});
    pack_signed(&writer->packer, quiet);
}

/* A label's number means nothing to another engine, so its text goes along. */
static void add_label(struct bale_writer *writer, uint64_t origin, struct labels *labels) {
    struct arena arena = {0};
    pack_unsigned(&writer->packer, TAG_LABEL);
    pack_bytes(&writer->packer, weir_str(labels_where(labels, &arena, origin, false)));
    writer->origin = labels_line(origin, 0);
    arena_free(&arena);
}

void bale_add_row(struct bale_writer *writer, const weir_row *row, struct labels *labels) {
    struct packer *packer = &writer->packer;
    if (!labels_are_same(row->origin, writer->origin))
        add_label(writer, row->origin, labels);
    buffer_add_byte(&packer->out, TAG_ROW);
    pack_step(packer, (uint64_t)writer->time, (uint64_t)row->time);
    pack_step(packer, writer->origin, row->origin);
    pack_value(packer, weir_nested(row->record));
    writer->time = row->time;
    writer->origin = row->origin;
}

void bale_add_mark(struct bale_writer *writer, struct mark mark) {
    buffer_add_byte(&writer->packer.out, mark.idle ? TAG_IDLE_MARK : TAG_MARK);
    pack_step(&writer->packer, (uint64_t)writer->watermark, (uint64_t)mark.watermark);
    writer->watermark = mark.watermark;
}

void bale_close(struct bale_writer *writer, int64_t horizon, bool ends) {
    weir_buffer *bytes = &writer->packer.out;
    pack_unsigned(&writer->packer, ends ? TAG_END : TAG_CLOSE);
    pack_signed(&writer->packer, horizon);
    uint64_t size = htole64(bytes->size - writer->start - SIZE_ROOM);
    memcpy(bytes->data + writer->start, &size, SIZE_ROOM);
    writer->is_open = false;
}

size_t bale_size(weir_text bytes) {
    bool is_whole = bytes.size >= SIZE_ROOM && word_at(bytes.data) <= bytes.size - SIZE_ROOM;
    return is_whole ? SIZE_ROOM + (size_t)word_at(bytes.data) : 0;
}

void bale_begin_reading(struct bale_reader *reader) {
    weir_text *rest = &reader->unpacker.rest;
    *rest = (weir_text){rest->data + SIZE_ROOM, rest->size - SIZE_ROOM};
    reader->quiet = unpack_signed(&reader->unpacker);
}

static void read_label(struct bale_reader *reader) {
    const char *label = arena_string(reader->unpacker.arena, unpack_bytes(&reader->unpacker));
    reader->row.origin = *label ? labels_line(labels_origin(reader->labels, label), 0) : 0;
}

static enum bale_item read_row(struct bale_reader *reader) {
    struct unpacker *unpacker = &reader->unpacker;
    weir_row *row = &reader->row;
    row->time = (int64_t)unpack_step(unpacker, (uint64_t)row->time);
    row->origin = unpack_step(unpacker, row->origin);
    weir_value record = unpack_value(unpacker);
    row->record = record.record;
    return record.type == WEIR_RECORD && !unpacker->damaged ? BALE_ROW : BALE_DAMAGED;
}

enum bale_item bale_read(struct bale_reader *reader) {
    struct unpacker *unpacker = &reader->unpacker;
    uint64_t tag;
    while ((tag = unpack_unsigned(unpacker)) == TAG_LABEL)
        read_label(reader);
    switch (tag) {
    case TAG_ROW:
        return read_row(reader);
    case TAG_MARK:
    case TAG_IDLE_MARK:
        reader->mark.watermark = (int64_t)unpack_step(unpacker, (uint64_t)reader->mark.watermark);
        reader->mark.idle = tag == TAG_IDLE_MARK;
        return BALE_MARK;
    case TAG_CLOSE:
    case TAG_END:
        reader->horizon = unpack_signed(unpacker);
        return tag == TAG_END ? BALE_ENDED : BALE_CLOSED;
    default:
        return BALE_DAMAGED;
    }
}
