/* One source's watermark, from the times of its records, partition by partition. */
#ifndef ENGINE_WATERMARK_H
#define ENGINE_WATERMARK_H

#include "base/units.h"
#include "engine/batch.h"

/* A time this far beyond the greatest so far counts only once the next record confirms it. */
#define GREATEST_STEP HOUR

struct stream {
    uint32_t partition; /* 0 for a source that has none */
    bool idle;
    int64_t greatest; /* WEIR_TIME_START before its first record */
    int64_t suspect;  /* a time that waits to be confirmed, or WEIR_TIME_START */
    int64_t heard;    /* on the quiet clock */
};

struct watermark {
    int64_t out_of_order, idle_after; /* 0 for never idle */
    bool trusts_first;                /* a live source cannot wait for a second record */
    bool is_aside;                    /* idle until it has a stream; not saved */
    VECTOR(struct stream) streams;
    struct stream *current;
    int64_t others; /* the least `greatest` among the other streams that count */
    int64_t heard;  /* from any stream, on the quiet clock */
    struct mark mark;
};

void watermark_init(struct watermark *watermark, int64_t out_of_order, int64_t idle_after,
                    bool trusts_first);
void watermark_free(struct watermark *watermark);

/* These change `mark`, and say whether they have. */
bool watermark_open(struct watermark *watermark, uint32_t partition, int64_t quiet);
bool watermark_stand_aside(struct watermark *watermark);
bool watermark_close(struct watermark *watermark, uint32_t partition);
bool watermark_pass_time(struct watermark *watermark, int64_t quiet);
/* Records of this partition follow. */
bool watermark_hear(struct watermark *watermark, uint32_t partition, int64_t quiet);
/* To be asked before a record goes on, while a stream's first record is not yet confirmed. */
bool watermark_confirm_first(struct watermark *watermark, int64_t time);
bool watermark_see_unusual(struct watermark *watermark, int64_t time);

/* When, on the quiet clock, something next falls idle. */
int64_t watermark_next_idle(const struct watermark *watermark);

static inline bool watermark_raise(struct watermark *watermark, int64_t greatest) {
    if (greatest == WEIR_TIME_START ||
        greatest - watermark->out_of_order - 1 <= watermark->mark.watermark)
        return false;
    watermark->mark.watermark = greatest - watermark->out_of_order - 1;
    return true;
}

/* After a record of the current partition. */
static inline bool watermark_see(struct watermark *watermark, int64_t time) {
    struct stream *stream = watermark->current;
    if (stream->suspect != WEIR_TIME_START || time - GREATEST_STEP > stream->greatest)
        return watermark_see_unusual(watermark, time);
    if (time <= stream->greatest)
        return false;
    stream->greatest = time;
    return watermark_raise(watermark, LESSER(time, watermark->others));
}

weir_value watermark_save(const struct watermark *watermark, struct arena *arena);
void watermark_restore(struct watermark *watermark, weir_value saved);

#endif
