/* A message: a body with its envelope, and the fields through which records read and set that. */
#ifndef SHARED_MESSAGE_H
#define SHARED_MESSAGE_H

#include <weir.h>

/* A part whose `data` is NULL is not there, which differs from an empty one. */
struct message {
    weir_text body;
    weir_text topic; /* or subject, path or sender */
    weir_text key;
    weir_text headers;  /* as headers_add() packs them */
    weir_text preamble; /* what must precede such bodies in a stream, such as a CSV header */
    weir_text record;   /* in an outbox: its record as JSON, where the body is something else */
    uint64_t origin;    /* of the row that it was made from */
    uint64_t tag;       /* its journal's owner's */
};

/* Options: each names a field, or is NULL. */
struct envelope {
    const char *topic_field, *key_field, *headers_field;

    /* The rest is set by envelope_configure(). */
    weir_field *topic, *key, *headers; /* of a sink */
    const weir_shape *shape;           /* of a source; NULL if it adds no field */
};

/* The option for one of an envelope's fields, given the envelope's offset in the instance. */
#define ENVELOPE_OPTION(at, option, member, text)                                                  \
    {                                                                                              \
        .name = (option), .type = WEIR_OPTION_TEXT,                                                \
        .offset = (at) + offsetof(struct envelope, member), .help = (text)                         \
    }

weir_status envelope_configure(struct envelope *envelope, weir_host *host);
/* Source, after that: one more field, for message_emit_with(). A NULL name adds none. */
weir_status envelope_add(struct envelope *envelope, weir_host *host, const char *name);

/* Source, in read(): weir_message(), with the envelope as fields. `more` has a value for each field
 * from envelope_add(). */
void message_emit_with(const struct envelope *envelope, weir_host *host, uint32_t partition,
                       uint64_t number, const struct message *message, const weir_value *more);

static inline void message_emit(const struct envelope *envelope, weir_host *host,
                                uint32_t partition, uint64_t number,
                                const struct message *message) {
    message_emit_with(envelope, host, partition, number, message, NULL);
}

/* A part as a value in scratch memory. Bytes that are no text become "0x" and their hex digits. */
weir_value message_part_value(weir_host *host, weir_text part);

/* Sink: fills in the envelope from a row's fields, in scratch memory; a null field leaves its part
 * out. False if it has rejected the row. */
bool message_address(const struct envelope *envelope, weir_host *host, const weir_row *row,
                     struct message *message);

/* Appends a header to packed ones, which the caller frees. A value may be NULL. */
void headers_add(weir_buffer *packed, weir_header header);
/* Takes the first header off. False if none is left. */
bool headers_next(weir_text *packed, weir_header *header);

#endif
