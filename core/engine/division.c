#include "engine/division.h"

#include "record/value.h"

struct sieve {
    struct arena *arena;
    const uint32_t *listed;
    size_t count;
    bool keeps_listed; /* or else all the others */
};

static int64_t number(weir_value record, const char *name) {
    return value_member(record, name).integer;
}

static bool keeps(const struct sieve *sieve, int64_t partition) {
    for (size_t i = 0; i < sieve->count; i++)
        if (sieve->listed[i] == partition)
            return sieve->keeps_listed;
    return !sieve->keeps_listed;
}

/* Thins out the array `name`, of partitions or of records that have one in the member `naming`. */
static weir_value sift(const struct sieve *sieve, weir_value record, const char *name,
                       const char *naming) {
    weir_value all = value_member(record, name);
    weir_value *kept = ARENA_NEW(sieve->arena, weir_value, all.size);
    size_t count = 0;
    for (size_t i = 0; i < all.size; i++)
        if (keeps(sieve, naming ? number(all.items[i], naming) : all.items[i].integer))
            kept[count++] = all.items[i];
    return value_with(sieve->arena, record, name, weir_array(kept, count));
}

/* A batch may open other partitions than that of its rows. */
static weir_value sift_batches(const struct sieve *sieve, weir_value all) {
    weir_value *batches = ARENA_NEW(sieve->arena, weir_value, all.size);
    for (size_t i = 0; i < all.size; i++) {
        batches[i] = sift(sieve, all.items[i], "opened", NULL);
        if (!keeps(sieve, number(batches[i], "partition")))
            batches[i] = RECORD(sieve->arena, {"opened", value_member(batches[i], "opened")});
    }
    return weir_array(batches, all.size);
}

static weir_value sift_space(const struct sieve *sieve, weir_value space) {
    struct arena *arena = sieve->arena;
    weir_value reader = value_member(space, "reader"), feed = value_member(space, "feed");
    if (feed.type != WEIR_RECORD)
        return space;
    reader = value_with(arena, reader, "partitions",
                        sift(sieve, value_member(reader, "partitions"), "open", "number"));
    feed = value_with(arena, feed, "watermark",
                      sift(sieve, value_member(feed, "watermark"), "streams", "partition"));
    feed = value_with(arena, feed, "waiting", sift_batches(sieve, value_member(feed, "waiting")));
    return value_with(arena, value_with(arena, space, "reader", reader), "feed", feed);
}

weir_value division_cede(struct arena *arena, weir_value space, const struct context *context) {
    return context->ceded.count
               ? sift_space(&(struct sieve){arena, context->ceded.items, context->ceded.count},
                            space)
               : space;
}

weir_value division_keep_open(struct arena *arena, weir_value space) {
    weir_value open =
        value_member(value_member(value_member(space, "reader"), "partitions"), "open");
    uint32_t *numbers = ARENA_NEW(arena, uint32_t, open.size);
    for (size_t i = 0; i < open.size; i++)
        numbers[i] = (uint32_t)number(open.items[i], "number");
    return sift_space(&(struct sieve){arena, numbers, open.size, true}, space);
}

static weir_value both(struct arena *arena, weir_value a, weir_value b, const char *name) {
    weir_value first = value_member(a, name), second = value_member(b, name);
    size_t count = (size_t)first.size + second.size;
    weir_value *items = ARENA_NEW(arena, weir_value, count);
    for (size_t i = 0; i < count; i++)
        items[i] = i < first.size ? first.items[i] : second.items[i - first.size];
    return weir_array(items, count);
}

static weir_value greater(weir_value a, weir_value b, const char *name) {
    return weir_int(GREATER(number(a, name), number(b, name)));
}

static int compare_partitions(const void *a, const void *b) {
    return ORDER_OF(number(*(const weir_value *)a, "number"),
                    number(*(const weir_value *)b, "number"));
}

static weir_value join_readers(struct arena *arena, weir_value a, weir_value b) {
    weir_value first = value_member(a, "partitions"), second = value_member(b, "partitions");
    weir_value open = both(arena, first, second, "open");
    if (open.size)
        qsort((weir_value *)open.items, open.size, sizeof *open.items, compare_partitions);
    return RECORD(
        arena, {"done", weir_bool(number(a, "done") && number(b, "done"))},
        {"origin", value_member(a, "origin")},
        {"partitions", RECORD(arena, {"last", greater(first, second, "last")}, {"open", open})});
}

/* A shard that has stood aside has no say in the time. */
static weir_value join_watermarks(struct arena *arena, weir_value a, weir_value b) {
    bool is_behind = value_member(b, "streams").size &&
                     (!value_member(a, "streams").size || number(b, "time") < number(a, "time"));
    return RECORD(arena, {"time", value_member(is_behind ? b : a, "time")},
                  {"heard", greater(a, b, "heard")}, {"streams", both(arena, a, b, "streams")});
}

static weir_value join_feeds(struct arena *arena, weir_value a, weir_value b) {
    return RECORD(arena,
                  {"watermark", join_watermarks(arena, value_member(a, "watermark"),
                                                value_member(b, "watermark"))},
                  {"horizon", greater(a, b, "horizon")},
                  {"done", weir_bool(number(a, "done") && number(b, "done"))},
                  {"waiting", both(arena, a, b, "waiting")});
}

weir_value division_join(struct arena *arena, weir_value into, weir_value from) {
    weir_value reader =
        join_readers(arena, value_member(into, "reader"), value_member(from, "reader"));
    weir_value feed = join_feeds(arena, value_member(into, "feed"), value_member(from, "feed"));
    return value_with(arena, value_with(arena, into, "reader", reader), "feed", feed);
}
