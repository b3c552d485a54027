#include "plugin/instance.h"

#include "lua/script.h"
#include "plugin/options.h"
#include "record/mapping.h"

int32_t ports_find(struct ports *ports, const char *name) {
    for (size_t i = 0; i < ports->names.count; i++)
        if (strcmp(ports->names.items[i], name) == 0)
            return (int32_t)i;
    if (!ports->arena)
        return -1;
    VECTOR_PUSH(ports->names) = arena_string(ports->arena, weir_str(name));
    return (int32_t)ports->names.count - 1;
}

struct context *context_new(const struct scope *scope, const weir_facts *facts,
                            struct ports *ports) {
    struct context *context = NEW(struct context);
    context->scope = scope;
    context->facts = *facts;
    context->facts.size = sizeof *facts;
    context->ports = ports;
    context->scratch = &context->lasting;
    context->shaper.lavish = true;
    context->json.shaper = &context->shaper;
    context->json.problem = &context->refusal;
    return context;
}

void context_close(struct context *context) {
    if (context->closed)
        return;
    context->closed = true;
    context->scratch = &context->lasting;
    context->out = NULL;
    for (size_t i = context->family.count; i-- > 0;) {
        struct instance *instance = context->family.items[i];
        if (instance->configured && instance->plugin->close)
            instance->plugin->close(instance->self, &instance->host);
    }
}

void context_free(struct context *context) {
    if (!context)
        return;
    context_close(context);
    for (size_t i = 0; i < context->expressions.count; i++)
        expression_free(context->expressions.items[i]);
    for (size_t i = 0; i < context->mappings.count; i++)
        mapping_free(context->mappings.items[i]);
    for (size_t i = 0; i < context->family.count; i++)
        free(context->family.items[i]->self);
    free(context->family.items);
    free(context->fields.items);
    free(context->ceded.items);
    free(context->mappings.items);
    free(context->expressions.items);
    free(context->definition.data);
    json_reader_free(&context->json);
    pool_free(&context->pool);
    arena_free(&context->lasting);
    free(context);
}

bool context_open(struct context *context) {
    context->scratch = &context->lasting;
    context->shaper.lavish = true;
    for (size_t i = context->family.count; i-- > 0 && context->status == WEIR_OK;) {
        struct instance *instance = context->family.items[i];
        instance->facts.folder = context->facts.folder;
        instance->facts.resumed = context->facts.resumed;
        instance->facts.can_resume = context->facts.can_resume;
        instance->facts.time_matters = context->facts.time_matters;
        instance->facts.format_traits = context->facts.format_traits;
        if (instance->plugin && instance->plugin->open)
            context_check(context, instance->plugin->open(instance->self, &instance->host));
    }
    context->shaper.lavish = false;
    return context->status == WEIR_OK;
}

struct field *context_field(struct context *context, const char *const *names, size_t count,
                            weir_need need) {
    struct field *field = field_new(&context->lasting, names, count, need);
    VECTOR_PUSH(context->fields) = field;
    return field;
}

void context_set_key(struct context *context, const char *const *names, size_t count) {
    weir_setting *key = ARENA_NEW(&context->lasting, weir_setting, count);
    for (size_t i = 0; i < count; i++)
        key[i].field = &context_field(context, &names[i], 1, WEIR_OPTIONAL)->public;
    context->facts.key = (weir_list){count, key};
}

void context_vfail(struct context *context, weir_status status, const struct setting *place,
                   const char *format, va_list arguments) {
    if (context->status != WEIR_OK)
        return;
    struct problem *failure = &context->failure;
    context->status = status;
    problem_vset(failure, format, arguments);
    if (context->facts.stage)
        problem_set(failure, "%s: %s", context->facts.stage, failure->text);
    if (place)
        setting_mistake(place, failure, "%s", failure->text);
}

bool context_fail(struct context *context, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    context_vfail(context, WEIR_FATAL, NULL, format, arguments);
    va_end(arguments);
    return false;
}

bool context_mistake(struct context *context, const struct setting *place, const char *format,
                     ...) {
    va_list arguments;
    va_start(arguments, format);
    context_vfail(context, WEIR_FATAL, place, format, arguments);
    va_end(arguments);
    return false;
}

struct instance *instance_new(struct context *context, const weir_plugin *plugin,
                              const struct setting *settings, const char *use) {
    struct instance *instance = ARENA_NEW(&context->lasting, struct instance, 1);
    *instance = (struct instance){
        .host.api = context->scope->api,
        .context = context,
        .plugin = plugin,
        .member = (uint32_t)context->family.count,
        .settings = settings,
        .facts = context->facts,
        .setup.size = sizeof(weir_setup),
    };
    instance->facts.use = use;
    if (plugin) {
        instance->self = NEW_ARRAY(char, plugin->self_size);
        instance->facts.data = plugin->data;
        instance->setup.traits = plugin->traits;
    }
    VECTOR_PUSH(context->family) = instance;
    return instance;
}

bool instance_configure(struct instance *instance) {
    const weir_plugin *plugin = instance->plugin;
    if (!options_bind(instance, plugin->options, instance->self))
        return false;
    instance->configured = true;
    weir_status status = WEIR_OK;
    if (plugin->configure)
        status = plugin->configure(instance->self, &instance->host, &instance->setup);
    instance->as_child = (weir_child){plugin, instance->self, &instance->host, instance->facts.use,
                                      instance->setup.traits};
    return context_check(instance->context, status);
}

weir_value instance_save_state(struct instance *instance, void *state) {
    const weir_state_type *type = &instance->plugin->state;
    return type->save ? type->save(instance->self, &instance->host, state)
                      : weir_string((weir_text){state, type->size});
}

bool instance_load_state(struct instance *instance, void *state, weir_value saved) {
    struct context *context = instance->context;
    const weir_state_type *type = &instance->plugin->state;
    if (type->load)
        return context_check(context, type->load(instance->self, &instance->host, state, saved));
    if (saved.type != WEIR_TEXT || saved.size != type->size)
        return context_fail(context, "it is not of the size that %s keeps", instance->plugin->name);
    memcpy(state, saved.text, saved.size);
    return true;
}
