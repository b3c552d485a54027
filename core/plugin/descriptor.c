#include "plugin/descriptor.h"

const char *kind_name(weir_kind kind) {
    static const char *const names[KIND_COUNT] = {"source", "transform", "trigger",
                                                  "sink",   "format",    "reducer"};
    return names[kind];
}

size_t option_size(const weir_option *option) {
    if (option->flags & (WEIR_LIST | WEIR_GROUP))
        return sizeof(weir_list);
    if (option->type == WEIR_OPTION_BOOL)
        return sizeof(bool);
    return option->type <= WEIR_OPTION_CHOICE ? sizeof(int64_t) : sizeof(void *);
}

static const weir_option *option_at(const weir_plugin *plugin, size_t index) {
    return (const weir_option *)((const char *)plugin->options + index * plugin->option_stride);
}

static bool adopt_options(struct arena *arena, weir_plugin *plugin, struct problem *problem) {
    if (plugin->options && plugin->option_stride < offsetof(weir_option, help))
        return FAIL(problem, "its descriptor must begin with WEIR_DESCRIPTOR");
    size_t count = 0;
    while (plugin->options && option_at(plugin, count)->name)
        count++;
    weir_option *options = ARENA_NEW(arena, weir_option, count + 1);
    for (size_t i = 0; i < count; i++) {
        weir_option *option = &options[i];
        memcpy(option, option_at(plugin, i), LESSER(plugin->option_stride, sizeof *option));
        if (option->type > WEIR_OPTION_REDUCER)
            return FAIL(problem, "its option \"%s\" has an unknown type", option->name);
        if (option->offset + option_size(option) > plugin->self_size)
            return FAIL(problem, "its option \"%s\" lies outside self_size", option->name);
    }
    plugin->options = options;
    plugin->option_stride = sizeof *options;
    return true;
}

/* NULL if it has all that it needs. */
static const char *missing_callback(const weir_plugin *plugin) {
    if (plugin->traits & WEIR_WAITS && !plugin->resume)
        return "resume";
    if (!plugin->state.save != !plugin->state.load)
        return "both state.save and state.load, or neither";
    switch (plugin->kind) {
    case WEIR_SOURCE:
        return plugin->read ? NULL : "read";
    case WEIR_TRIGGER:
        return plugin->on_record || plugin->patience || plugin->on_alarm ? NULL : "on_record";
    case WEIR_FORMAT:
        return (plugin->frame && plugin->decode) || plugin->encode ? NULL : "decode or encode";
    case WEIR_REDUCER:
        return plugin->add && (plugin->result || plugin->fire) ? NULL : "add and result";
    default:
        if (plugin->kind == WEIR_SINK && plugin->traits & WEIR_FORMATTED)
            return plugin->write ? NULL : "write";
        return plugin->process ? NULL : "process";
    }
}

const weir_plugin *descriptor_adopt(struct arena *arena, const weir_plugin *theirs,
                                    struct problem *problem) {
    weir_plugin *plugin = ARENA_NEW(arena, weir_plugin, 1);
    memcpy(plugin, theirs, LESSER(theirs->size, sizeof *plugin));
    plugin->size = sizeof *plugin;
    plugin->summary = plugin->summary ? plugin->summary : "";
    if (!plugin->name || plugin->kind >= KIND_COUNT)
        problem_set(problem, "its descriptor needs WEIR_DESCRIPTOR, a kind and a name");
    else if (missing_callback(plugin))
        problem_set(problem, "this %s needs %s", kind_name(plugin->kind), missing_callback(plugin));
    else if (adopt_options(arena, plugin, problem))
        return plugin;
    return NULL;
}
