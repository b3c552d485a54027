/* Reading and building records.
 *
 * Whatever these functions build is in scratch memory, which the host frees once every record that
 * the current callback emitted has left the pipeline. A plugin must not use it in a later callback.
 * Scratch memory from configure() and open() lasts as long as the instance.
 *
 * What they build or read may point into their arguments, and then lasts no longer than those. Only
 * weir_copy() copies all the way down.
 *
 * api.h has the rules on threads, ownership and errors that hold where nothing else is said.
 */
#ifndef WEIR_RECORD_H
#define WEIR_RECORD_H

#include "api.h"

/* Uninitialised scratch memory, aligned to 8 bytes. */
static inline void *weir_scratch(weir_host *host, size_t size) {
    return host->api->scratch(host, size);
}

/* A deep copy in scratch memory, for emitting something that the plugin or its state owns. */
static inline weir_value weir_copy(weir_host *host, weir_value value) {
    return host->api->copy(host, value);
}

/* The shape with these names, which are copied. One made in configure() or open() is lasting. */
static inline const weir_shape *weir_shape_of(weir_host *host, const weir_text *names,
                                              size_t count) {
    return host->api->shape(host, names, count);
}

/* `shape` with one more name at its end. Quick when repeated. */
static inline const weir_shape *weir_shape_with(weir_host *host, const weir_shape *shape,
                                                weir_text name) {
    return host->api->shape_with(host, shape, name);
}

/* The slot of the field with exactly this name, or -1. */
static inline int32_t weir_shape_find(weir_host *host, const weir_shape *shape, weir_text name) {
    return host->api->shape_find(shape, name);
}

/* A record whose values the caller must fill. */
static inline weir_record *weir_record_new(weir_host *host, const weir_shape *shape) {
    weir_record *record =
        (weir_record *)weir_scratch(host, sizeof(weir_record) + shape->count * sizeof(weir_value));
    record->shape = shape;
    return record;
}

/* What happens if records were searched for a field and none had it. */
typedef enum weir_need {
    WEIR_NEEDED,   /* a run that ends fails, and an endless one warns */
    WEIR_EXPECTED, /* a warning */
    WEIR_OPTIONAL,
} weir_need;

/* In configure(): a handle, owned by the host, on the first of these names or paths that a record
 * has. */
static inline weir_field *weir_field_among(weir_host *host, const char *const *names, size_t count,
                                           weir_need need) {
    return host->api->field(host, names, count, need);
}

/* The same for one name. The names are copied, and a handle lasts as long as the instance. */
static inline weir_field *weir_field_named(weir_host *host, const char *name, weir_need need) {
    return host->api->field(host, &name, 1, need);
}

/* The field's value, or WEIR_ABSENT. It is borrowed from the record. The call updates the handle,
 * which is therefore for one instance only. */
static inline weir_value weir_get(weir_host *host, weir_field *field, const weir_record *record) {
    if (record->shape == field->shape)
        return record->values[field->slot];
    return host->api->get(field, record);
}

/* `record` with the field set in its place, or else added last; WEIR_ABSENT removes it. A path is
 * followed where its parent is a record, and is otherwise a plain name. */
static inline const weir_record *weir_set(weir_host *host, const weir_record *record,
                                          weir_field *field, weir_value value) {
    return host->api->set(host, record, field, value);
}

/* A WEIR_INT or WEIR_FLOAT for a number, or for text that is a JSON number; else WEIR_ABSENT. Any
 * thread may call it. */
static inline weir_value weir_number(weir_host *host, weir_value value) {
    return value.type == WEIR_INT || value.type == WEIR_FLOAT ? value : host->api->number(value);
}

/* Text and digits as they are, and any other value as JSON. Only the JSON is in scratch memory. */
static inline weir_text weir_to_text(weir_host *host, weir_value value) {
    if (value.type == WEIR_TEXT || value.type == WEIR_DIGITS)
        return weir_bytes(value);
    return host->api->text(host, value);
}

/* Whether the text may be emitted. Any thread may call it. */
static inline bool weir_is_utf8(weir_host *host, weir_text text) {
    return host->api->is_utf8(text);
}

/* How many bytes at the start of `text` make a JSON number; 0 if none do. */
static inline size_t weir_number_length(weir_host *host, weir_text text) {
    return host->api->number_length(text);
}

/* Evaluates an expression on a record; nil gives WEIR_NULL. False, with weir_error(), if it raised
 * an error. */
static inline bool weir_evaluate(weir_host *host, weir_expression *expression,
                                 const weir_record *record, weir_value *result) {
    return host->api->evaluate(host, expression, record, result);
}

/* Lua's truth: all but null and false. Any thread may call it. */
static inline bool weir_is_true(weir_value value) {
    return !weir_is_null(value) && (value.type != WEIR_BOOL || value.integer);
}

/* How to copy fields from one record to another: by name, less `ignore`, renamed by `map`. */
struct weir_mapping_rules {
    uint32_t size;
    const weir_model *into; /* the result has just this model's fields; may be NULL */
    weir_list ignore;       /* text: names or paths in the source */
    weir_list map;          /* text: each name is a target, each item its source's name or path */
    bool keep_target;       /* a field of the target is replaced only if `map` names it */
    bool unchecked;         /* say nothing of named fields that no record had */
};

/* Compiles rules, which are copied. NULL, with weir_error(), if they contradict the model. The host
 * frees the mapping with the instance, unless weir_mapping_free() does so earlier. */
static inline weir_mapping *weir_mapping_new(weir_host *host, const weir_mapping_rules *rules) {
    return host->api->mapping(host, rules);
}

/* Frees a mapping of this instance, which must not be NULL or used again. */
static inline void weir_mapping_free(weir_host *host, weir_mapping *mapping) {
    host->api->mapping_free(host, mapping);
}

/* The fields of `target`, which may be NULL, with those of `source` copied in. NULL, with
 * weir_error(), if a value does not convert to the model's type. */
static inline const weir_record *weir_map(weir_host *host, weir_mapping *mapping,
                                          const weir_record *target, const weir_record *source) {
    return host->api->map(host, mapping, target, source);
}

/* Reads one JSON value, and returns how many bytes it and the white space around it took; 0, with
 * weir_error(), if there is none. The value points into `text`, which must lie in a chunk or in
 * scratch memory, for the sake of WEIR_PADDING. */
static inline size_t weir_json_parse(weir_host *host, weir_text text, weir_value *value) {
    return host->api->json_parse(host, text, value);
}

/* Reads a time as a source does; `format` (strptime) and `zone` may be NULL. False, with
 * weir_error(), if it is none. */
static inline bool weir_time_parse(weir_host *host, weir_value value, const char *format,
                                   const char *zone, int64_t *time) {
    return host->api->time_parse(host, value, format, zone, time);
}

/* A time as weir writes them: 2024-05-01T08:00:00.000Z. */
static inline weir_value weir_time_text(weir_host *host, int64_t time) {
    return host->api->time_text(host, time);
}

/* Reads "250ms", "10s" and the like. False, with weir_error(), if it is no duration. */
static inline bool weir_duration_parse(weir_host *host, weir_text text, int64_t *duration) {
    return host->api->duration_parse(host, text, duration);
}

#endif
