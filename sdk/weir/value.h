/* Values, records and rows. These layouts are fixed for a major version of the ABI.
 *
 * A record never changes once it has been emitted, so stages and threads share it freely. To
 * change one is to build another, which may point into the first.
 *
 * Threads: the functions take no host and keep nothing, so any thread may call them.
 *
 * Ownership: they neither copy nor allocate. A result points to what its argument points to, and
 * lasts as long.
 *
 * Errors: none can fail, and none checks a value's type. A value holds at most UINT32_MAX bytes or
 * items.
 */
#ifndef WEIR_VALUE_H
#define WEIR_VALUE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* Arrays and records nest at most this deep. */
#define WEIR_MAX_DEPTH 128

/* Times are milliseconds since 1970 UTC. These two come before and after every real one. */
#define WEIR_TIME_START INT64_MIN
#define WEIR_TIME_END INT64_MAX

/* Bytes that need not end in a NUL. */
typedef struct weir_text {
    const char *data;
    size_t size;
} weir_text;

typedef enum weir_type {
    WEIR_ABSENT, /* the answer for a field that is not there; never stored in a record */
    WEIR_NULL,
    WEIR_BOOL,   /* .integer, 0 or 1 */
    WEIR_INT,    /* .integer */
    WEIR_FLOAT,  /* .real */
    WEIR_DIGITS, /* .text, .size: a JSON number as the input spelt it; see weir_number() */
    WEIR_TEXT,   /* .text, .size: UTF-8 */
    WEIR_ARRAY,  /* .items, .size */
    WEIR_RECORD, /* .record */
} weir_type;

/* A hint on text: it holds no quote, backslash or control character. */
#define WEIR_PLAIN 1u

typedef struct weir_record weir_record;

typedef struct weir_value {
    union {
        int64_t integer;
        double real;
        const char *text;
        const struct weir_value *items;
        const weir_record *record;
    };
    uint32_t size;
    uint16_t type; /* weir_type */
    uint16_t hints;
} weir_value;

/* The field names that records of one kind share. Only the host makes shapes. */
typedef struct weir_shape {
    const weir_text *names;
    uint32_t count;
    /* A lasting shape lives as long as the process, and its address may key a cache. Any other is
     * borrowed like the record that has it. */
    bool lasting;
} weir_shape;

struct weir_record {
    const weir_shape *shape;
    weir_value values[]; /* shape->count of them */
};

/* A record on its way through the pipeline. */
typedef struct weir_row {
    const weir_record *record;
    int64_t time;      /* event time */
    uint64_t origin;   /* where it was read, for messages; adding 1 gives the next line */
    uint32_t position; /* the host's */
    uint32_t port;     /* in a row that a plugin is given: which of `from` it came by */
} weir_row;

static inline weir_text weir_str(const char *string) {
    return (weir_text){string, strlen(string)};
}

static inline bool weir_text_equal(weir_text a, weir_text b) {
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

static inline weir_value weir_absent(void) {
    return (weir_value){.type = WEIR_ABSENT};
}

static inline weir_value weir_null(void) {
    return (weir_value){.type = WEIR_NULL};
}

static inline weir_value weir_bool(bool truth) {
    return (weir_value){.integer = truth, .type = WEIR_BOOL};
}

static inline weir_value weir_int(int64_t integer) {
    return (weir_value){.integer = integer, .type = WEIR_INT};
}

static inline weir_value weir_float(double real) {
    return (weir_value){.real = real, .type = WEIR_FLOAT};
}

/* Points at the text, which must be UTF-8 if it is emitted; see weir_is_utf8(). */
static inline weir_value weir_string(weir_text text) {
    return (weir_value){.text = text.data, .size = (uint32_t)text.size, .type = WEIR_TEXT};
}

static inline weir_value weir_array(const weir_value *items, size_t count) {
    return (weir_value){.items = items, .size = (uint32_t)count, .type = WEIR_ARRAY};
}

static inline weir_value weir_nested(const weir_record *record) {
    return (weir_value){.record = record, .type = WEIR_RECORD};
}

/* The bytes of a WEIR_TEXT or WEIR_DIGITS. */
static inline weir_text weir_bytes(weir_value value) {
    return (weir_text){value.text, value.size};
}

/* Null, or not there at all. */
static inline bool weir_is_null(weir_value value) {
    return value.type <= WEIR_NULL;
}

/* A WEIR_INT or WEIR_FLOAT as a double. */
static inline double weir_real(weir_value number) {
    return number.type == WEIR_INT ? (double)number.integer : number.real;
}

#endif
