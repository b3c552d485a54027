#include "datum.h"

#define DROP_TAG "U+005C__DROP__"
#define NACK_TAG "U+005C__NACK__"

/* In seconds: the years 1 and 9999. */
#define EARLIEST INT64_C(-62135596800)
#define LATEST INT64_C(253402300799)

enum {
    NANOS_IN_MILLI = 1000000,
    /* As Numaflow says it. */
    UNKNOWN_WATERMARK = -1,
};

Nf__Flag raised_flag = {PROTOBUF_C_MESSAGE_INIT(&nf__flag__descriptor), true};

static int64_t within_years(int64_t seconds) {
    return seconds < EARLIEST ? EARLIEST : seconds > LATEST ? LATEST : seconds;
}

Nf__Time time_to_wire(int64_t time) {
    Nf__Time wire = NF__TIME__INIT;
    int64_t rest = time % 1000;
    wire.seconds = within_years(time / 1000 - (rest < 0));
    wire.nanos = (int32_t)(rest < 0 ? rest + 1000 : rest) * NANOS_IN_MILLI;
    return wire;
}

int64_t time_from_wire(const Nf__Time *time) {
    return within_years(time->seconds) * 1000 + (uint32_t)time->nanos / NANOS_IN_MILLI % 1000;
}

weir_text id_write(char id[LONGEST_ID], weir_text prefix, uint64_t number) {
    char *start = id + LONGEST_ID;
    do
        *--start = (char)('0' + number % 10);
    while (number /= 10);
    start = memcpy(start - prefix.size, prefix.data, prefix.size);
    return (weir_text){start, (size_t)(id + LONGEST_ID - start)};
}

uint64_t id_read(weir_text id, weir_text prefix) {
    char again[LONGEST_ID];
    uint64_t number = 0;
    for (size_t i = prefix.size; i < id.size; i++)
        number = number * 10 + (uint64_t)(id.data[i] - '0');
    return weir_text_equal(id, id_write(again, prefix, number)) ? number : UINT64_MAX;
}

void labels_configure(struct labels *labels, weir_host *host) {
    bool only_reads = weir_about(host)->kind == WEIR_SINK;
    if (labels->key_field)
        labels->keys =
            weir_field_named(host, labels->key_field, only_reads ? WEIR_NEEDED : WEIR_OPTIONAL);
    if (labels->headers_field)
        labels->envelope.headers = weir_field_named(host, labels->headers_field, WEIR_NEEDED);
}

void labels_close(struct labels *labels) {
    bytes_free(&labels->packed);
}

/* A null keeps its place among the keys, as empty text. */
static void pack_key(struct labels *labels, weir_host *host, weir_value key) {
    bytes_add_sized(&labels->packed, weir_is_null(key) ? weir_str("") : weir_to_text(host, key));
}

const char *labels_read(struct labels *labels, weir_host *host, const weir_row *row,
                        struct message *message) {
    weir_field *field = labels->envelope.headers;
    weir_value headers = field ? weir_get(host, field, row->record) : weir_null();
    if (!weir_is_null(headers) && headers.type != WEIR_RECORD)
        return "`headers_field` must hold a record, with a field for each header";
    message_address(&labels->envelope, host, row, message);
    labels->packed.size = 0;
    for (size_t i = 0; i < labels->key.count; i++)
        pack_key(labels, host, weir_get(host, labels->key.items[i].field, row->record));
    weir_value keys = labels->keys && !labels->key.count ? weir_get(host, labels->keys, row->record)
                                                         : weir_null();
    if (keys.type == WEIR_ARRAY)
        for (size_t i = 0; i < keys.size; i++)
            pack_key(labels, host, keys.items[i]);
    else if (!weir_is_null(keys))
        pack_key(labels, host, keys);
    message->key = bytes_text(&labels->packed);
    return NULL;
}

weir_text labels_of_key(struct labels *labels, weir_host *host) {
    labels->packed.size = 0;
    for (size_t i = 0; i < weir_about(host)->key.count; i++)
        pack_key(labels, host, weir_key(host, i));
    return bytes_text(&labels->packed);
}

weir_text keys_pack(weir_buffer *packed, const ProtobufCBinaryData *keys, size_t count) {
    packed->size = 0;
    for (size_t i = 0; i < count; i++)
        bytes_add_sized(packed, text_of(keys[i]));
    return bytes_text(packed);
}

ProtobufCBinaryData *binaries_unpack(weir_buffer *array, weir_text packed, size_t *count) {
    for (array->size = *count = 0; packed.size; ++*count) {
        ProtobufCBinaryData item = binary_of(bytes_take_sized(&packed));
        ADD_ITEM(array, item);
    }
    return (ProtobufCBinaryData *)array->data;
}

weir_value keys_value(weir_host *host, weir_text packed) {
    size_t count = 0;
    for (weir_text rest = packed; rest.size; count++)
        bytes_take_sized(&rest);
    weir_value *keys = weir_scratch(host, count * sizeof *keys);
    for (size_t i = 0; i < count; i++)
        keys[i] = message_part_value(host, bytes_take_sized(&packed));
    return count > 1 ? weir_array(keys, count) : count ? *keys : weir_null();
}

static void fill_headers(struct datum *datum, weir_text packed) {
    datum->headers.size = datum->header_list.size = 0;
    for (weir_header header; headers_next(&packed, &header); datum->wire.n_headers++) {
        Nf__Header wire = NF__HEADER__INIT;
        wire.name = binary_of(header.name);
        wire.value = binary_of(header.value);
        ADD_ITEM(&datum->headers, wire);
    }
    for (size_t i = 0; i < datum->wire.n_headers; i++) {
        Nf__Header *header = (Nf__Header *)datum->headers.data + i;
        ADD_ITEM(&datum->header_list, header);
    }
    datum->wire.headers = (Nf__Header **)datum->header_list.data;
}

Nf__Datum *datum_fill(struct datum *datum, const struct message *message, int64_t time) {
    datum->time = time_to_wire(time);
    datum->watermark = time_to_wire(UNKNOWN_WATERMARK);
    datum->wire = (Nf__Datum)NF__DATUM__INIT;
    datum->wire.value = binary_of(message->body);
    datum->wire.event_time = &datum->time;
    datum->wire.watermark = &datum->watermark;
    datum->wire.keys = binaries_unpack(&datum->keys, message->key, &datum->wire.n_keys);
    fill_headers(datum, message->headers);
    return &datum->wire;
}

void datum_free(struct datum *datum) {
    bytes_free(&datum->keys);
    bytes_free(&datum->headers);
    bytes_free(&datum->header_list);
}

static bool has_tag(const Nf__Result *result, size_t among, const char *tag) {
    for (size_t i = 0; i < among; i++)
        if (strcmp(result->tags[i], tag) == 0)
            return true;
    return false;
}

/* What is no JSON object becomes the field `value`, unless it sets out to be one. */
static const weir_record *read_value(weir_host *host, weir_text bytes, const weir_row *cause) {
    weir_value value;
    size_t taken = bytes.size ? weir_json_parse(host, bytes, &value) : 0;
    bool is_json = taken && taken == bytes.size;
    if (is_json && value.type == WEIR_RECORD)
        return value.record;
    if (!is_json && *bytes.data == '{') {
        weir_reject(host, cause, "the function's result is no JSON object: %s",
                    taken ? "more follows it" : weir_error(host));
        return NULL;
    }
    if (!is_json && !weir_is_utf8(host, bytes)) {
        weir_reject(host, cause, "the function's result is neither JSON nor UTF-8 text");
        return NULL;
    }
    weir_record *record = weir_record_new(
        host, weir_shape_with(host, weir_shape_of(host, NULL, 0), weir_str("value")));
    record->values[0] = is_json ? value : weir_string(bytes);
    return record;
}

void result_deliver(struct labels *labels, weir_host *host, const Nf__Result *result,
                    const weir_row *cause, result_taker *take, void *data) {
    if (has_tag(result, result->n_tags, DROP_TAG))
        return;
    if (has_tag(result, result->n_tags, NACK_TAG)) {
        weir_reject(host, cause, "the function refused it");
        return;
    }
    const weir_record *record = read_value(host, text_of(result->value), cause);
    if (!record)
        return;
    if (labels->keys)
        record =
            weir_set(host, record, labels->keys,
                     keys_value(host, keys_pack(&labels->packed, result->keys, result->n_keys)));
    bool placed = false;
    for (size_t i = 0; i < result->n_tags; i++) {
        const char *tag = result->tags[i];
        int32_t port = has_tag(result, i, tag) ? -1 : weir_port(host, tag);
        placed |= port >= 0;
        if (port >= 0 && strcmp(tag, "errors") == 0)
            weir_reject(host, &(weir_row){record, cause->time, cause->origin, cause->position},
                        "the function tagged it \"errors\"");
        else if (port >= 0)
            take(data, (uint32_t)port, record);
    }
    if (!placed)
        take(data, WEIR_MAIN_PORT, record);
}
