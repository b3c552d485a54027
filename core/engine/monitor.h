/* What is kept for those who watch a pipeline: its log, checkpoints, and samples of its records. It
 * outlasts engines and plans. Any thread may use it, even under the engine's lock. */
#ifndef ENGINE_MONITOR_H
#define ENGINE_MONITOR_H

#include <pthread.h>
#include <stdatomic.h>

#include "base/log.h"
#include "record/ring.h"

/* Limits how many are taken in a second, and at once. Full when zeroed. */
struct ration {
    double left;
    int64_t filled; /* in nanoseconds */
};

/* One stage's share, or a tap on one of its ports. */
struct probe {
    char *name;
    bool is_tap;
    _Atomic int64_t tapped_until; /* in nanoseconds; 0 if it has never been opened */
    struct ring sample, rejected;
    struct ration sampling, rejecting;
};

struct monitor {
    struct log_book book;
    bool watched;            /* there is a page, so records are sampled all the time */
    atomic_int notes_wanted; /* see monitor_place() */

    pthread_mutex_t lock; /* for the rest, and for the probes' rings and rations */
    VECTOR(struct probe *) probes;
    struct ring log, checkpoints, places;
    struct ration tracking, noting;
};

void monitor_init(struct monitor *monitor, struct log_book book, bool watched);
void monitor_free(struct monitor *monitor);

/* The stage's own if `port` is NULL, and else that port's tap. It lasts as long as the monitor. */
struct probe *monitor_probe(struct monitor *monitor, const char *stage, const char *port);
/* Has a tap take nearly all records for a few seconds from now. It counts those that it misses. */
void monitor_tap(struct monitor *monitor, struct probe *probe);

/* Samples those of the rows that are on `port`, which may be ANY_PORT. `ports` has their names;
 * if it is NULL, they are shown as on the main port. */
void monitor_sample(struct monitor *monitor, struct probe *probe, const weir_row *rows,
                    size_t count, uint32_t port, const char *const *ports, int64_t now);
void monitor_reject(struct monitor *monitor, struct probe *probe, const weir_record *error);
void monitor_checkpoint(struct monitor *monitor, uint64_t number, int64_t nanoseconds,
                        uint64_t size);

struct place_seen {
    weir_text key;
    double lat, lon;
    int64_t time;
    bool fired;
};

/* How many of so many positions are wanted now. It also renews `notes_wanted`. */
size_t monitor_wants_places(struct monitor *monitor, size_t count, int64_t now);
/* One that has `fired` counts against `notes_wanted`, which its caller asks first. */
void monitor_place(struct monitor *monitor, const struct place_seen *place);

/* As ring_read() for one of its rings, with the number of the next. */
weir_value monitor_read(struct monitor *monitor, const struct ring *ring, struct arena *arena,
                        uint64_t first, size_t most, uint64_t *next);

/* A time as text, or null for the ends of time. */
weir_value time_value(struct arena *arena, int64_t time);
/* Any bytes as text, or null for NULL. */
weir_value text_value(struct arena *arena, const char *string);
weir_value log_value(struct arena *arena, const struct log_entry *entry);

#endif
