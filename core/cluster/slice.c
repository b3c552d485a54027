#include "cluster/slice.h"

#include "cluster/receiver.h"
#include "cluster/sender.h"

struct cutting_up {
    struct slice *slice;
    const struct layout *layout;
    const struct cluster_part *part;
    size_t shard;
    const struct stage **copies; /* by the whole plan's stages */
};

static struct stage *add_stage(struct cutting_up *cut, struct stage like) {
    struct plan *plan = &cut->slice->plan;
    struct stage *stage = ARENA_NEW(&plan->arena, struct stage, 1);
    *stage = like;
    stage->index = plan->stages.count;
    stage->plan = plan;
    stage->facts.shard = (uint32_t)cut->shard;
    stage->facts.shard_count = (uint32_t)cut->part->task_count;
    stage->facts.may_move = !cut->part->machine;
    memset(&stage->inputs, 0, sizeof stage->inputs);
    plan->source_count += stage->kind == WEIR_SOURCE;
    return VECTOR_PUSH(plan->stages) = stage;
}

static struct stage *add_end(struct cutting_up *cut, const struct crossing *crossing,
                             const weir_plugin *plugin, const char *suffix) {
    struct arena *arena = &cut->slice->plan.arena;
    const char *name = arena_printf(arena, "%s%s", crossing->name, suffix);
    struct setting *settings =
        setting_add(arena, NULL, name, SETTING_GROUP, crossing->to->settings->place);
    struct stage *stage = add_stage(
        cut, (struct stage){.name = name,
                            .kind = (weir_kind)plugin->kind,
                            .settings = settings,
                            .parts = {{plugin, plugin->name, settings, {.traits = plugin->traits}}},
                            .facts = {.kind = plugin->kind, .stage = name},
                            .ports.names = {ARENA_NEW(arena, const char *, 2), 2},
                            .port_read = ARENA_NEW(arena, bool, 2),
                            .definition = plugin->name,
                            .crosses = true});
    stage->ports.names.items[WEIR_MAIN_PORT] = "";
    stage->ports.names.items[ERRORS_PORT] = "errors";
    stage->port_read[WEIR_MAIN_PORT] = true;
    cut->slice->crossings[stage->index] = crossing;
    return stage;
}

static struct edge own_edge(const struct cutting_up *cut, struct edge edge) {
    return (struct edge){cut->copies[edge.from->index], edge.port};
}

/* The receivers are the first stages, in the order of the head's inputs. */
static void add_copy(struct cutting_up *cut, const struct stage *original) {
    struct stage *copy = add_stage(cut, *original);
    cut->copies[original->index] = copy;
    for (size_t i = 0; i < original->inputs.count; i++)
        VECTOR_PUSH(copy->inputs) = original == cut->part->head
                                        ? (struct edge){cut->slice->plan.stages.items[i]}
                                        : own_edge(cut, original->inputs.items[i]);
}

static void add_sender(struct cutting_up *cut, const struct crossing *crossing) {
    struct stage *sender = add_end(cut, crossing, &sender_plugin, SENDER_SUFFIX);
    sender->passes_marks = crossing->carries_marks;
    VECTOR_PUSH(sender->inputs) = own_edge(cut, crossing_edge(crossing));
}

void slice_init(struct slice *slice, const struct layout *layout, const struct cluster_part *part,
                size_t shard) {
    const struct plan *whole = layout->plan;
    struct plan *plan = &slice->plan;
    *plan = (struct plan){.path = whole->path,
                          .name = whole->name,
                          .checkpoint_interval = whole->checkpoint_interval,
                          .restarts = whole->restarts,
                          .scope = whole->scope,
                          .endless = whole->endless};
    slice->crossings = ARENA_NEW(&plan->arena, const struct crossing *,
                                 whole->stages.count + layout->crossing_count);
    struct cutting_up cut = {slice, layout, part, shard,
                             ARENA_NEW(&plan->arena, const struct stage *, whole->stages.count)};
    for (size_t i = 0; i < layout->crossing_count; i++)
        if (layout->crossings[i].receiver == part)
            add_end(&cut, &layout->crossings[i], &receiver_plugin, RECEIVER_SUFFIX);
    for (size_t i = 0; i < whole->stages.count; i++)
        if (layout->part_of[i] == part)
            add_copy(&cut, whole->stages.items[i]);
    for (size_t i = 0; i < layout->crossing_count; i++)
        if (layout->crossings[i].sender == part)
            add_sender(&cut, &layout->crossings[i]);
}

void slice_free(struct slice *slice) {
    for (size_t i = 0; i < slice->plan.stages.count; i++)
        free(slice->plan.stages.items[i]->inputs.items);
    free((void *)slice->plan.stages.items);
    arena_free(&slice->plan.arena);
}
