/* A stage's place in the pipeline: its ports, what it emits, and how it reports trouble.
 *
 * api.h has the rules on threads, ownership and errors that hold where nothing else is said.
 *
 * Of several failures in one instance, the first is the one reported.
 */
#ifndef WEIR_STAGE_H
#define WEIR_STAGE_H

#include "api.h"

struct weir_facts {
    uint32_t size;
    uint32_t kind;      /* weir_kind of the stage, which tells a format whether it reads */
    const char *stage;  /* its name */
    const char *use;    /* this plugin, as the pipeline names it */
    const void *data;   /* the descriptor's */
    const char *folder; /* from open() on: a path that the stage may create, kept with the state */
    weir_list key;      /* the fields of `key` */
    uint32_t input_count;   /* of `from` */
    int64_t out_of_order;   /* the greatest among the sources that feed the stage */
    uint32_t format_traits; /* from open() on: those of a formatted stage's format */
    bool endless;       /* the run has an endless source; while a source is configured, it is one */
    bool timed;         /* the stage can have its records in event-time order, if it asks */
    bool resumed;       /* from open() on: the stage's state came from a checkpoint */
    const char *format; /* of a formatted stage, as the pipeline names it; NULL if it names none */
    const char *time_field; /* from which a source gave its records their times, or NULL */
    bool time_matters; /* from open() on: those are their own, and a later stage may go by them */
    bool can_resume;   /* from open() on: if this run stops, the next takes up its state */
    /* From open() on: which of the stage's shards in a cluster this is. Elsewhere, 0 of 1. */
    uint32_t shard, shard_count;
    /* From open() on: another machine may take the stage over, with its folder only as a checkpoint
     * has copied it, between prepare() and commit(). */
    bool may_move;
};

/* Facts about the stage. They last as long as the instance, and any thread may ask. */
static inline const weir_facts *weir_about(weir_host *host) {
    return host->api->about(host);
}

/* Whether the pipeline sets this option, rather than leaving it to its default. */
static inline bool weir_given(weir_host *host, const char *option) {
    return host->api->given(host, option);
}

#define WEIR_MAIN_PORT 0

/* In configure(), declares a port and returns its number. Later, returns the number of a port that
 * was declared or that the pipeline reads, or -1. */
static inline int32_t weir_port(weir_host *host, const char *name) {
    return host->api->port(host, name);
}

/* Sends a record on. It must be made of this call's input, scratch memory and constants; see
 * weir_copy(). `cause` is the row that gave rise to it, or a copy with another time or origin, and
 * rows must be emitted in the order of their causes. A source or a timer passes NULL. The host
 * keeps the record, which must not change from then on. It fails the run if the port does not
 * exist, or in configure(), open(), commit() or close(). */
static inline void weir_emit_to(weir_host *host, uint32_t port, const weir_row *cause,
                                const weir_record *record) {
    host->api->emit(host, port, cause, record);
}

/* The same, to WEIR_MAIN_PORT. */
static inline void weir_emit(weir_host *host, const weir_row *cause, const weir_record *record) {
    host->api->emit(host, WEIR_MAIN_PORT, cause, record);
}

/* Sends a copy of a row to `errors` with a reason; the run goes on. `row` is NULL for an error that
 * belongs to no record, as in a timer. Where nothing can be emitted, it fails the run with that
 * reason. */
WEIR_PRINTF(3)
static inline void weir_reject(weir_host *host, const weir_row *row, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    host->api->reject(host, row, (weir_text){NULL, 0}, format, arguments);
    va_end(arguments);
}

/* The same for input that could not be read. `raw` is copied, and may be any bytes. */
WEIR_PRINTF(4)
static inline void weir_reject_raw(weir_host *host, uint64_t origin, weir_text raw,
                                   const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    host->api->reject(host, &(weir_row){.origin = origin}, raw, format, arguments);
    va_end(arguments);
}

/* Fails the run when the callback returns, whatever it returns. Gives WEIR_FATAL. */
WEIR_PRINTF(2) static inline weir_status weir_fail(weir_host *host, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    weir_status status = host->api->fail(host, WEIR_FATAL, NULL, format, arguments);
    va_end(arguments);
    return status;
}

/* The same for a fault that may pass: the pipeline restarts from its last checkpoint. */
WEIR_PRINTF(2) static inline weir_status weir_retry(weir_host *host, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    weir_status status = host->api->fail(host, WEIR_RETRY, NULL, format, arguments);
    va_end(arguments);
    return status;
}

/* Fails the run at once. Any thread may call it, from open() to close(). */
WEIR_PRINTF(2) static inline void weir_halt(weir_host *host, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    host->api->halt(host, format, arguments);
    va_end(arguments);
}

/* Whether the run has been told to stop or has failed, so that a callback should give up waiting.
 * Any thread may call it, from open() to close(). It is true in a close() that follows no run, as
 * in `weir check`. */
static inline bool weir_stopping(weir_host *host) {
    return host->api->stopping(host);
}

/* In configure(): a mistake at the line of `option`, or of "option.member" in a group. Gives
 * WEIR_FATAL. */
WEIR_PRINTF(3)
static inline weir_status weir_mistake(weir_host *host, const char *option, const char *format,
                                       ...) {
    va_list arguments;
    va_start(arguments, format);
    weir_status status = host->api->fail(host, WEIR_FATAL, option, format, arguments);
    va_end(arguments);
    return status;
}

typedef enum weir_level {
    WEIR_INFO,
    WEIR_WARNING,
} weir_level;

/* Writes a line to standard error under the stage's name. Any thread may call it. */
WEIR_PRINTF(3)
static inline void weir_log(weir_host *host, weir_level level, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    host->api->log(host, level, format, arguments);
    va_end(arguments);
}

/* Trigger: it fires for the current key at this place, which the page may show. */
static inline void weir_note_place(weir_host *host, double latitude, double longitude,
                                   int64_t time) {
    host->api->note_place(host, latitude, longitude, time);
}

/* Source, sink: so many records wait outside the pipeline, to be read or delivered. Any thread may
 * call it, from open() to close(). */
static inline void weir_note_backlog(weir_host *host, uint64_t count) {
    host->api->note_backlog(host, count);
}

/* Why the last host function that can refuse did so. Valid until the next one is called. */
static inline const char *weir_error(weir_host *host) {
    return host->api->error(host);
}

/* Whichever of `names` is most like `name`, for "did you mean"; NULL if there are none. The result
 * is a copy in scratch memory. */
static inline const char *weir_nearest(weir_host *host, const char *name, const char *const *names,
                                       size_t count) {
    return host->api->nearest(host, name, names, count);
}

#endif
