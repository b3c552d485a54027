#include "positions.h"

static bool have_common_factor(size_t a, size_t b) {
    return b ? have_common_factor(b, a % b) : a != 1;
}

/* Each topic is dealt out in turn, from a shard of its own. That must not depend on how many
 * partitions the others have, which changes. */
bool partition_is_own(const weir_facts *facts, size_t topic_count, uint32_t topic, int32_t index) {
    size_t stride = (facts->shard_count + topic_count - 1) / topic_count;
    while (have_common_factor(stride, facts->shard_count))
        stride++;
    return (topic * stride + (size_t)index) % facts->shard_count == facts->shard;
}

weir_value positions_save(void *self, weir_host *host, void *data) {
    const struct positions *positions = data;
    if (!positions->begun)
        return weir_null();
    const weir_text names[] = {weir_str("topic"), weir_str("index"), weir_str("partition"),
                               weir_str("next")};
    const weir_shape *shape = weir_shape_of(host, names, sizeof names / sizeof *names);
    weir_value *items = weir_scratch(host, positions->count * sizeof *items);
    for (size_t i = 0; i < positions->count; i++) {
        const struct position *position = &positions->items[i];
        weir_record *record = weir_record_new(host, shape);
        record->values[0] = weir_int(position->topic);
        record->values[1] = weir_int(position->index);
        record->values[2] = weir_int(position->partition);
        record->values[3] = weir_int(position->next);
        items[i] = weir_nested(record);
    }
    return weir_array(items, positions->count);
}

struct position *positions_add(weir_host *host, struct positions *positions,
                               struct position added) {
    size_t size = positions->count * sizeof added;
    positions->items = weir_resize(host, positions->items, size, size + sizeof added);
    positions->items[positions->count] = added;
    return &positions->items[positions->count++];
}

weir_status positions_load(void *self, weir_host *host, void *data, weir_value saved) {
    struct positions *positions = data;
    positions->begun = saved.type == WEIR_ARRAY;
    for (size_t i = 0; positions->begun && i < saved.size; i++) {
        const weir_value *values = saved.items[i].record->values;
        positions_add(host, positions,
                      (struct position){(uint32_t)values[0].integer, (int32_t)values[1].integer,
                                        (uint32_t)values[2].integer, values[3].integer});
    }
    return WEIR_OK;
}

void positions_drop(void *self, weir_host *host, void *data) {
    struct positions *positions = data;
    weir_free(host, positions->items, positions->count * sizeof *positions->items);
}

void positions_keep_own(weir_host *host, struct positions *positions, size_t topic_count) {
    struct positions own = {.begun = positions->begun};
    for (size_t i = 0; i < positions->count; i++) {
        struct position position = positions->items[i];
        if (partition_is_own(weir_about(host), topic_count, position.topic, position.index))
            positions_add(host, &own, position);
        else
            weir_partition_cede(host, position.partition);
    }
    positions_drop(NULL, host, positions);
    *positions = own;
}

weir_status positions_merge(void *self, weir_host *host, void *into, void *from) {
    struct positions *whole = into;
    const struct positions *share = from;
    whole->begun |= share->begun;
    for (size_t i = 0; i < share->count; i++)
        positions_add(host, whole, share->items[i]);
    return WEIR_OK;
}

struct position *positions_find(const struct positions *positions, uint32_t topic, int32_t index) {
    for (size_t i = 0; i < positions->count; i++)
        if (positions->items[i].index == index && positions->items[i].topic == topic)
            return &positions->items[i];
    return NULL;
}
