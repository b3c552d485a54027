#include "isolate/isolation.h"

#include "isolate/stand_in.h"
#include "plugin/catalog.h"
#include "record/value.h"

struct isolation {
    weir_plugin descriptor; /* first */
    const weir_plugin *real;
    const char *library;
    size_t own_at;
};

const char *isolation_obstacle(const weir_plugin *plugin) {
    if (plugin->kind != WEIR_TRANSFORM)
        return "only a transform can; run a source or sink as a program, with use = \"exec\"";
    if (plugin->resume)
        return "it waits with weir_defer()";
    if (plugin->admit)
        return "it sees records before they are put in order, with admit()";
    if (plugin->traits & WEIR_SINGLE)
        return NEEDS_ALL_KEYS;
    if (plugin->traits & WEIR_FORMATTED)
        return "it uses a format";
    for (const weir_option *option = plugin->options; option->name; option++)
        if (option->type == WEIR_OPTION_TRIGGER || option->type == WEIR_OPTION_REDUCER)
            return "it holds other plugins";
    return NULL;
}

static size_t count_options(const weir_option *options) {
    size_t count = 0;
    while (options[count].name)
        count++;
    return count;
}

static bool has_option(const weir_plugin *plugin, const char *name) {
    for (const weir_option *option = plugin->options; option->name; option++)
        if (strcmp(option->name, name) == 0)
            return true;
    return false;
}

/* The plugin's, and then those of the stand-in whose names it has not taken. */
static const weir_option *join_options(struct arena *arena, const struct isolation *isolation) {
    size_t count = count_options(isolation->real->options);
    weir_option *options =
        ARENA_NEW(arena, weir_option, count + count_options(stand_in.options) + 1);
    memcpy(options, isolation->real->options, count * sizeof *options);
    for (const weir_option *own = stand_in.options; own->name; own++) {
        if (has_option(isolation->real, own->name))
            continue;
        options[count] = *own;
        options[count++].offset += (uint32_t)isolation->own_at;
    }
    return options;
}

const weir_plugin *isolation_apply(struct context *context, const weir_plugin *plugin,
                                   const struct setting *settings) {
    const struct setting *wish = setting_member(settings, "isolate");
    if (!wish || !wish->text || strcmp(wish->text, "true") != 0)
        return plugin;
    const char *library = catalog_library_of(context->scope->catalog, plugin);
    const char *obstacle =
        library ? isolation_obstacle(plugin) : "it is no native plugin, and cannot crash weir";
    if (obstacle) {
        context_mistake(context, wish, "the %s \"%s\" cannot be isolated: %s",
                        kind_name(plugin->kind), plugin->name, obstacle);
        return NULL;
    }
    struct isolation *isolation = ARENA_NEW(&context->lasting, struct isolation, 1);
    *isolation = (struct isolation){stand_in, plugin, library, aligned8(plugin->self_size)};
    weir_plugin *descriptor = &isolation->descriptor;
    descriptor->traits = plugin->traits;
    descriptor->name = plugin->name;
    descriptor->summary = plugin->summary;
    descriptor->data = plugin->data;
    descriptor->options = join_options(&context->lasting, isolation);
    descriptor->self_size += isolation->own_at;
    if (!plugin->state.size)
        descriptor->state = (weir_state_type){0};
    if (!plugin->on_timer)
        descriptor->on_timer = NULL;
    return descriptor;
}

static const struct isolation *isolation_of(weir_host *host) {
    return (const struct isolation *)instance_of(host)->plugin;
}

const weir_plugin *isolation_real(weir_host *host) {
    return isolation_of(host)->real;
}

void *isolation_own(weir_host *host) {
    return (char *)instance_of(host)->self + isolation_of(host)->own_at;
}

struct arena *isolation_scratch(weir_host *host) {
    return context_of(host)->scratch;
}

static weir_value text_or_null(const char *text) {
    return text ? value_string(text) : weir_null();
}

static weir_value list_of_texts(struct arena *arena, const char *const *texts, size_t count) {
    weir_value *items = ARENA_NEW(arena, weir_value, count);
    for (size_t i = 0; i < count; i++)
        items[i] = value_string(texts[i]);
    return weir_array(items, count);
}

static weir_value list_of_setting(struct arena *arena, const struct setting *setting) {
    weir_value *members = ARENA_NEW(arena, weir_value, setting->count), *next = members;
    EACH_SETTING (member, setting)
        *next++ = list_of_setting(arena, member);
    return value_copy(arena, LIST(text_or_null(setting->name), weir_int(setting->type),
                                  text_or_null(setting->text), text_or_null(setting->place.label),
                                  text_or_null(setting->place.folder),
                                  weir_array(members, setting->count)));
}

/* Each is its name, and a record of its fields' types. */
static weir_value list_of_models(struct arena *arena, const struct scope *scope) {
    weir_value *items = ARENA_NEW(arena, weir_value, scope->models.count);
    for (size_t i = 0; i < scope->models.count; i++) {
        const weir_model *model = scope->models.items[i];
        weir_record *types = record_new(arena, model->shape);
        for (size_t j = 0; j < model->shape->count; j++)
            types->values[j] = weir_int(model->types[j]);
        items[i] = value_copy(arena, LIST(value_string(model->name), weir_nested(types)));
    }
    return weir_array(items, scope->models.count);
}

static weir_value list_of_tables(struct arena *arena, const struct scope *scope) {
    weir_value *items = ARENA_NEW(arena, weir_value, scope->tables.count);
    for (size_t i = 0; i < scope->tables.count; i++) {
        const weir_table *table = scope->tables.items[i];
        items[i] = value_copy(arena, LIST(value_string(table->name),
                                          list_of_texts(arena, table->key, table->key_count)));
    }
    return weir_array(items, scope->tables.count);
}

void isolation_pack_setup(weir_host *host, struct packer *packer) {
    const struct context *context = context_of(host);
    const weir_facts *facts = weir_about(host);
    struct arena arena = {0};
    const char **key = ARENA_NEW(&arena, const char *, facts->key.count);
    for (size_t i = 0; i < facts->key.count; i++)
        key[i] = facts->key.items[i].field->name;
    pack_value(
        packer,
        LIST(value_string(facts->stage), value_string(facts->use),
             value_string(isolation_of(host)->library),
             list_of_setting(&arena, instance_of(host)->settings),
             LIST(text_or_null(facts->folder), weir_int(facts->input_count),
                  weir_int(facts->out_of_order), weir_bool(facts->endless), weir_bool(facts->timed),
                  text_or_null(facts->time_field), weir_bool(facts->time_matters)),
             list_of_texts(&arena, key, facts->key.count),
             list_of_texts(&arena, context->ports->names.items, context->ports->names.count),
             list_of_models(&arena, context->scope), list_of_tables(&arena, context->scope)));
    arena_free(&arena);
}

/* Both sides have configured the plugin, so they have the same fields up to those from open(). */
void isolation_note_field(weir_host *host, weir_value effect) {
    const struct context *context = context_of(host);
    size_t index = (size_t)number_at(effect, 1);
    weir_value nearest = item_of(effect, 4);
    if (index >= context->fields.count)
        return;
    struct field *field = context->fields.items[index];
    field->found |= number_at(effect, 2) != 0;
    field->misses = GREATER(field->misses, (unsigned)number_at(effect, 3));
    if (nearest.type == WEIR_TEXT && nearest.size)
        nearest_offer(&field->nearest, weir_bytes(nearest));
}
