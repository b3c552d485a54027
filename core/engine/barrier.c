#include "engine/barrier.h"

#include <fcntl.h>
#include <unistd.h>

#include "io/disk.h"

struct barrier *barrier_new(uint64_t checkpoint) {
    struct barrier *barrier = NEW(struct barrier);
    barrier->checkpoint = checkpoint;
    pthread_mutex_init(&barrier->lock, NULL);
    return barrier;
}

void barrier_free(struct barrier *barrier) {
    if (!barrier)
        return;
    for (size_t i = 0; i < barrier->spaces.count; i++) {
        free(barrier->spaces.items[i].notes.items);
        free(barrier->spaces.items[i].spilled.items);
    }
    for (size_t i = 0; i < barrier->blocks.count; i++)
        free((char *)barrier->blocks.items[i].bytes.data);
    for (size_t i = 0; i < barrier->unsynced.count; i++)
        close(barrier->unsynced.items[i].descriptor);
    free(barrier->spaces.items);
    free(barrier->notes.items);
    free(barrier->blocks.items);
    free(barrier->unsynced.items);
    arena_free(&barrier->arena);
    free(barrier);
}

static struct space *find_space(struct barrier *barrier, const char *name) {
    for (size_t i = 0; i < barrier->spaces.count; i++)
        if (strcmp(barrier->spaces.items[i].name, name) == 0)
            return &barrier->spaces.items[i];
    VECTOR_PUSH(barrier->spaces) = (struct space){arena_string(&barrier->arena, weir_str(name))};
    return &barrier->spaces.items[barrier->spaces.count - 1];
}

void barrier_note(struct barrier *barrier, const char *space, const char *name, weir_value value) {
    pthread_mutex_lock(&barrier->lock);
    struct member note = {name, value_copy(&barrier->arena, value)};
    struct space *found = space ? find_space(barrier, space) : NULL;
    if (found)
        VECTOR_PUSH(found->notes) = note;
    else
        VECTOR_PUSH(barrier->notes) = note;
    pthread_mutex_unlock(&barrier->lock);
}

void barrier_note_spilled(struct barrier *barrier, const char *space, weir_value runs) {
    pthread_mutex_lock(&barrier->lock);
    struct space *found = find_space(barrier, space);
    for (size_t i = 0; i < runs.size; i++)
        VECTOR_PUSH(found->spilled) = value_copy(&barrier->arena, runs.items[i]);
    pthread_mutex_unlock(&barrier->lock);
}

void barrier_add_block(struct barrier *barrier, const char *space, uint64_t base, weir_text bytes) {
    pthread_mutex_lock(&barrier->lock);
    struct space *found = find_space(barrier, space);
    found->bases[0] = base;
    VECTOR_PUSH(barrier->blocks) =
        (struct block){weir_str(found->name), 0, barrier->checkpoint, bytes};
    pthread_mutex_unlock(&barrier->lock);
}

bool barrier_sync(struct barrier *barrier, int descriptor, const char *path,
                  struct problem *problem) {
    int copy = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
    if (copy < 0)
        return disk_failed(problem, "sync", path);
    pthread_mutex_lock(&barrier->lock);
    VECTOR_PUSH(barrier->unsynced) =
        (struct unsynced){copy, arena_string(&barrier->arena, weir_str(path))};
    pthread_mutex_unlock(&barrier->lock);
    return true;
}

/* The name under which a step's state is saved. */
static const char *space_name(struct arena *arena, const struct step *step) {
    const char *name = step->account->stage->name;
    return step == step->account->parser ? arena_printf(arena, "%s.parse", name) : name;
}

weir_text space_stage(weir_text space) {
    const char *point = memchr(space.data, '.', space.size);
    return (weir_text){space.data, point ? (size_t)(point - space.data) : space.size};
}

static void save_state(struct barrier *barrier, const char *name, struct store *store) {
    int64_t start = clock_steady();
    block_list blocks = {0};
    snapshot_write(store, (weir_text){0}, barrier->checkpoint, &blocks);
    pthread_mutex_lock(&barrier->lock);
    struct space *space = find_space(barrier, name);
    for (size_t i = 0; i < blocks.count; i++) {
        blocks.items[i].space = weir_str(space->name);
        VECTOR_PUSH(barrier->blocks) = blocks.items[i];
    }
    /* Each group is one lane's, and empty in the others. */
    for (size_t i = 0; i < GROUP_COUNT; i++) {
        space->bases[i] += store->groups[i].base;
        space->leads[i] = store->groups[i].lead;
        space->keys += store->groups[i].count;
    }
    barrier->stall += clock_steady() - start;
    pthread_mutex_unlock(&barrier->lock);
    free(blocks.items);
}

void barrier_pass(struct barrier *barrier, struct context *context) {
    struct instance *instance = context_head(context);
    const char *name = space_name(context->scratch, context->step);
    if (instance->plugin->kind == WEIR_SINK ||
        (instance->plugin->kind == WEIR_SOURCE && instance->plugin->prepare)) {
        weir_value token = weir_null();
        store_select_whole(context->store);
        if (instance->plugin->prepare)
            context_check(context, instance->plugin->prepare(instance->self, &instance->host,
                                                             barrier->last, &token));
        barrier_note(barrier, name, "token", token);
    }
    save_state(barrier, name, context->store);
    store_select_whole(context->store);
}

static weir_value space_value(struct barrier *barrier, struct space *space, uint64_t *oldest) {
    weir_value *bases = ARENA_NEW(&barrier->arena, weir_value, GROUP_COUNT);
    weir_value *leads = ARENA_NEW(&barrier->arena, weir_value, GROUP_COUNT);
    size_t count = 0, lead_count = 0;
    for (size_t i = 0; i < GROUP_COUNT; i++) {
        leads[i] = weir_int(space->leads[i]);
        lead_count = space->leads[i] ? i + 1 : lead_count;
        bases[i] = weir_int((int64_t)space->bases[i]);
        if (space->bases[i]) {
            *oldest = LESSER(*oldest, space->bases[i]);
            count = i + 1;
        }
    }
    VECTOR_PUSH(space->notes) = (struct member){"bases", weir_array(bases, count)};
    VECTOR_PUSH(space->notes) = (struct member){"keys", weir_int((int64_t)space->keys)};
    if (lead_count)
        VECTOR_PUSH(space->notes) = (struct member){"leads", weir_array(leads, lead_count)};
    if (space->spilled.count)
        VECTOR_PUSH(space->notes) =
            (struct member){"spilled", weir_array(space->spilled.items, space->spilled.count)};
    return value_record(&barrier->arena, space->notes.items, space->notes.count);
}

static int compare_spaces(const void *a, const void *b) {
    return strcmp(((const struct member *)a)->name, ((const struct member *)b)->name);
}

bool barrier_publish(struct barrier *barrier, struct vault *vault, struct problem *problem) {
    for (size_t i = 0; i < barrier->unsynced.count; i++)
        if (!disk_sync(barrier->unsynced.items[i].descriptor, barrier->unsynced.items[i].path,
                       problem))
            return false;
    uint64_t oldest = barrier->checkpoint;
    size_t count = barrier->spaces.count;
    struct member *spaces = ARENA_NEW(&barrier->arena, struct member, count);
    for (size_t i = 0; i < count; i++) {
        struct space *space = &barrier->spaces.items[i];
        spaces[i] = (struct member){space->name, space_value(barrier, space, &oldest)};
    }
    qsort(spaces, count, sizeof *spaces, compare_spaces);
    VECTOR_PUSH(barrier->notes) =
        (struct member){"stages", value_record(&barrier->arena, spaces, count)};
    weir_value notes = value_record(&barrier->arena, barrier->notes.items, barrier->notes.count);
    return vault_publish(vault, notes, barrier->blocks.items, barrier->blocks.count, oldest,
                         problem);
}

weir_value space_notes(weir_value notes, const char *name) {
    return value_member(value_member(notes, "stages"), name);
}
