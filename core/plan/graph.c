#include "plan/graph.h"

#include "plan/stage.h"

enum visit {
    UNSEEN,
    ENTERED,
    DONE,
};

struct walk {
    struct plan *plan;
    struct problem *problem;
    enum visit *visits; /* by the order in the file */
    struct stage **order;
    size_t count;
};

static bool visit(struct walk *walk, struct stage *stage);

#define MISTAKE(walk, stage, format, ...)                                                          \
    setting_mistake(setting_nearest((stage)->settings, "from"), (walk)->problem, "%s: " format,    \
                    (stage)->name, __VA_ARGS__)

static bool find_port(struct walk *walk, const struct stage *stage, struct stage *from,
                      const char *name, uint32_t *port) {
    int32_t found = ports_find(&from->ports, name);
    if (found < 0) {
        struct nearest nearest = {name};
        for (size_t i = ERRORS_PORT; i < from->ports.names.count; i++)
            nearest_offer(&nearest, weir_str(from->ports.names.items[i]));
        return MISTAKE(walk, stage, "%s has no port \"%s\"%s", from->name, name,
                       nearest_hint(&nearest).text);
    }
    *port = (uint32_t)found;
    if (from->kind == WEIR_SINK && found != ERRORS_PORT)
        return MISTAKE(walk, stage, "%s is a sink, so only \"%s.errors\" can be read", from->name,
                       from->name);
    return true;
}

static bool connect(struct walk *walk, struct stage *stage, const char *name) {
    const char *point = strchrnul(name, '.');
    struct nearest nearest = {name};
    for (size_t i = 0; i < walk->plan->stages.count; i++) {
        struct stage *from = walk->plan->stages.items[i];
        if (from != stage)
            nearest_offer(&nearest, weir_str(from->name));
        if (!text_is((weir_text){name, (size_t)(point - name)}, from->name))
            continue;
        if (walk->visits[i] == ENTERED)
            return MISTAKE(walk, stage, "reading from %s makes a circle", from->name);
        struct edge edge = {from};
        if (!visit(walk, from) || !find_port(walk, stage, from, point + !!*point, &edge.port))
            return false;
        VECTOR_PUSH(stage->inputs) = edge;
        return true;
    }
    return MISTAKE(walk, stage, "there is no stage \"%s\"%s", name, nearest_hint(&nearest).text);
}

static bool connect_all(struct walk *walk, struct stage *stage) {
    const struct plan *plan = walk->plan;
    for (size_t i = 0; i < stage->rules.from.count; i++)
        if (!connect(walk, stage, stage->rules.from.items[i].text))
            return false;
    if (stage->inputs.count)
        return true;
    if (plan->source_count > 1)
        return MISTAKE(walk, stage, "with %zu sources, `from` must say which stage this one reads",
                       plan->source_count);
    size_t above = stage->index - 1;
    while (plan->stages.items[above]->kind == WEIR_SINK)
        above--;
    return connect(walk, stage, plan->stages.items[above]->name);
}

static bool visit(struct walk *walk, struct stage *stage) {
    if (walk->visits[stage->index] == DONE)
        return true;
    walk->visits[stage->index] = ENTERED;
    if (stage->kind != WEIR_SOURCE && !connect_all(walk, stage))
        return false;
    if (!stage_configure(stage, false))
        return FAIL(walk->problem, "%s", stage->host->failure.text);
    walk->plan->endless |= stage->kind == WEIR_SOURCE && stage_has(stage, WEIR_ENDLESS);
    walk->visits[stage->index] = DONE;
    walk->order[walk->count++] = stage;
    return true;
}

bool graph_build(struct plan *plan, struct problem *problem) {
    size_t count = plan->stages.count;
    struct walk walk = {plan, problem, ARENA_NEW(&plan->arena, enum visit, count),
                        ARENA_NEW(&plan->arena, struct stage *, count)};
    for (size_t i = 0; i < count; i++)
        if (!visit(&walk, plan->stages.items[i]))
            return false;
    for (size_t i = 0; i < count; i++) {
        struct stage *stage = plan->stages.items[i] = walk.order[i];
        stage->index = i;
        stage->ports.arena = NULL;
        stage->port_read = ARENA_NEW(&plan->arena, bool, stage->ports.names.count);
        for (size_t j = 0; j < stage->inputs.count; j++)
            stage->inputs.items[j].from->port_read[stage->inputs.items[j].port] = true;
    }
    return true;
}
