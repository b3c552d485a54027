#include "engine/watermark.h"

#include "io/clock.h"
#include "record/value.h"

void watermark_init(struct watermark *watermark, int64_t out_of_order, int64_t idle_after,
                    bool trusts_first) {
    *watermark = (struct watermark){out_of_order, idle_after, trusts_first,
                                    .mark.watermark = WEIR_TIME_START};
}

void watermark_free(struct watermark *watermark) {
    free(watermark->streams.items);
}

static struct stream *find_stream(const struct watermark *watermark, uint32_t partition) {
    for (size_t i = 0; i < watermark->streams.count; i++)
        if (watermark->streams.items[i].partition == partition)
            return &watermark->streams.items[i];
    return NULL;
}

bool watermark_open(struct watermark *watermark, uint32_t partition, int64_t quiet) {
    VECTOR_PUSH(watermark->streams) =
        (struct stream){partition, false, WEIR_TIME_START, WEIR_TIME_START, quiet};
    watermark->current = NULL;
    if (!watermark->is_aside)
        return false;
    watermark->is_aside = watermark->mark.idle = false;
    watermark->heard = quiet;
    return true;
}

bool watermark_stand_aside(struct watermark *watermark) {
    if (watermark->streams.count || watermark->is_aside)
        return false;
    watermark->is_aside = watermark->mark.idle = true;
    return true;
}

/* The least among the streams that are not idle, or WEIR_TIME_END if there are none. */
static int64_t least_except(const struct watermark *watermark, const struct stream *except) {
    int64_t least = WEIR_TIME_END;
    for (size_t i = 0; i < watermark->streams.count && least != WEIR_TIME_START; i++)
        if (&watermark->streams.items[i] != except && !watermark->streams.items[i].idle)
            least = LESSER(least, watermark->streams.items[i].greatest);
    return least;
}

/* With no stream to hold it back, the watermark goes as far as any has come. */
static bool recompute(struct watermark *watermark, int64_t furthest) {
    int64_t least = least_except(watermark, NULL);
    for (size_t i = 0; least == WEIR_TIME_END && i < watermark->streams.count; i++)
        furthest = GREATER(furthest, watermark->streams.items[i].greatest);
    return watermark_raise(watermark, least == WEIR_TIME_END ? furthest : least);
}

bool watermark_close(struct watermark *watermark, uint32_t partition) {
    struct stream *stream = find_stream(watermark, partition);
    if (!stream)
        return false;
    int64_t greatest = stream->greatest;
    const struct stream *end = watermark->streams.items + --watermark->streams.count;
    memmove(stream, stream + 1, (size_t)(end - stream) * sizeof *stream);
    watermark->current = NULL;
    return recompute(watermark, greatest);
}

bool watermark_pass_time(struct watermark *watermark, int64_t quiet) {
    if (!watermark->idle_after || watermark->is_aside)
        return false;
    bool any_fell = false, was_idle = watermark->mark.idle;
    for (size_t i = 0; i < watermark->streams.count; i++) {
        struct stream *stream = &watermark->streams.items[i];
        if (!stream->idle && quiet - stream->heard >= watermark->idle_after)
            any_fell = stream->idle = true;
    }
    watermark->mark.idle = quiet - watermark->heard >= watermark->idle_after;
    return (any_fell && recompute(watermark, WEIR_TIME_START)) || watermark->mark.idle != was_idle;
}

int64_t watermark_next_idle(const struct watermark *watermark) {
    if (!watermark->idle_after)
        return NEVER;
    int64_t heard = watermark->mark.idle ? NEVER : watermark->heard;
    for (size_t i = 0; i < watermark->streams.count; i++)
        if (!watermark->streams.items[i].idle)
            heard = LESSER(heard, watermark->streams.items[i].heard);
    return time_plus(heard, watermark->idle_after);
}

bool watermark_hear(struct watermark *watermark, uint32_t partition, int64_t quiet) {
    bool was_idle = watermark->mark.idle;
    struct stream *stream = find_stream(watermark, partition);
    if (!stream) {
        watermark_open(watermark, partition, quiet);
        stream = &watermark->streams.items[watermark->streams.count - 1];
    }
    watermark->current = stream;
    stream->idle = false;
    stream->heard = watermark->heard = quiet;
    watermark->others = least_except(watermark, stream);
    watermark->mark.idle = false;
    return was_idle;
}

static bool believe(struct watermark *watermark, int64_t time) {
    struct stream *stream = watermark->current;
    stream->greatest = GREATER(stream->greatest, time);
    return watermark_raise(watermark, LESSER(stream->greatest, watermark->others));
}

bool watermark_confirm_first(struct watermark *watermark, int64_t time) {
    int64_t first = watermark->current->suspect;
    watermark->current->suspect = WEIR_TIME_START;
    return first != WEIR_TIME_START && time >= first - GREATEST_STEP && believe(watermark, first);
}

bool watermark_see_unusual(struct watermark *watermark, int64_t time) {
    struct stream *stream = watermark->current;
    int64_t suspect = stream->suspect;
    stream->suspect = WEIR_TIME_START;
    if (time - GREATEST_STEP <= stream->greatest ||
        (stream->greatest == WEIR_TIME_START && watermark->trusts_first))
        return believe(watermark, time);
    if (suspect == WEIR_TIME_START) {
        stream->suspect = time;
        return false;
    }
    /* Two jumps in a row confirm the shorter, and the longer too if it is near. */
    int64_t lower = LESSER(time, suspect), higher = GREATER(time, suspect);
    if (higher - GREATEST_STEP <= lower)
        return believe(watermark, higher);
    if (higher == time)
        stream->suspect = time;
    return believe(watermark, lower);
}

weir_value watermark_save(const struct watermark *watermark, struct arena *arena) {
    weir_value *items = ARENA_NEW(arena, weir_value, watermark->streams.count);
    for (size_t i = 0; i < watermark->streams.count; i++) {
        const struct stream *stream = &watermark->streams.items[i];
        items[i] =
            RECORD(arena, {"partition", weir_int(stream->partition)},
                   {"greatest", weir_int(stream->greatest)}, {"suspect", weir_int(stream->suspect)},
                   {"heard", weir_int(stream->heard)});
    }
    return RECORD(arena, {"time", weir_int(watermark->mark.watermark)},
                  {"heard", weir_int(watermark->heard)},
                  {"streams", weir_array(items, watermark->streams.count)});
}

void watermark_restore(struct watermark *watermark, weir_value saved) {
    watermark->mark.watermark = value_member(saved, "time").integer;
    watermark->heard = value_member(saved, "heard").integer;
    weir_value streams = value_member(saved, "streams");
    for (const weir_value *item = streams.items; item < streams.items + streams.size; item++)
        VECTOR_PUSH(watermark->streams) = (struct stream){
            (uint32_t)value_member(*item, "partition").integer, false,
            value_member(*item, "greatest").integer, value_member(*item, "suspect").integer,
            value_member(*item, "heard").integer};
}
