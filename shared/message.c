#include "message.h"

#include "bytes.h"

enum {
    MOST_HEADERS = 1000
};

void headers_add(weir_buffer *packed, weir_header header) {
    bytes_add_sized(packed, header.name);
    bytes_add_sized(packed, header.value);
}

bool headers_next(weir_text *packed, weir_header *header) {
    if (!packed->size)
        return false;
    header->name = bytes_take_sized(packed);
    header->value = bytes_take_sized(packed);
    return true;
}

static weir_field *field_or_null(weir_host *host, const char *name) {
    return name ? weir_field_named(host, name, WEIR_NEEDED) : NULL;
}

weir_status envelope_configure(struct envelope *envelope, weir_host *host) {
    if (weir_about(host)->kind == WEIR_SINK) {
        envelope->topic = field_or_null(host, envelope->topic_field);
        envelope->key = field_or_null(host, envelope->key_field);
        envelope->headers = field_or_null(host, envelope->headers_field);
        return WEIR_OK;
    }
    const char *names[] = {envelope->topic_field, envelope->key_field, envelope->headers_field};
    weir_status status = WEIR_OK;
    for (size_t i = 0; status == WEIR_OK && i < sizeof names / sizeof *names; i++)
        status = envelope_add(envelope, host, names[i]);
    return status;
}

weir_status envelope_add(struct envelope *envelope, weir_host *host, const char *name) {
    if (!name)
        return WEIR_OK;
    const weir_shape *shape = envelope->shape ? envelope->shape : weir_shape_of(host, NULL, 0);
    if (weir_shape_find(host, shape, weir_str(name)) >= 0)
        return weir_fail(host, "two options would fill the field \"%s\"", name);
    envelope->shape = weir_shape_with(host, shape, weir_str(name));
    return WEIR_OK;
}

weir_value message_part_value(weir_host *host, weir_text part) {
    if (!part.data)
        return weir_null();
    if (weir_is_utf8(host, part))
        return weir_copy(host, weir_string(part));
    char *hex = weir_scratch(host, 2 * part.size + 2), *at = hex;
    *at++ = '0';
    *at++ = 'x';
    for (size_t i = 0; i < part.size; i++) {
        *at++ = "0123456789abcdef"[(uint8_t)part.data[i] >> 4];
        *at++ = "0123456789abcdef"[part.data[i] & 15];
    }
    return weir_string((weir_text){hex, (size_t)(at - hex)});
}

static size_t count_headers(weir_text packed) {
    size_t count = 0;
    for (weir_header header; headers_next(&packed, &header);)
        count++;
    return count;
}

/* Of headers with one name, the last counts. */
static weir_value headers_value(weir_host *host, weir_text packed, size_t count) {
    weir_record *record = weir_scratch(host, sizeof *record + count * sizeof(weir_value));
    record->shape = weir_shape_of(host, NULL, 0);
    for (weir_header header; headers_next(&packed, &header);) {
        weir_text name =
            header.name.size ? weir_bytes(message_part_value(host, header.name)) : weir_str("");
        int32_t slot = weir_shape_find(host, record->shape, name);
        if (slot < 0) {
            slot = (int32_t)record->shape->count;
            record->shape = weir_shape_with(host, record->shape, name);
        }
        record->values[slot] = message_part_value(host, header.value);
    }
    return weir_nested(record);
}

void message_emit_with(const struct envelope *envelope, weir_host *host, uint32_t partition,
                       uint64_t number, const struct message *message, const weir_value *more) {
    size_t header_count = envelope->headers_field ? count_headers(message->headers) : 0;
    if (header_count > MOST_HEADERS) {
        weir_reject_raw(host, 0, message->body.data ? message->body : weir_str(""),
                        "the message has over %d headers", MOST_HEADERS);
        return;
    }
    weir_record *extra = envelope->shape ? weir_record_new(host, envelope->shape) : NULL;
    if (extra) {
        weir_value *value = extra->values;
        if (envelope->topic_field)
            *value++ = message_part_value(host, message->topic);
        if (envelope->key_field)
            *value++ = message_part_value(host, message->key);
        if (envelope->headers_field)
            *value++ = headers_value(host, message->headers, header_count);
        while (more && value < extra->values + envelope->shape->count)
            *value++ = *more++;
    }
    weir_message(host, partition, number, message->body, extra);
}

static weir_text value_part(weir_host *host, weir_value value) {
    if (weir_is_null(value))
        return (weir_text){0};
    weir_text text = weir_to_text(host, value);
    return text.size ? text : weir_str("");
}

static weir_text field_part(weir_host *host, weir_field *field, const weir_row *row) {
    return field ? value_part(host, weir_get(host, field, row->record)) : (weir_text){0};
}

bool message_address(const struct envelope *envelope, weir_host *host, const weir_row *row,
                     struct message *message) {
    message->origin = row->origin;
    message->topic = field_part(host, envelope->topic, row);
    message->key = field_part(host, envelope->key, row);
    message->headers = (weir_text){0};
    weir_value headers =
        envelope->headers ? weir_get(host, envelope->headers, row->record) : weir_null();
    if (weir_is_null(headers))
        return true;
    if (headers.type != WEIR_RECORD) {
        weir_reject(host, row, "the field \"%s\" must be a record, with a field for each header",
                    envelope->headers_field);
        return false;
    }
    weir_buffer packed = {0};
    for (size_t i = 0; i < headers.record->shape->count; i++)
        headers_add(&packed, (weir_header){headers.record->shape->names[i],
                                           value_part(host, headers.record->values[i])});
    if (packed.size)
        message->headers = weir_bytes(weir_copy(host, weir_string(bytes_text(&packed))));
    bytes_free(&packed);
    return true;
}
