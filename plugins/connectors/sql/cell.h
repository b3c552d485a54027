/* Rows as the database sinks stage them. A message's topic has the field names, each as
 * bytes_add_sized() puts it, and its body has a cell for each. */
#ifndef SQL_CELL_H
#define SQL_CELL_H

#include "shared/bytes.h"
#include "shared/message.h"

/* What a cell is, or what a column holds. The values are staged, so they never change. */
enum kind {
    KIND_NULL, /* as a column: has had no value yet */
    KIND_BOOL,
    KIND_INT,   /* an integer that a double can hold too */
    KIND_LONG,  /* any other of 64 bits */
    KIND_FLOAT, /* a double */
    KIND_EXACT, /* a number with more digits than those hold */
    KIND_TEXT,
    KIND_JSON, /* an array or a record */

    /* Of columns only. */
    KIND_TIME,
    KIND_OTHER, /* a type that weir does not choose, and never changes */
};

enum {
    CELL_KIND_BITS = 3
};

struct cell {
    enum kind kind;
    weir_text text; /* text as it is, and any other value as JSON */
};

static inline weir_text row_names(const struct message *row) {
    return row->topic;
}

/* The narrowest kind of column that holds both. */
enum kind kind_join(enum kind a, enum kind b);

static inline bool kind_is_number(enum kind kind) {
    return kind >= KIND_INT && kind <= KIND_EXACT;
}

void cells_add(weir_buffer *body, weir_host *host, const weir_record *record);

/* Takes the first cell off a body. */
static inline struct cell cell_take(weir_text *body) {
    uint64_t head = bytes_take_number(body);
    struct cell cell = {head & ((1 << CELL_KIND_BITS) - 1), {body->data, head >> CELL_KIND_BITS}};
    body->data += cell.text.size;
    body->size -= cell.text.size;
    return cell;
}

/* Digits that are a JSON number. */
static inline weir_value digits_value(weir_text digits) {
    return (weir_value){.text = digits.data, .size = (uint32_t)digits.size, .type = WEIR_DIGITS};
}

/* The value that JSON text in scratch memory spells, or else that text. */
weir_value json_or_text(weir_host *host, weir_text text);

/* The shape of names that are packed as a row's are. */
const weir_shape *shape_of_names(weir_host *host, weir_text packed);

/* The courier's recall(). */
const weir_record *cells_recall(void *self, weir_host *host, const struct message *message);

#endif
