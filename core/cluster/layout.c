#include "cluster/layout.h"

#include <unistd.h>

#include "engine/transform.h"

/* As a table's `machine`: each has the files. */

/* Why only one machine can run a source or sink, or NULL. */
static const char *tie_of(const struct stage *stage) {
    if (stage->kind == WEIR_TRANSFORM)
        return NULL;
    if (stage->pattern)
        return "its `path` is on one machine";
    if (stage->kind == WEIR_SINK)
        return NULL;
    if (stage->parts[PART_MAIN].plugin->drain)
        return "it keeps what it has acknowledged on one machine's disk";
    return stage_has(stage, WEIR_REPLAYS) ? NULL : "no other machine could read on where it stops";
}

static bool refuse_tie(const struct stage *stage, const char *tie, struct problem *problem) {
    char here[256] = "";
    gethostname(here, sizeof here - 1);
    return setting_mistake(stage->settings, problem,
                           "%s: it cannot move between workers, since %s; pin it there, as with "
                           "machine = \"%s\";",
                           stage->name, tie, here);
}

static bool check_stage(const struct stage *stage, struct problem *problem) {
    if (stage->kind == WEIR_SOURCE && !stage->plan->endless && !stage_has(stage, WEIR_REPLAYS))
        return setting_mistake(stage->settings, problem,
                               "%s: a cluster cannot run a source that ends and cannot be read "
                               "again, since it could not resume",
                               stage->name);
    const char *tie = tie_of(stage);
    return !tie || stage->rules.machine || refuse_tie(stage, tie, problem);
}

const char *table_machine(const struct side_input *input) {
    const char *machine = input->plan->stages.items[0]->rules.machine;
    return machine && strcmp(machine, EVERY_MACHINE) != 0 ? machine : NULL;
}

/* Each worker reads a table anew, so its source need not be able to resume. */
static bool check_table(const struct side_input *input, struct problem *problem) {
    const struct stage *source = input->plan->stages.items[0];
    if (input->is_saved)
        return table_machine(input) ||
               refuse_tie(source, "it keeps the rows that it is sent on one machine's disk",
                          problem);
    return !source->pattern || source->rules.machine || refuse_tie(source, tie_of(source), problem);
}

/* Whether any of several workers may take any of its rows. */
static bool is_stateless(const struct stage *stage) {
    return !stage->rules.key.count &&
           (transform_is_plain(stage) || stage_has(stage, WEIR_DIVISIBLE));
}

static size_t count_tasks(const struct cluster_part *part) {
    const struct stage *head = part->head;
    const struct part *parse = &head->parts[PART_PARSE];
    bool divides = head->kind == WEIR_SOURCE
                       ? stage_has(head, WEIR_DIVISIBLE) && !part->machine &&
                             (!parse->plugin || parse->setup.traits & WEIR_PARALLEL)
                       : part_is_keyed(part) || (head->rules.buffer && is_stateless(head));
    return divides ? (size_t)head->plan->cluster.shards : 1;
}

/* The part that a stage can join, or NULL. */
static const struct cluster_part *part_to_join(const struct layout *layout,
                                               const struct stage *stage) {
    if (stage->kind == WEIR_SOURCE || stage->rules.buffer ||
        part_is_keyed(&(struct cluster_part){stage}))
        return NULL;
    const struct cluster_part *part = layout->part_of[stage->inputs.items->from->index];
    for (size_t i = 1; i < stage->inputs.count; i++)
        if (layout->part_of[stage->inputs.items[i].from->index] != part)
            return NULL;
    const char *machine = stage->rules.machine;
    if (machine && (!part->machine || strcmp(machine, part->machine) != 0))
        return NULL;
    return part->task_count == 1 || (is_stateless(stage) && !tie_of(stage)) ? part : NULL;
}

static const struct cluster_part *begin_part(struct layout *layout, const struct stage *head,
                                             bool needs_marks) {
    struct cluster_part *part = &layout->parts[layout->part_count++];
    *part = (struct cluster_part){head, head->rules.machine, layout->task_count};
    layout->task_count += part->task_count = count_tasks(part);
    for (size_t i = 0; i < head->inputs.count; i++)
        layout->crossings[layout->crossing_count++] = (struct crossing){
            head,
            i,
            head->inputs.count > 1 ? arena_printf(&layout->arena, "%s:%zu", head->name, i + 1)
                                   : head->name,
            layout->part_of[head->inputs.items[i].from->index],
            part,
            needs_marks};
    return part;
}

/* For each stage: whether it, or one after it, goes by the watermark. */
static const bool *find_who_needs_marks(struct layout *layout) {
    const struct plan *plan = layout->plan;
    bool *needs = ARENA_NEW(&layout->arena, bool, plan->stages.count);
    for (size_t i = plan->stages.count; i-- > 0;) {
        const struct stage *stage = plan->stages.items[i];
        needs[i] |= stage_reads_marks(stage);
        for (size_t j = 0; j < stage->inputs.count; j++)
            needs[stage->inputs.items[j].from->index] |= needs[i];
    }
    return needs;
}

/* Shards that keep no state get their rows by the key of the next part that has one, so that each
 * of its keys keeps its order. */
static void choose_keys(struct layout *layout) {
    for (size_t i = layout->part_count; i-- > 0;) {
        struct cluster_part *part = &layout->parts[i];
        part->key = part_is_keyed(part) ? &part->head->rules.key : NULL;
        for (size_t j = 0; !part->key && j < layout->crossing_count; j++)
            if (layout->crossings[j].sender == part)
                part->key = layout->crossings[j].receiver->key;
    }
}

bool layout_make(struct layout *layout, const struct plan *plan, struct problem *problem) {
    *layout = (struct layout){.plan = plan};
    size_t count = plan->stages.count, edge_count = 0;
    for (size_t i = 0; i < count; i++)
        edge_count += plan->stages.items[i]->inputs.count;
    layout->parts = ARENA_NEW(&layout->arena, struct cluster_part, count);
    layout->part_of = ARENA_NEW(&layout->arena, const struct cluster_part *, count);
    layout->crossings = ARENA_NEW(&layout->arena, struct crossing, edge_count);
    for (size_t i = 0; i < plan->tables.count; i++)
        if (!check_table(plan->tables.items[i], problem))
            return false;
    const bool *needs_marks = find_who_needs_marks(layout);
    for (size_t i = 0; i < count; i++) {
        const struct stage *stage = plan->stages.items[i];
        if (!check_stage(stage, problem))
            return false;
        const struct cluster_part *part = part_to_join(layout, stage);
        layout->part_of[i] = part ? part : begin_part(layout, stage, needs_marks[i]);
    }
    choose_keys(layout);
    return true;
}

void layout_free(struct layout *layout) {
    arena_free(&layout->arena);
}

const struct cluster_part *layout_part_named(const struct layout *layout, weir_text name) {
    for (size_t i = 0; i < layout->part_count; i++)
        if (text_is(name, layout->parts[i].head->name))
            return &layout->parts[i];
    return NULL;
}
