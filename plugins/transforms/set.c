/* Sets fields from expressions, in order. */
#include <weir.h>

struct target {
    weir_text name;
    weir_field *path; /* if the name has a dot */
    /* In a record of the shape `before`, the field goes in `slot` and leaves the shape `after`. */
    const weir_shape *before, *after;
    uint32_t slot;
};

struct set {
    weir_list fields;
    struct target *targets;
};

static const weir_option options[] = {
    WEIR_OPTION(struct set, fields, EXPRESSION, .flags = WEIR_REQUIRED | WEIR_GROUP,
                .help = "Fields and their Lua expressions; each sees the ones before it"),
    {0},
};

static weir_status configure(void *self, weir_host *host, weir_setup *setup) {
    struct set *set = self;
    set->targets = weir_scratch(host, set->fields.count * sizeof *set->targets);
    for (size_t i = 0; i < set->fields.count; i++) {
        const char *name = set->fields.names[i];
        set->targets[i] = (struct target){.name = weir_str(name)};
        if (strchr(name, '.'))
            set->targets[i].path = weir_field_named(host, name, WEIR_OPTIONAL);
    }
    return WEIR_OK;
}

/* A copy that may be changed until it is emitted, with room for `spare` more fields. */
static weir_record *draft_of(weir_host *host, const weir_record *record, size_t spare) {
    size_t size = sizeof *record + record->shape->count * sizeof(weir_value);
    return memcpy(weir_scratch(host, size + spare * sizeof(weir_value)), record, size);
}

static void put(weir_host *host, weir_record *draft, struct target *target, weir_value value) {
    const weir_shape *shape = draft->shape;
    if (shape != target->before) {
        int32_t slot = weir_shape_find(host, shape, target->name);
        target->slot = slot < 0 ? shape->count : (uint32_t)slot;
        target->after = slot < 0 ? weir_shape_with(host, shape, target->name) : shape;
        target->before = shape->lasting && target->after->lasting ? shape : NULL;
    }
    draft->shape = target->after;
    draft->values[target->slot] = value;
}

static void set_fields(const struct set *set, weir_host *host, const weir_row *row) {
    size_t count = set->fields.count;
    weir_record *draft = draft_of(host, row->record, count);
    for (size_t i = 0; i < count; i++) {
        struct target *target = &set->targets[i];
        weir_value value;
        if (!weir_evaluate(host, set->fields.items[i].expression, draft, &value)) {
            weir_reject(host, row, "field \"%s\": %s", set->fields.names[i], weir_error(host));
            return;
        }
        if (target->path)
            draft = draft_of(host, weir_set(host, draft, target->path, value), count - i);
        else
            put(host, draft, target, value);
    }
    weir_emit(host, row, draft);
}

static weir_status process(void *self, weir_host *host, const weir_row *rows, size_t count) {
    for (size_t i = 0; i < count; i++)
        set_fields(self, host, &rows[i]);
    return WEIR_OK;
}

static const weir_plugin plugin = {
    WEIR_DESCRIPTOR,
    .kind = WEIR_TRANSFORM,
    .traits = WEIR_PARALLEL,
    .name = "set",
    .summary = "Sets fields from expressions; new fields go last",
    .options = options,
    .self_size = sizeof(struct set),
    .configure = configure,
    .process = process,
};

WEIR_EXPORT(&plugin)
