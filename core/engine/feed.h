/* One source as the sequencer sees it: batches that wait their turn, and a watermark. */
#ifndef ENGINE_FEED_H
#define ENGINE_FEED_H

#include "engine/reader.h"
#include "engine/watermark.h"

/* A source that `crosses` gives what another engine has sequenced. Among its rows are some on these
 * ports, whose time is the watermark or the horizon from there on. */
enum {
    RELAYED_MARK = 0xFFFF00,
    RELAYED_IDLE_MARK,
    RELAYED_HORIZON,
};

struct feed {
    struct reader *reader;
    struct account *account;
    bool live;    /* it merges by arrival */
    bool timed;   /* its records have times of their own */
    bool marking; /* they move the watermark */
    struct batch *first, *last;
    size_t length, used_up; /* of batches: waiting, and since the reader was last told */
    size_t next_row;
    bool entered; /* the first batch has begun to take effect */
    bool asleep;  /* nothing is on its way from the reader */
    bool done, draining, announced;
    struct watermark watermark;
    int64_t horizon;   /* the greatest time of its records */
    struct batch *out; /* its share of the wave being made */
};

/* The wave being made. */
struct swell {
    struct wave wave;
    uint32_t position;
    size_t room;   /* for rows */
    bool has_news; /* worth a checkpoint */
};

void feed_init(struct feed *feed, struct reader *reader);
void feed_free(struct feed *feed);
void feed_push(struct feed *feed, struct batch *batch);

/* Starts its share of a wave, with the marks that the passing of time brings. */
void feed_begin(struct feed *feed, const struct swell *swell);
/* Lets batches without rows take effect. The next row, or NULL at a barrier or the last batch. */
const weir_row *feed_peek(struct feed *feed, struct swell *swell);
/* Takes that row, and those after it in its batch with times up to `latest`. True if that has used
 * the batch up or filled the wave. */
bool feed_take(struct feed *feed, struct swell *swell, int64_t latest);

/* The batch that carries a barrier, if that has come. */
struct batch *feed_barrier(const struct feed *feed);
/* Notes the watermark and the rows that still wait before the barrier, and removes that. */
void feed_save(struct feed *feed, struct barrier *barrier);
void feed_restore(struct feed *feed, weir_value notes);

#endif
