#include "plugin/services.h"

#include "base/log.h"
#include "base/number.h"
#include "base/units.h"
#include "lua/script.h"
#include "plugin/options.h"
#include "record/json_write.h"
#include "record/mapping.h"
#include "record/value.h"

static const weir_facts *about(weir_host *host) {
    return &instance_of(host)->facts;
}

static bool given(weir_host *host, const char *option) {
    return setting_member(instance_of(host)->settings, option);
}

static int32_t port(weir_host *host, const char *name) {
    return ports_find(context_of(host)->ports, name);
}

__attribute__((format(printf, 4, 0))) static weir_status fail(weir_host *host, weir_status status,
                                                              const char *option,
                                                              const char *format,
                                                              va_list arguments) {
    const struct instance *instance = instance_of(host);
    /* Until the engine has it, an instance can fail only by what the pipeline says. */
    const struct setting *place = option ? setting_nearest(instance->settings, option)
                                  : instance->context->step ? NULL
                                                            : instance->settings;
    context_vfail(instance->context, status, place, format, arguments);
    return status;
}

__attribute__((format(printf, 3, 0))) static void write_log(weir_host *host, uint32_t level,
                                                            const char *format, va_list arguments) {
    const weir_facts *facts = about(host);
    struct arena arena = {0};
    log_in(context_of(host)->scope->book, level == WEIR_INFO ? LOG_INFO : LOG_WARNING,
           facts->stage ? facts->stage : facts->use, "%s",
           arena_vprintf(&arena, format, arguments));
    arena_free(&arena);
}

static const char *last_refusal(weir_host *host) {
    return context_of(host)->refusal.text;
}

static const char *nearest_name(weir_host *host, const char *name, const char *const *names,
                                size_t count) {
    struct nearest nearest = {name};
    for (size_t i = 0; i < count; i++)
        nearest_offer(&nearest, weir_str(names[i]));
    return count ? arena_string(context_of(host)->scratch, weir_str(nearest.name)) : NULL;
}

static void *scratch(weir_host *host, size_t size) {
    return arena_take(context_of(host)->scratch, size);
}

static weir_value copy(weir_host *host, weir_value value) {
    return value_copy(context_of(host)->scratch, value);
}

static const weir_shape *shape(weir_host *host, const weir_text *names, size_t count) {
    struct context *context = context_of(host);
    return shape_of(&context->shaper, context->scratch, names, count);
}

static const weir_shape *extend_shape(weir_host *host, const weir_shape *from, weir_text name) {
    struct context *context = context_of(host);
    return shape_with(&context->shaper, context->scratch, from, name);
}

static weir_field *field(weir_host *host, const char *const *names, size_t count, uint32_t need) {
    return &context_field(context_of(host), names, count, need)->public;
}

static const weir_record *set(weir_host *host, const weir_record *record, weir_field *target,
                              weir_value value) {
    struct context *context = context_of(host);
    return field_set(&context->shaper, context->scratch, record, field_inside(target), value);
}

static weir_text text(weir_host *host, weir_value value) {
    return value_text(context_of(host)->scratch, value);
}

static size_t number_length(weir_text bytes) {
    return (size_t)(number_end(bytes.data, bytes.data + bytes.size) - bytes.data);
}

static bool evaluate(weir_host *host, weir_expression *expression, const weir_record *record,
                     weir_value *result) {
    struct problem *refusal = &context_of(host)->refusal;
    return expression_evaluate(host, expression, record, result, refusal->text,
                               sizeof refusal->text);
}

static weir_mapping *new_mapping(weir_host *host, const weir_mapping_rules *theirs) {
    struct context *context = context_of(host);
    weir_mapping_rules rules = {0};
    memcpy(&rules, theirs, LESSER(theirs->size, sizeof rules));
    weir_mapping *mapping = mapping_new(&rules, &context->refusal);
    if (!mapping)
        return NULL;
    VECTOR_PUSH(context->mappings) = mapping;
    for (size_t i = 0; !rules.unchecked && i < mapping->map_count + mapping->ignore_count; i++)
        VECTOR_PUSH(context->fields) = mapping->fields[i];
    return mapping;
}

static void free_mapping(weir_host *host, weir_mapping *mapping) {
    struct context *context = context_of(host);
    for (size_t i = 0; i < mapping->map_count + mapping->ignore_count; i++)
        for (size_t j = context->fields.count; j-- > 0;)
            if (context->fields.items[j] == mapping->fields[i])
                context->fields.items[j] = context->fields.items[--context->fields.count];
    for (size_t i = context->mappings.count; i-- > 0;)
        if (context->mappings.items[i] == mapping)
            context->mappings.items[i] = context->mappings.items[--context->mappings.count];
    mapping_free(mapping);
}

static const weir_record *map(weir_host *host, weir_mapping *mapping, const weir_record *target,
                              const weir_record *source) {
    struct context *context = context_of(host);
    return mapping_apply(mapping, &context->shaper, context->scratch, target, source,
                         &context->refusal);
}

static size_t parse_json(weir_host *host, weir_text bytes, weir_value *value) {
    struct context *context = context_of(host);
    return json_read(&context->json, context->scratch, bytes, value);
}

static bool parse_time(weir_host *host, weir_value value, const char *format, const char *zone,
                       int64_t *time) {
    struct problem *refusal = &context_of(host)->refusal;
    struct time_style style = {.format = format, .zone = zone ? zone_named(zone, refusal) : NULL};
    return (!zone || style.zone) && time_parse(&style, value, time, refusal);
}

static weir_value write_time(weir_host *host, int64_t time) {
    struct time_text written = time_text(time);
    weir_value value =
        weir_string(arena_text(context_of(host)->scratch, (weir_text){written.text, written.size}));
    value.hints = WEIR_PLAIN;
    return value;
}

static bool parse_duration(weir_host *host, weir_text written, int64_t *duration) {
    return duration_parse(written, duration, &context_of(host)->refusal);
}

static void *resize(weir_host *host, void *memory, size_t old_size, size_t new_size) {
    return pool_resize(&context_of(host)->pool, memory, old_size, new_size);
}

static weir_value keep(weir_host *host, weir_value value) {
    return value_keep(&context_of(host)->pool, value);
}

static void discard(weir_host *host, weir_value kept) {
    value_discard(&context_of(host)->pool, kept);
}

static void grow(weir_host *host, size_t size) {
    buffer_grow(host->output, size);
}

static void write_json(weir_host *host, weir_value value) {
    json_write(host->output, value);
}

static const weir_table *table(weir_host *host, const char *name) {
    struct context *context = context_of(host);
    return scope_table(context->scope, name, &context->refusal);
}

static const weir_table *table_at(weir_host *host, size_t index) {
    const struct scope *scope = context_of(host)->scope;
    return index < scope->tables.count ? scope->tables.items[index] : NULL;
}

void services_offer(weir_api *api) {
    api->about = about;
    api->given = given;
    api->port = port;
    api->fail = fail;
    api->log = write_log;
    api->error = last_refusal;
    api->nearest = nearest_name;
    api->scratch = scratch;
    api->copy = copy;
    api->shape = shape;
    api->shape_with = extend_shape;
    api->shape_find = shape_find;
    api->field = field;
    api->get = field_search;
    api->set = set;
    api->number = value_number;
    api->text = text;
    api->is_utf8 = text_is_utf8;
    api->number_length = number_length;
    api->evaluate = evaluate;
    api->mapping = new_mapping;
    api->mapping_free = free_mapping;
    api->map = map;
    api->json_parse = parse_json;
    api->time_parse = parse_time;
    api->time_text = write_time;
    api->duration_parse = parse_duration;
    api->resize = resize;
    api->keep = keep;
    api->discard = discard;
    api->grow = grow;
    api->json_write = write_json;
    api->table = table;
    api->table_at = table_at;
}
