/* Between rows and what functions deal in: values with keys, headers, times and tags. */
#ifndef NUMAFLOW_DATUM_H
#define NUMAFLOW_DATUM_H

#include "plugins/process/numaflow/numaflow.pb-c.h"
#include "shared/bytes.h"
#include "shared/message.h"

static inline ProtobufCBinaryData binary_of(weir_text text) {
    return (ProtobufCBinaryData){text.size, (uint8_t *)text.data};
}

static inline weir_text text_of(ProtobufCBinaryData binary) {
    return (weir_text){binary.len ? (const char *)binary.data : "", binary.len};
}

/* For a buffer that serves as an array. */
#define ADD_ITEM(buffer, item) bytes_add(buffer, (weir_text){(const char *)&(item), sizeof(item)})

/* The start of a call, or the end of a batch. */
extern Nf__Flag raised_flag;

/* Both ways, a time is kept within the years 1 to 9999, as the protocol demands. */
Nf__Time time_to_wire(int64_t time);
int64_t time_from_wire(const Nf__Time *time);

/* A request's id is a number in decimal, after a prefix that may be empty. */
enum {
    LONGEST_ID = 64
};
weir_text id_write(char id[LONGEST_ID], weir_text prefix, uint64_t number);
/* UINT64_MAX if it is none that id_write() gives. */
uint64_t id_read(weir_text id, weir_text prefix);

/* The options that say which fields hold a record's keys and headers. */
struct labels {
    weir_list key;
    const char *key_field, *headers_field;

    /* The rest is set by labels_configure(). */
    weir_field *keys;
    struct envelope envelope;
    weir_buffer packed;
};

#define LABEL_OPTION(at, member, kind, ...)                                                        \
    {                                                                                              \
        .name = #member, .type = WEIR_OPTION_##kind,                                               \
        .offset = (at) + offsetof(struct labels, member), __VA_ARGS__                              \
    }

#define SENDER_OPTIONS(at)                                                                         \
    LABEL_OPTION(at, key, FIELD, .flags = WEIR_LIST,                                               \
                 .help = "The fields that are sent as keys (default: those in `key_field`)"),      \
        LABEL_OPTION(at, headers_field, TEXT, .help = "A field whose fields are sent as headers")

void labels_configure(struct labels *labels, weir_host *host);
void labels_close(struct labels *labels);

/* Gives a message the row's origin, headers and keys, each of which bytes_add_sized() has packed.
 * They last until the next call. Gives NULL, or the reason to reject the row. */
const char *labels_read(struct labels *labels, weir_host *host, const weir_row *row,
                        struct message *message);

/* The same for the fields of the stage's current key. */
weir_text labels_of_key(struct labels *labels, weir_host *host);

/* Packs keys into the buffer, in place of what it had. */
weir_text keys_pack(weir_buffer *packed, const ProtobufCBinaryData *keys, size_t count);
/* The reverse, for any packed texts: an array in the buffer, which points into them. */
ProtobufCBinaryData *binaries_unpack(weir_buffer *array, weir_text packed, size_t *count);
/* Packed keys as a field's value, in scratch memory: null, text, or an array of several. */
weir_value keys_value(weir_host *host, weir_text packed);

/* A datum with the memory that it points to. Zero is empty. */
struct datum {
    Nf__Datum wire;
    Nf__Time time, watermark;
    weir_buffer keys, headers, header_list;
};

/* It points into the message, and lasts until the next call. */
Nf__Datum *datum_fill(struct datum *datum, const struct message *message, int64_t time);
void datum_free(struct datum *datum);

/* Takes a result to where its tags say. */
typedef void result_taker(void *data, uint32_t port, const weir_record *record);

/* Makes a record of a result that is in scratch memory, and hands it on once for each port. It may
 * be dropped instead, or be rejected in the name of `cause`. */
void result_deliver(struct labels *labels, weir_host *host, const Nf__Result *result,
                    const weir_row *cause, result_taker *take, void *data);

#endif
