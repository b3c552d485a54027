/* What a plugin gives the host: a constant descriptor, behind one exported function.
 *
 * Threads: the host may make several instances of a stage and call each from any thread, but calls
 * into one instance never overlap, so a plugin needs no locks.
 *
 * Ownership: arguments are borrowed until the call returns; weir_keep() makes a copy that lasts.
 *
 * Errors: a callback fails through weir_fail() or weir_retry(), and returns what they give if it
 * returns a status. It never exits, and never lets an exception or a longjmp() leave it.
 *
 * Growth: structs that begin with `size` grow only at their end, and a member beyond the size that
 * the other side was built with reads as zero.
 */
#ifndef WEIR_PLUGIN_H
#define WEIR_PLUGIN_H

#include "option.h"

/* A plugin runs on a host of the same major version and at least its own minor version. */
#define WEIR_ABI_MAJOR 1
#define WEIR_ABI_MINOR 0

/* This many bytes can be read past the end of a chunk, and of scratch memory. */
#define WEIR_PADDING 64

typedef enum weir_kind {
    WEIR_SOURCE,    /* needs read */
    WEIR_TRANSFORM, /* needs process */
    WEIR_TRIGGER,   /* needs on_record or patience */
    WEIR_SINK,      /* needs process, or write with WEIR_FORMATTED */
    WEIR_FORMAT,    /* needs frame and decode to read, encode to write */
    WEIR_REDUCER,   /* needs add, and result or fire */
} weir_kind;

typedef enum weir_status {
    WEIR_OK,
    WEIR_WAIT,  /* a source has given all that there is for now, and has asked to be woken */
    WEIR_DONE,  /* a source has ended */
    WEIR_RETRY, /* from weir_retry(): the pipeline restarts from its last checkpoint */
    WEIR_FATAL, /* from weir_fail(): the run fails */
} weir_status;

typedef enum weir_trait {
    /* Transform: keeps nothing between calls, so batches go to any of several instances. */
    WEIR_PARALLEL = 1 << 0,
    /* Transform: takes `key`, `order` and `ttl`. Must be in the descriptor. */
    WEIR_KEYED = 1 << 1,
    /* Transform, trigger, reducer: wants each key's records in event-time order. */
    WEIR_ORDERED = 1 << 2,
    /* Transform: emits results, which later stages do not hold for ordering again. */
    WEIR_SUMMARIZES = 1 << 3,
    /* Transform, trigger, reducer: reads records only through weir_get(), so the host may give it
     * just those fields. Emitted or rejected in the turn in which it arrives, a record is whole. */
    WEIR_READS_FIELDS = 1 << 4,
    /* Transform: a held record passes before a timer 1 ms ahead of it, so that touching sessions
     * merge. */
    WEIR_TIMERS_YIELD = 1 << 5,
    /* Transform: has whichever ports the pipeline reads. */
    WEIR_OPEN_PORTS = 1 << 6,
    /* Source, sink: deals in bytes, and takes `format`. So does a transform, for weir_encode() and
     * weir_decode(). Must be in the descriptor. */
    WEIR_FORMATTED = 1 << 7,
    /* Source: never ends. The host sets this for `follow = true`. */
    WEIR_ENDLESS = 1 << 8,
    /* Source: given its saved state, reads on from exactly there. */
    WEIR_REPLAYS = 1 << 9,
    /* Sink: shows a record only on commit(). */
    WEIR_TRANSACTIONAL = 1 << 10,
    /* Sink: running a finished pipeline again does no harm, as with a file that is replaced. */
    WEIR_REPEATABLE = 1 << 11,
    /* Format: a later record may add to the header; see revise(). */
    WEIR_HEADER_GROWS = 1 << 12,
    /* Transform, sink: may defer, as call.h tells. It has one instance, and gets one row a call. */
    WEIR_WAITS = 1 << 13,
    /* Transform, sink: process() may block, so it gets threads of its own: `concurrency` of them
     * with WEIR_PARALLEL, and otherwise one. */
    WEIR_BLOCKS = 1 << 14,
    /* Transform: has one instance whatever its key, as weir_hold() needs. */
    WEIR_SINGLE = 1 << 15,
    /* Transform: at the end of the input, each key that still has state gets a timer for
     * WEIR_TIME_END - 1. Setting one beforehand would keep the key for ever. */
    WEIR_ENDS_KEYS = 1 << 16,
    /* Format: each row ends in a line break, which a message can do without. */
    WEIR_ENDS_LINES = 1 << 17,
    /* Sink: cannot revise what it has written, so its format is told that the run is endless. */
    WEIR_APPENDS = 1 << 18,
    /* Source: nothing can give again what it has committed, so as a table it is checkpointed with
     * its rows. Other tables are read anew by each run, and never commit. */
    WEIR_FORGETS = 1 << 19,
    /* A cluster may run it as several shards. Source: each reads only its own share of the input;
     * see `shard` in weir_facts. Transform that waits: it keeps nothing between rows. */
    WEIR_DIVISIBLE = 1 << 20,
} weir_trait;

/* What configure() may change, now that it knows the options. Text must outlast the instance. */
typedef struct weir_setup {
    uint32_t size;
    uint32_t traits;       /* starts as the descriptor's */
    const char *format;    /* the format to use if the pipeline names none */
    const char *extension; /* a hint from a source or sink to its format, such as "tsv" */
    const char *caveat;    /* for `weir check`: why delivery is not exactly once, if it is not */
    const char *wall_time; /* for `weir check`: why results can depend on wall time */
    bool loses;            /* with a caveat: records can be lost, and not only repeated */
    uint32_t concurrency;  /* with WEIR_BLOCKS: in place of the option of that name */
    uint32_t first_batch; /* with WEIR_BLOCKS: the rows in a call, until weir_pace() knows better */
    /* Source that reads a snapshot of a database at `path`: what follows that name in the name of
     * its write-ahead log, which `refresh = "change"` then watches too. */
    const char *log_suffix;
} weir_setup;

/* Memory that the host keeps for a plugin, zeroed at first. Without save and load it must hold no
 * pointers, and is checkpointed as bytes. */
typedef struct weir_state_type {
    size_t size;
    /* Describes the state as a value, which may point into it or into scratch memory. Text in it
     * may be any bytes. Call weir_fail() if that cannot be done. */
    weir_value (*save)(void *self, weir_host *host, void *state);
    /* Rebuilds zeroed state from what save() gave in an earlier run. Runs before open(). */
    weir_status (*load)(void *self, weir_host *host, void *state, weir_value saved);
    /* Releases what the state points to. */
    void (*drop)(void *self, weir_host *host, void *state);
} weir_state_type;

typedef enum weir_clock {
    WEIR_EVENT_CLOCK, /* the watermark */
    WEIR_WALL_CLOCK,
    WEIR_QUIET_CLOCK, /* wall time, less time spent under back-pressure or stopped */
} weir_clock;

typedef struct weir_timer {
    int64_t time;
    uint32_t clock; /* weir_clock */
    uint32_t tag;
    const weir_child *child; /* the trigger that set it, or NULL */
    /* The input has ended and this timer lies beyond its last record. Every timer still fires, so a
     * plugin that sets one timer from another must stop. */
    bool past_end;
} weir_timer;

/* A trigger's answer. */
typedef enum weir_verdict {
    WEIR_PASS,
    WEIR_FIRE,    /* fire, with this record */
    WEIR_CUT,     /* fire before this record, and before those just answered with WEIR_DOUBT */
    WEIR_DOUBT,   /* a later record will tell whether to cut before this one */
    WEIR_REFUSED, /* the trigger has rejected the record, or failed */
} weir_verdict;

/* What a format knows about one stream of bytes. Zero at its start; the host checkpoints it. */
typedef struct weir_layout {
    int64_t mode;              /* the format's own */
    const weir_record *header; /* the format's own; the host copies it when it changes */
} weir_layout;

/* Bytes in which frame() finds whole records. They begin where the last cut ended. */
typedef struct weir_cut {
    uint32_t size;
    bool last; /* no more bytes will come: `skip` and `length` must cover them all */
    /* The bytes begin inside a record that was too long, which the host has rejected: skip to where
     * the next one starts and clear this, or skip all and leave it set. */
    bool lost;
    bool waiting; /* the source has no more for now: do not hold out for a better view */
    weir_text bytes;
    weir_layout layout; /* in and out */
    size_t skip;        /* out: leading bytes that hold no record, such as a header */
    size_t length;      /* out: the bytes after those that hold whole records */
    size_t max_record;
} weir_cut;

/* Whole records for decode(). Emitted values may point into the bytes. */
typedef struct weir_chunk {
    uint32_t size;
    weir_text bytes;
    weir_layout layout;
    uint64_t origin;   /* of the first line */
    size_t max_record; /* a longer record is to be rejected */
} weir_chunk;

/* Rows with their bytes. Row i's run from ends[i - 1], or 0, to ends[i]. */
typedef struct weir_encoded {
    uint32_t size;
    const weir_row *rows;
    size_t count;
    const char *data;
    const size_t *ends;
} weir_encoded;

/* A window that fires, as a reducer's fire() sees it. */
typedef struct weir_firing {
    uint32_t size;
    int64_t start, end; /* its bounds; with none, from its first row to just after its last */
    weir_row cause;     /* of its results, with no record */
    /* Emits a result: the window's key and bounds, then `fields`, which are in scratch memory. */
    void (*give)(const struct weir_firing *firing, uint32_t port, const weir_record *fields);
} weir_firing;

struct weir_plugin {
    uint32_t size;          /* WEIR_DESCRIPTOR sets this */
    uint32_t option_stride; /* and this */
    uint32_t kind;          /* weir_kind */
    uint32_t traits;        /* weir_trait */
    const char *name;
    const char *summary;
    const weir_option *options;
    size_t self_size; /* of an instance, which the host zeroes and fills with the options */
    const void *data; /* the plugin's own; see weir_about() */

    /* Checks the options and declares ports and fields. `weir check` runs it, so it must touch no
     * data, and it must decide the same in every instance. */
    weir_status (*configure)(void *self, weir_host *host, weir_setup *setup);
    /* Runs before the first record, with state restored. May block. */
    weir_status (*open)(void *self, weir_host *host);
    /* Runs once if configure() ran, whatever failed since, and even if open() did not run. State
     * has been dropped by then. */
    void (*close)(void *self, weir_host *host);

    weir_state_type state;        /* per key, or per stage; see weir_state() */
    weir_state_type window_state; /* trigger, reducer: per result; the window keeps it */

    /* Source: emits a few thousand records at most, or fills one buffer, and must not block. A
     * checkpoint may fall between any two calls. */
    weir_status (*read)(void *self, weir_host *host);

    /* Transform, sink: takes rows in order. In a keyed stage they share the current key. */
    weir_status (*process)(void *self, weir_host *host, const weir_row *rows, size_t count);
    /* Ordered transform: sees each row as it arrives, before it is held. False means that the
     * plugin has dealt with it, and process() will not see it. */
    bool (*admit)(void *self, weir_host *host, const weir_row *row);
    /* Transform: a timer of its own, or of one of its triggers, is due. */
    weir_status (*on_timer)(void *self, weir_host *host, const weir_timer *timer);

    /* Trigger. With a window_state it is asked once for each of the record's windows, that state is
     * zeroed at each firing, and the records after a cut are shown again as the first of the next
     * result. With none it is asked once, `state` is NULL, and its answer holds for them all. */
    weir_verdict (*on_record)(void *self, weir_host *host, void *state, const weir_row *row);
    /* Trigger: WEIR_FIRE fires every open window of the current key. */
    weir_verdict (*on_alarm)(void *self, weir_host *host, const weir_timer *timer);
    /* Trigger: how long a window may receive nothing, on the quiet clock, before it fires. `usual`
     * is its size or gap plus out_of_order, or 0 if it has neither. With such a trigger no record
     * is late. Called while the window is configured; 0 or less, after weir_fail(), refuses. */
    int64_t (*patience)(void *self, weir_host *host, int64_t usual);
    /* Trigger: the value of place() for a result. */
    weir_value (*place)(void *self, weir_host *host, const void *state);

    /* Reducer: counts a row in. False if it has rejected the row instead. */
    bool (*add)(void *self, weir_host *host, void *state, const weir_row *row);
    /* Reducer, trigger: adds `from`, which comes later in time and stays as it is, to `into`.
     * Source with WEIR_DIVISIBLE: the same for a shard's state, to make one machine's. */
    weir_status (*merge)(void *self, weir_host *host, void *into, void *from);
    /* Reducer: the result's fields, in scratch memory, or NULL for no result. */
    const weir_record *(*result)(void *self, weir_host *host, void *state);

    /* Formatted sink: takes rows in order, and may reject single ones. May block. */
    weir_status (*write)(void *self, weir_host *host, const weir_encoded *encoded);
    /* Sink: makes all that it was given durable but not yet visible, and says in `token` (null at
     * first; it may point into scratch memory) what commit() needs. `last` means that the input has
     * ended. May block, but see weir_sync(). Source: says in `token` how far it has read. */
    weir_status (*prepare)(void *self, weir_host *host, bool last, weir_value *token);
    /* Sink: makes what was prepared visible. More rows may have come since, but no other prepare().
     * After a crash it runs again, right after open(), so it must be idempotent. May block.
     * Source: the same, to acknowledge what it had read. */
    weir_status (*commit)(void *self, weir_host *host, weir_value token);
    /* Sink: discards what an earlier run wrote after its last checkpoint. Runs at every start,
     * after open() and that repeated commit(). May block. */
    weir_status (*abort)(void *self, weir_host *host);

    /* Format: finds where whole records end. Sees each stream in order, and should be quick. Bytes
     * that it does not take are offered again with more behind them. */
    weir_status (*frame)(void *self, weir_host *host, weir_cut *cut);
    /* Format: emits a chunk's records, and rejects what it cannot read. Chunks go to any instance.
     */
    weir_status (*decode)(void *self, weir_host *host, const weir_chunk *chunk);
    /* Format: sees all rows in order before they are encoded, and updates the layout. */
    weir_status (*survey)(void *self, weir_host *host, weir_layout *layout, const weir_row *rows,
                          size_t count);
    /* Format: for each row, writes bytes and calls weir_end_row(), or rejects it, which takes
     * those bytes back. Rows go to any instance. */
    weir_status (*encode)(void *self, weir_host *host, const weir_layout *layout,
                          const weir_row *rows, size_t count);
    /* Format: writes the bytes that begin a file. */
    void (*begin)(void *self, weir_host *host, const weir_layout *layout);
    /* Format: writes rows that were encoded under earlier layouts as this one would have them, and
     * returns how many of the bytes it took. They begin at a row, and may end inside one. */
    size_t (*revise)(void *self, weir_host *host, const weir_layout *layout, weir_text bytes);

    /* Transform, sink: a deferred call has been completed. `row` is NULL for a timer's. */
    weir_status (*resume)(void *self, weir_host *host, const weir_row *row, void *data);

    /* Sink that goes on delivering after commit(): the run is about to end or stop, so it waits
     * until all has arrived. Once weir_stopping() it may give WEIR_WAIT, and leave the rest to the
     * next run. If the sink has called weir_wake(), another checkpoint follows. */
    weir_status (*flush)(void *self, weir_host *host);

    /* Reducer, in place of result(): gives any number of results. The window takes on the reducer's
     * WEIR_OPEN_PORTS and WEIR_BLOCKS. */
    weir_status (*fire)(void *self, weir_host *host, void *state, const weir_firing *firing);

    /* Transform: tells a person who watches the pipeline about one key's state, as a value in
     * scratch memory. No key is current, and it must change nothing. */
    weir_value (*describe)(void *self, weir_host *host, const void *state);

    /* Source that acknowledges input before read() gives it: takes the place of read() once the run
     * drains. It takes no more input and gives what it has, with WEIR_WAIT once that is all. */
    weir_status (*drain)(void *self, weir_host *host);
};

#define WEIR_DESCRIPTOR .size = sizeof(weir_plugin), .option_stride = sizeof(weir_option)

typedef struct weir_module {
    uint32_t abi_major;
    uint32_t abi_minor;                /* the oldest that the plugins need */
    const weir_plugin *const *plugins; /* ends with NULL */
} weir_module;

#ifdef __cplusplus
#define WEIR_VISIBLE extern "C" __attribute__((visibility("default")))
#else
#define WEIR_VISIBLE __attribute__((visibility("default")))
#endif

/* The one symbol that a plugin exports. It is told the host's version and has no side effects.
 * Any thread may call it, and what it returns must last while the library is loaded. */
WEIR_VISIBLE const weir_module *weir_entry(uint32_t abi_major, uint32_t abi_minor);

/* Defines weir_entry() for the descriptors at these addresses, at most one of each kind. */
#define WEIR_EXPORT(...)                                                                           \
    const weir_module *weir_entry(uint32_t abi_major, uint32_t abi_minor) {                        \
        static const weir_plugin *const plugins[] = {__VA_ARGS__, NULL};                           \
        static const weir_module module = {WEIR_ABI_MAJOR, WEIR_ABI_MINOR, plugins};               \
        (void)abi_major, (void)abi_minor;                                                          \
        return &module;                                                                            \
    }

#endif
