#include "cluster/fusion.h"

#include "cluster/reunion.h"
#include "cluster/slice.h"
#include "engine/division.h"
#include "engine/recovery.h"
#include "engine/transform.h"

void fusion_free(struct fusion *fusion) {
    free(fusion->labels.items);
    cargo_free(&fusion->cargo);
}

static int64_t number(weir_value record, const char *name) {
    return value_member(record, name).integer;
}

static weir_value plus(struct arena *arena, weir_value record, const char *name, int64_t more) {
    return value_with(arena, record, name, weir_int(number(record, name) + more));
}

static bool lists(weir_value array, weir_value item, const char *naming) {
    weir_text name = weir_bytes(naming ? value_member(item, naming) : item);
    for (const weir_value *at = array.items; array.size && at < array.items + array.size; at++)
        if (weir_text_equal(name, weir_bytes(naming ? value_member(*at, naming) : *at)))
            return true;
    return false;
}

/* Adds to an array of `into` the items of that of `from` which it lacks. They are names, or records
 * with one in the member `naming`. */
static weir_value unite(struct arena *arena, weir_value into, weir_value from, const char *name,
                        const char *naming) {
    weir_value first = value_member(into, name), second = value_member(from, name);
    weir_value *items = ARENA_NEW(arena, weir_value, (size_t)first.size + second.size);
    size_t count = 0;
    for (size_t i = 0; i < first.size; i++)
        items[count++] = first.items[i];
    for (size_t i = 0; i < second.size; i++)
        if (!lists(first, second.items[i], naming))
            items[count++] = second.items[i];
    return value_with(arena, into, name, weir_array(items, count));
}

static weir_value join_accounts(struct arena *arena, weir_value into, weir_value from) {
    static const char *const counts[] = {"in", "out", "errors", "unread"};
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        into = plus(arena, into, counts[i], number(from, counts[i]));
    weir_value error = value_member(from, "first_error");
    if (error.size && !value_member(into, "first_error").size)
        into = value_with(arena, into, "first_error", error);
    return unite(arena, unite(arena, into, from, "fields", NULL), from, "missed", "name");
}

/* The oldest call holds the watermark back, so they stay in the order of theirs. */
static weir_value join_calls(struct arena *arena, weir_value first, weir_value second) {
    size_t count = (size_t)first.size + second.size;
    weir_value *calls = ARENA_NEW(arena, weir_value, count);
    for (size_t i = 0, j = 0; i + j < count;) {
        bool is_first =
            j == second.size || (i < first.size && number(first.items[i], "watermark") <=
                                                       number(second.items[j], "watermark"));
        weir_value *call = &calls[i + j];
        *call = is_first ? first.items[i++] : second.items[j++];
    }
    return weir_array(calls, count);
}

static weir_value join_lanes(struct arena *arena, weir_value a, weir_value b) {
    return RECORD(arena,
                  {"watermark", weir_int(LESSER(number(a, "watermark"), number(b, "watermark")))},
                  {"events", weir_int(GREATER(number(a, "events"), number(b, "events")))},
                  {"calls", join_calls(arena, value_member(a, "calls"), value_member(b, "calls"))});
}

static weir_value join_spaces(struct arena *arena, weir_value into, weir_value from) {
    /* After an edit, a shard with no state takes the new definition and the others refuse it. */
    if (space_has_state(from))
        into = value_with(arena, into, "definition", value_member(from, "definition"));
    weir_value lane = value_member(from, "lane");
    if (lane.type == WEIR_RECORD)
        into = value_with(arena, into, "lane", join_lanes(arena, value_member(into, "lane"), lane));
    into = value_with(
        arena, into, "account",
        join_accounts(arena, value_member(into, "account"), value_member(from, "account")));
    if (value_member(from, "feed").type == WEIR_RECORD)
        return division_join(arena, into, from);
    return unite(arena, plus(arena, into, "keys", number(from, "keys")), from, "spilled", "file");
}

/* One of a task's spaces, on its way in. */
struct arrival {
    const struct vault *task;
    weir_text name;
    weir_value space;
    int64_t lead; /* of the task's quiet clock, over the machine's */
    size_t shard, shard_count;
    bool groups[GROUP_COUNT]; /* that are the task's */
};

/* When a source last heard anything is on the task's quiet clock. */
static void set_feed_clock(struct arena *arena, struct arrival *arrival) {
    weir_value feed = value_member(arrival->space, "feed");
    if (feed.type != WEIR_RECORD)
        return;
    weir_value watermark = value_member(feed, "watermark"),
               old = value_member(watermark, "streams");
    weir_value *streams = ARENA_NEW(arena, weir_value, old.size);
    for (size_t i = 0; i < old.size; i++)
        streams[i] = plus(arena, old.items[i], "heard", -arrival->lead);
    watermark = value_with(arena, plus(arena, watermark, "heard", -arrival->lead), "streams",
                           weir_array(streams, old.size));
    arrival->space =
        value_with(arena, arrival->space, "feed", value_with(arena, feed, "watermark", watermark));
}

static int64_t lead_of(weir_value space, size_t group) {
    weir_value leads = value_member(space, "leads");
    return group < leads.size ? leads.items[group].integer : 0;
}

/* Each key group goes on by the clock of the task that had it. */
static weir_value with_leads(struct arena *arena, weir_value into, const struct arrival *arrival) {
    weir_value *leads = ARENA_NEW(arena, weir_value, GROUP_COUNT);
    for (size_t i = 0; i < GROUP_COUNT; i++)
        leads[i] = weir_int(arrival->groups[i] ? lead_of(arrival->space, i) + arrival->lead
                                               : lead_of(into, i));
    return value_with(arena, into, "leads", weir_array(leads, GROUP_COUNT));
}

static bool add_blocks(struct cargo *cargo, struct arrival *arrival, const block_list *blocks) {
    const struct stage *stage = cargo_stage_of(cargo->plan, arrival->name);
    if (arrival->shard_count > 1 && stage &&
        value_member(arrival->space, "feed").type == WEIR_RECORD)
        return reunion_add(cargo, stage, arrival->shard, arrival->shard_count, blocks,
                           &arrival->space);
    for (size_t i = 0; i < blocks->count; i++)
        if (weir_text_equal(blocks->items[i].space, arrival->name) &&
            arrival->groups[blocks->items[i].group])
            VECTOR_PUSH(cargo->blocks) = blocks->items[i];
    return true;
}

static bool add_space(struct cargo *cargo, struct arrival *arrival, const block_list *blocks) {
    struct arena *arena = &cargo->arena;
    if (!cargo_copy_spilled(cargo, arrival->task, arrival->groups, &arrival->space) ||
        !cargo_copy_files(cargo, arrival->task, arrival->name) ||
        !add_blocks(cargo, arrival, blocks))
        return false;
    set_feed_clock(arena, arrival);
    size_t at = 0;
    while (at < cargo->spaces.count && !text_is(arrival->name, cargo->spaces.items[at].name))
        at++;
    bool is_new = at == cargo->spaces.count;
    if (is_new)
        VECTOR_PUSH(cargo->spaces) =
            (struct member){arena_string(arena, arrival->name), arrival->space};
    weir_value *space = &cargo->spaces.items[at].value;
    *space =
        with_leads(arena, is_new ? *space : join_spaces(arena, *space, arrival->space), arrival);
    return true;
}

static bool is_buffer_end(struct arena *arena, weir_text space) {
    const char *name = arena_string(arena, space);
    return text_ends_with(name, RECEIVER_SUFFIX) || text_ends_with(name, SENDER_SUFFIX);
}

/* A sink that has closed its output could not take it up again. */
static bool check_unfinished(struct cargo *cargo, const struct arrival *arrival) {
    const struct stage *stage = cargo_stage_of(cargo->plan, arrival->name);
    return !text_is(weir_bytes(value_member(arrival->task->notes, "phase")), PHASE_ENDING) ||
           !stage || stage->kind != WEIR_SINK || transform_is_plain(stage) ||
           FAIL(cargo->problem, "%s: it has finished its output, so let the cluster run to its end",
                stage->name);
}

static void add_labels(struct fusion *fusion, weir_value saved) {
    for (size_t i = 0; i + 1 < saved.size; i += 2)
        if (saved.items[i + 1].size)
            VECTOR_PUSH(fusion->labels) = (struct origin_label){
                (uint64_t)saved.items[i].integer,
                arena_string(&fusion->cargo.arena, weir_bytes(saved.items[i + 1]))};
}

bool fusion_add(struct fusion *fusion, const struct vault *task, weir_value part, size_t shard) {
    struct cargo *cargo = &fusion->cargo;
    weir_value notes = value_copy(&cargo->arena, task->notes);
    weir_value spaces = value_member(notes, "stages");
    if (spaces.type != WEIR_RECORD)
        return true;
    if (!fusion->has_clock)
        fusion->quiet = number(notes, "quiet");
    fusion->has_clock = true;
    add_labels(fusion, value_member(notes, "labels"));
    block_list blocks = {0};
    bool added = cargo_read_blocks(task, &cargo->arena, &blocks, cargo->problem);
    for (size_t i = 0; added && i < spaces.record->shape->count; i++) {
        struct arrival arrival = {task,
                                  spaces.record->shape->names[i],
                                  spaces.record->values[i],
                                  number(notes, "quiet") - fusion->quiet,
                                  shard,
                                  (size_t)number(part, "tasks")};
        bool is_keyed = number(part, "keyed") &&
                        weir_text_equal(arrival.name, weir_bytes(value_member(part, "name")));
        cargo_choose_groups(arrival.groups, shard, is_keyed ? arrival.shard_count : 1);
        added = is_buffer_end(&cargo->arena, arrival.name) ||
                (check_unfinished(cargo, &arrival) && add_space(cargo, &arrival, &blocks));
    }
    free(blocks.items);
    return added;
}

static int compare_labels(const void *a, const void *b) {
    return ORDER_OF(((const struct origin_label *)a)->number,
                    ((const struct origin_label *)b)->number);
}

/* Tasks begin with numbers far apart. Should two have come to use one for different labels, it is
 * better left without. */
static weir_value join_labels(struct fusion *fusion) {
    struct origin_label *labels = fusion->labels.items;
    size_t count = fusion->labels.count, size = 0;
    weir_value *items = ARENA_NEW(&fusion->cargo.arena, weir_value, 2 * count);
    if (count)
        qsort(labels, count, sizeof *labels, compare_labels);
    for (size_t first = 0, end = 0; first < count; first = end) {
        bool is_agreed = true;
        for (; end < count && labels[end].number == labels[first].number; end++)
            is_agreed &= strcmp(labels[end].text, labels[first].text) == 0;
        if (is_agreed) {
            items[size++] = weir_int((int64_t)labels[first].number);
            items[size++] = value_string(labels[first].text);
        }
    }
    return weir_array(items, size);
}

bool fusion_publish(struct fusion *fusion, weir_value notes) {
    struct arena *arena = &fusion->cargo.arena;
    notes = value_with(arena, notes, "quiet", weir_int(fusion->quiet));
    return cargo_publish(&fusion->cargo, value_with(arena, notes, "labels", join_labels(fusion)));
}
