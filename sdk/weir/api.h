/* The table through which a plugin reaches the host. Call the wrappers in the other headers,
 * which document it. The table grows only at its end.
 *
 * These rules hold for every function that takes a `host`, unless it or its header says otherwise.
 *
 * Threads: call it from a callback of the instance that `host` belongs to, on that callback's
 * thread. It does not block.
 *
 * Ownership: it borrows its arguments until it returns. What it returns is the host's, and the
 * plugin never frees it. Scratch memory is explained in record.h.
 *
 * Errors: it cannot fail. None returns NULL for lack of memory: weir then exits, and the next run
 * resumes from the last checkpoint. To "fail the run" is to do as weir_fail() does, so the function
 * still returns. A function that is for certain callbacks must not be called in others.
 */
#ifndef WEIR_API_H
#define WEIR_API_H

#include <stdarg.h>

#include "plugin.h"

#define WEIR_PRINTF(at) __attribute__((format(printf, at, (at) + 1)))

typedef struct weir_call weir_call;
typedef struct weir_decoded weir_decoded;
typedef struct weir_document weir_document;
typedef struct weir_exchange weir_exchange;
typedef struct weir_facts weir_facts;
typedef struct weir_held weir_held;
typedef struct weir_http_rules weir_http_rules;
typedef struct weir_mapping weir_mapping;
typedef struct weir_mapping_rules weir_mapping_rules;
typedef struct weir_reply weir_reply;
typedef struct weir_request weir_request;
typedef struct weir_table weir_table;

/* Bytes being written by a format; see weir_room(). */
typedef struct weir_buffer {
    char *data;
    size_t size, capacity;
} weir_buffer;

typedef struct weir_api {
    uint32_t size;

    const weir_facts *(*about)(weir_host *);
    bool (*given)(weir_host *, const char *option);
    int32_t (*port)(weir_host *, const char *name);
    void (*emit)(weir_host *, uint32_t port, const weir_row *cause, const weir_record *);
    void (*reject)(weir_host *, const weir_row *, weir_text raw, const char *format, va_list);
    weir_status (*fail)(weir_host *, weir_status, const char *option, const char *format, va_list);
    void (*log)(weir_host *, uint32_t level, const char *format, va_list);
    const char *(*error)(weir_host *);
    const char *(*nearest)(weir_host *, const char *name, const char *const *names, size_t count);

    void *(*scratch)(weir_host *, size_t);
    weir_value (*copy)(weir_host *, weir_value);
    const weir_shape *(*shape)(weir_host *, const weir_text *names, size_t count);
    const weir_shape *(*shape_with)(weir_host *, const weir_shape *, weir_text name);
    int32_t (*shape_find)(const weir_shape *, weir_text name);
    weir_field *(*field)(weir_host *, const char *const *names, size_t count, uint32_t need);
    weir_value (*get)(weir_field *, const weir_record *);
    const weir_record *(*set)(weir_host *, const weir_record *, weir_field *, weir_value);
    weir_value (*number)(weir_value);
    weir_text (*text)(weir_host *, weir_value);
    bool (*is_utf8)(weir_text);
    size_t (*number_length)(weir_text);
    bool (*evaluate)(weir_host *, weir_expression *, const weir_record *, weir_value *);
    weir_mapping *(*mapping)(weir_host *, const weir_mapping_rules *);
    void (*mapping_free)(weir_host *, weir_mapping *);
    const weir_record *(*map)(weir_host *, weir_mapping *, const weir_record *target,
                              const weir_record *source);
    size_t (*json_parse)(weir_host *, weir_text, weir_value *);
    bool (*time_parse)(weir_host *, weir_value, const char *format, const char *zone, int64_t *);
    weir_value (*time_text)(weir_host *, int64_t);
    bool (*duration_parse)(weir_host *, weir_text, int64_t *);

    void *(*resize)(weir_host *, void *, size_t old_size, size_t new_size);
    weir_value (*keep)(weir_host *, weir_value);
    void (*discard)(weir_host *, weir_value);
    void *(*state)(weir_host *);
    void (*forget)(weir_host *);
    weir_value (*key)(weir_host *, size_t index);
    int64_t (*now)(weir_host *, uint32_t clock);
    bool (*ending)(weir_host *);
    void (*timer)(weir_host *, uint32_t clock, int64_t time, uint32_t tag);
    int64_t (*arrived)(weir_host *);
    const weir_held *(*held)(weir_host *, size_t *count);
    weir_status (*release)(weir_host *, int64_t until);
    void (*select)(weir_host *, weir_text key);
    void (*hold)(weir_host *, int64_t time);

    uint32_t (*partition_open)(weir_host *, const char *label);
    char *(*partition_buffer)(weir_host *, uint32_t partition, size_t *capacity);
    void (*partition_filled)(weir_host *, uint32_t partition, size_t size);
    void (*partition_close)(weir_host *, uint32_t partition);
    void (*wake_when_readable)(weir_host *, int descriptor);
    void (*wake_after)(weir_host *, int64_t delay);
    void (*wake)(weir_host *);
    void (*progress)(weir_host *, uint64_t done, uint64_t total);
    void (*grow)(weir_host *, size_t size);
    void (*json_write)(weir_host *, weir_value);
    void (*end_row)(weir_host *, const weir_row *);
    weir_text (*format_header)(weir_host *);
    weir_status (*format_adopt)(weir_host *, weir_text);
    weir_text (*format_revise)(weir_host *, weir_text, size_t *taken);
    weir_status (*sync)(weir_host *, int descriptor, const char *path);

    weir_call *(*defer)(weir_host *, void *data);
    void (*complete)(weir_host *, weir_call *, int64_t delay);
    weir_exchange *(*http_start)(weir_host *, const weir_request *, weir_call *);
    const weir_reply *(*http_finish)(weir_host *, weir_exchange *, bool block);

    const weir_table *(*table)(weir_host *, const char *name);
    void (*table_get)(weir_host *, const weir_table *, const weir_value *keys, size_t count,
                      const weir_record **rows);
    const weir_record *(*table_nearest)(weir_host *, const weir_table *, double latitude,
                                        double longitude, double *meters);
    const weir_record *const *(*table_rows)(weir_host *, const weir_table *, size_t *count);

    void (*message)(weir_host *, uint32_t partition, uint64_t number, weir_text body,
                    const weir_record *extra);
    uint32_t (*connection_open)(weir_host *, const char *label);
    bool (*stopping)(weir_host *);
    void (*halt)(weir_host *, const char *format, va_list);

    const weir_table *(*table_at)(weir_host *, size_t index);
    bool (*table_export)(const weir_table *, uint64_t *version, weir_buffer *json);
    void (*moved)(weir_host *);

    void (*partition_break)(weir_host *, uint32_t partition);

    void **(*shared)(weir_host *);
    void (*pace)(weir_host *, size_t count, double load);
    bool (*abandoned)(weir_host *);

    void (*note_place)(weir_host *, double latitude, double longitude, int64_t time);
    void (*note_backlog)(weir_host *, uint64_t count);

    const weir_document *(*encode)(weir_host *, const weir_row *, size_t count);
    const weir_decoded *(*decode)(weir_host *, weir_buffer *, bool last, size_t *count);

    bool (*held_up)(weir_host *);
    void (*stand_aside)(weir_host *);
    void (*partition_cede)(weir_host *, uint32_t partition);
} weir_api;

/* The visible start of the host's side of one instance. */
struct weir_host {
    const weir_api *api;
    weir_buffer *output; /* while a format writes */
};

#endif
