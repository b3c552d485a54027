/* Checks a window's options, and works out what follows from them. */
#include <inttypes.h>

#include "window.h"

enum {
    MOST_WINDOWS_PER_ROW = 10000
};

static weir_status choose_kind(struct stage *stage, weir_host *host) {
    if (stage->size && stage->gap)
        return weir_mistake(host, "gap", "a window has a `size` or a `gap`, not both");
    if (!stage->size && (stage->slide || stage->offset)) {
        const char *option = stage->slide ? "slide" : "offset";
        return weir_mistake(host, option, "`%s` needs a `size`", option);
    }
    if (!stage->size) {
        stage->kind = stage->gap ? SESSION : UNBOUNDED;
        if (stage->kind == UNBOUNDED)
            stage->allowed_lateness = 0;
        return WEIR_OK;
    }
    stage->kind = FIXED;
    if (!stage->slide)
        stage->slide = stage->size;
    int64_t overlap = (stage->size + stage->slide - 1) / stage->slide;
    if (overlap > MOST_WINDOWS_PER_ROW)
        return weir_mistake(host, "slide",
                            "with this `size` and `slide` each record would be in %" PRId64
                            " windows; the limit is %d",
                            overlap, MOST_WINDOWS_PER_ROW);
    return WEIR_OK;
}

/* Makes room in each window for a child's state, and gives its offset. */
static size_t reserve(struct stage *stage, const weir_child *child) {
    size_t offset = stage->window_size - sizeof(struct window);
    stage->window_size += (child->plugin->window_state.size + 7) & ~(size_t)7;
    return offset;
}

static weir_status adopt_triggers(struct stage *stage, weir_host *host) {
    int64_t span = stage->size + stage->gap;
    int64_t usual = span ? span + weir_about(host)->out_of_order : 0;
    stage->askers = weir_scratch(host, stage->triggers.count * sizeof *stage->askers);
    for (size_t i = 0; i < stage->triggers.count; i++) {
        const weir_child *child = stage->triggers.items[i].child;
        const weir_plugin *plugin = child->plugin;
        if (plugin->on_record)
            stage->askers[stage->asker_count++] = (struct trigger){child, reserve(stage, child)};
        if (!plugin->patience)
            continue;
        int64_t patience = plugin->patience(child->self, child->host, usual);
        if (patience <= 0)
            return WEIR_FATAL;
        if (!stage->patience || patience < stage->patience) {
            stage->patience = patience;
            stage->patient_use = child->use;
        }
    }
    return WEIR_OK;
}

static weir_status find_placer(struct stage *stage, weir_host *host) {
    bool wanted = false;
    for (size_t i = 0; i < stage->aggregates.count; i++)
        wanted |= stage->aggregates.items[i].function == &place_function;
    for (size_t i = 0; wanted && !stage->placer && i < stage->asker_count; i++)
        if (stage->askers[i].child->plugin->place)
            stage->placer = &stage->askers[i];
    if (wanted && !stage->placer)
        return weir_mistake(host, "aggregate", "place() needs a trigger such as geo_change");
    return WEIR_OK;
}

static weir_status make_shape(struct stage *stage, weir_host *host) {
    weir_text *names =
        weir_scratch(host, (stage->key.count + 2 + stage->aggregate.count) * sizeof *names);
    size_t count = 0;
    for (size_t i = 0; i < stage->key.count; i++)
        names[count++] = weir_str(stage->key.items[i].field->name);
    if (stage->kind != UNBOUNDED) {
        names[count++] = weir_str("window_start");
        names[count++] = weir_str("window_end");
    }
    for (size_t i = 0; i < stage->aggregate.count; i++)
        names[count++] = weir_str(stage->aggregate.names[i]);
    for (size_t i = 0; i < count; i++)
        for (size_t earlier = 0; earlier < i; earlier++)
            if (weir_text_equal(names[i], names[earlier]))
                return weir_mistake(host, i + stage->aggregate.count < count ? "key" : "aggregate",
                                    "a result would have two fields named \"%s\"", names[i].data);
    stage->shape = weir_shape_of(host, names, count);
    return WEIR_OK;
}

static uint32_t traits_of_children(const struct stage *stage) {
    uint32_t any = stage->reduce ? stage->reduce->traits : 0;
    uint32_t all = stage->reduce ? stage->reduce->traits : WEIR_READS_FIELDS;
    for (size_t i = 0; i < stage->triggers.count; i++) {
        any |= stage->triggers.items[i].child->traits;
        all &= stage->triggers.items[i].child->traits;
    }
    /* Sessions that are built in order need no merging. */
    if (stage->kind == SESSION && stage->reduce && !stage->reduce->plugin->merge)
        any |= WEIR_ORDERED;
    return (any & (WEIR_ORDERED | WEIR_OPEN_PORTS | WEIR_BLOCKS)) | (all & WEIR_READS_FIELDS);
}

weir_status stage_configure(void *self, weir_host *host, weir_setup *setup) {
    struct stage *stage = self;
    stage->key = weir_about(host)->key;
    stage->late_port = (uint32_t)weir_port(host, "late");
    if (stage->reduce && stage->aggregate.count)
        return weir_mistake(host, "reduce", "a window has `aggregate` or `reduce`, not both");
    if (choose_kind(stage, host) || aggregates_parse(&stage->aggregates, host, stage->aggregate))
        return WEIR_FATAL;
    stage->window_size = sizeof(struct window) + stage->aggregates.size;
    if (stage->reduce)
        reserve(stage, stage->reduce);
    if (adopt_triggers(stage, host) || find_placer(stage, host) || make_shape(stage, host))
        return WEIR_FATAL;

    setup->traits |= traits_of_children(stage) | (stage->kind == SESSION ? WEIR_TIMERS_YIELD : 0);
    setup->traits |= stage->kind == UNBOUNDED ? WEIR_ENDS_KEYS : 0;
    stage->ordered = (setup->traits & WEIR_ORDERED) && weir_about(host)->timed;
    bool merges = !stage->reduce || (stage->reduce->plugin->merge && !stage->ordered);
    if (stage->kind == FIXED && stage->slide < stage->size && merges && !stage->triggers.count &&
        !stage->allowed_lateness)
        stage->kind = PANES;
    stage->plain = !stage->triggers.count && !stage->ordered &&
                   (stage->kind == PANES || (stage->kind == FIXED && stage->slide >= stage->size));
    return WEIR_OK;
}
