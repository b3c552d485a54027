#include "isolate/guest.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "plugin/catalog.h"
#include "record/value.h"

static bool receive_bytes(const struct guest *guest, char *bytes, size_t size) {
    while (size) {
        ssize_t got = read(guest->input, bytes, size);
        if (got <= 0 && (got == 0 || errno != EINTR))
            return false;
        bytes += GREATER(got, 0);
        size -= (size_t)GREATER(got, 0);
    }
    return true;
}

/* Readies an unpacker, which has its shaper and arena, for the next frame. False at the end. */
static bool receive(const struct guest *guest, struct unpacker *unpacker) {
    uint32_t size;
    if (!receive_bytes(guest, (char *)&size, sizeof size))
        return false;
    char *bytes = arena_take(unpacker->arena, size);
    unpacker->rest = (weir_text){bytes, size};
    return receive_bytes(guest, bytes, size);
}

static void send_frame(const struct guest *guest, struct packer *packer) {
    for (weir_text rest = frame_end(packer); rest.size;) {
        ssize_t sent = write(guest->output, rest.data, rest.size);
        if (sent < 0 && errno != EINTR)
            _exit(EXIT_FAILURE);
        rest = (weir_text){rest.data + GREATER(sent, 0), rest.size - (size_t)GREATER(sent, 0)};
    }
}

weir_value guest_ask(struct guest *guest, weir_value question) {
    struct packer packer = {0};
    frame_begin(&packer);
    pack_value(&packer, question);
    send_frame(guest, &packer);
    free(packer.out.data);
    struct unpacker unpacker = {{0}, &guest->context->shaper, guest->context->scratch};
    if (!receive(guest, &unpacker))
        _exit(EXIT_FAILURE);
    return unpack_value(&unpacker);
}

static const char *string_of(struct arena *arena, weir_value text) {
    return weir_is_null(text) ? NULL : arena_string(arena, weir_bytes(text));
}

static const char **strings_of(struct arena *arena, weir_value list) {
    const char **strings = ARENA_NEW(arena, const char *, list.size);
    for (size_t i = 0; i < list.size; i++)
        strings[i] = string_of(arena, list.items[i]);
    return strings;
}

static struct setting *setting_of(struct arena *arena, struct setting *parent, weir_value list) {
    struct place place = {string_of(arena, item_of(list, 3)), string_of(arena, item_of(list, 4))};
    struct setting *setting = setting_add(arena, parent, string_of(arena, item_of(list, 0)),
                                          (enum setting_type)number_at(list, 1), place);
    setting->text = string_of(arena, item_of(list, 2));
    weir_value members = item_of(list, 5);
    for (size_t i = 0; i < members.size; i++)
        setting_of(arena, setting, members.items[i]);
    return setting;
}

static void learn_scope(struct guest *guest, weir_value models, weir_value tables) {
    struct arena *arena = &guest->arena;
    for (size_t i = 0; i < models.size; i++) {
        const weir_record *fields = item_of(models.items[i], 1).record;
        weir_field_type *types = ARENA_NEW(arena, weir_field_type, fields->shape->count);
        for (size_t j = 0; j < fields->shape->count; j++)
            types[j] = (weir_field_type)fields->values[j].integer;
        weir_model *model = ARENA_NEW(arena, weir_model, 1);
        *model = (weir_model){string_of(arena, item_of(models.items[i], 0)), fields->shape, types};
        VECTOR_PUSH(guest->scope.models) = model;
    }
    for (size_t i = 0; i < tables.size; i++) {
        weir_value key = item_of(tables.items[i], 1);
        weir_table *table = ARENA_NEW(arena, weir_table, 1);
        *table = (weir_table){string_of(arena, item_of(tables.items[i], 0)), strings_of(arena, key),
                              key.size};
        VECTOR_PUSH(guest->scope.tables) = table;
    }
}

static struct context *context_from(struct guest *guest, weir_value setup) {
    struct arena *arena = &guest->arena;
    weir_value told = item_of(setup, SETUP_FACTS), key = item_of(setup, SETUP_KEY);
    weir_facts facts = {
        .kind = WEIR_TRANSFORM,
        .stage = string_of(arena, item_of(setup, SETUP_STAGE)),
        .folder = string_of(arena, item_of(told, 0)),
        .input_count = (uint32_t)number_at(told, 1),
        .out_of_order = number_at(told, 2),
        .endless = number_at(told, 3),
        .timed = number_at(told, 4),
        .time_field = string_of(arena, item_of(told, 5)),
        .time_matters = number_at(told, 6),
    };
    struct context *context = context_new(&guest->scope, &facts, &guest->ports);
    context_set_key(context, strings_of(arena, key), key.size);
    return context;
}

/* False, after saying why, if the plugin does not load. */
static bool set_up(struct guest *guest, weir_value setup) {
    struct arena *arena = &guest->arena;
    weir_value ports = item_of(setup, SETUP_PORTS);
    guest->ports.names.items = strings_of(arena, ports);
    guest->ports.names.count = ports.size;
    learn_scope(guest, item_of(setup, SETUP_MODELS), item_of(setup, SETUP_TABLES));
    guest->context = context_from(guest, setup);
    struct problem problem;
    struct wish wish = {WEIR_TRANSFORM, string_of(arena, item_of(setup, SETUP_LIBRARY)), ""};
    const weir_plugin *plugin = catalog_find(guest->scope.catalog, &wish, &problem);
    if (!plugin) {
        (void)fprintf(stderr, "%s\n", problem.text);
        return false;
    }
    guest->instance = instance_new(guest->context, plugin,
                                   setting_of(arena, NULL, item_of(setup, SETUP_SETTINGS)),
                                   string_of(arena, item_of(setup, SETUP_USE)));
    guest->first_state = arena_zeroed(arena, plugin->state.size);
    instance_configure(guest->instance);
    return true;
}

void guest_visit(struct guest *guest, weir_value key, weir_value saved) {
    struct instance *instance = guest->instance;
    size_t size = instance->plugin->state.size;
    void *state =
        guest->visits.count ? arena_zeroed(guest->context->scratch, size) : guest->first_state;
    guest->current = guest->visits.count;
    VECTOR_PUSH(guest->visits) = (struct visit){key, state, saved.type != WEIR_ABSENT};
    if (saved.type != WEIR_ABSENT)
        instance_load_state(instance, state, saved);
}

void guest_drop_state(struct guest *guest, struct visit *visit) {
    struct instance *instance = guest->instance;
    const weir_state_type *type = &instance->plugin->state;
    if (visit->live && type->drop)
        type->drop(instance->self, &instance->host, visit->state);
    memset(visit->state, 0, type->size);
    visit->live = false;
}

static void hand_back_state(struct guest *guest) {
    for (size_t i = 0; i < guest->visits.count; i++) {
        struct visit *visit = &guest->visits.items[i];
        if (visit->changed && guest->visits.count > 1)
            pack_value(&guest->effects, LIST(weir_int(EFFECT_SELECT), visit->key));
        if (visit->changed && guest->instance->plugin->state.size)
            pack_value(&guest->effects,
                       LIST(weir_int(EFFECT_STATE),
                            visit->live ? instance_save_state(guest->instance, visit->state)
                                        : weir_absent()));
        guest_drop_state(guest, visit);
    }
    if (guest->visits.count > 1)
        pack_value(&guest->effects, LIST(weir_int(EFFECT_SELECT), guest->visits.items->key));
    guest->visits.count = 0;
}

static void report(struct guest *guest) {
    const struct context *context = guest->context;
    for (size_t i = 0; i < context->fields.count; i++) {
        struct field *field = context->fields.items[i];
        if (field_take_news(field))
            pack_value(&guest->effects,
                       LIST(weir_int(EFFECT_FIELD), weir_int((int64_t)i), weir_bool(field->found),
                            weir_int(field->misses), value_string(field->nearest.name)));
    }
    if (context->status == WEIR_OK)
        return;
    /* weir will put the stage's name before it again. */
    const char *text = context->failure.text, *stage = context->facts.stage;
    if (strncmp(text, stage, strlen(stage)) == 0 && text[strlen(stage)] == ':')
        text += strlen(stage) + strlen(": ");
    pack_value(&guest->effects,
               LIST(weir_int(EFFECT_FAIL), weir_int(context->status), value_string(text)));
}

static weir_status run_callback(struct guest *guest) {
    struct instance *instance = guest->instance;
    weir_value timer = item_of(guest->call, CALL_TIMER);
    switch (number_at(guest->call, CALL_KIND)) {
    case CALL_OPEN:
        guest->context->facts.resumed = number_at(guest->call, CALL_RESUMED);
        context_open(guest->context);
        return WEIR_OK;
    case CALL_PROCESS:
        return instance->plugin->process(instance->self, &instance->host, guest->rows,
                                         guest->row_count);
    default:
        return instance->plugin->on_timer(
            instance->self, &instance->host,
            &(weir_timer){number_at(timer, 0), (uint32_t)number_at(timer, 1),
                          (uint32_t)number_at(timer, 2), .past_end = number_at(timer, 3)});
    }
}

static void serve(struct guest *guest, struct unpacker *unpacker) {
    struct context *context = guest->context;
    context->scratch = unpacker->arena;
    guest->call = unpack_value(unpacker);
    VECTOR(weir_row) rows = {0};
    while (unpacker->rest.size) {
        weir_row row = row_of_list(unpack_value(unpacker));
        VECTOR_PUSH(rows) = row;
    }
    guest->rows = rows.items;
    guest->row_count = rows.count;
    guest_visit(guest, item_of(item_of(guest->call, CALL_KEY), 0),
                item_of(guest->call, CALL_STATE));
    if (context->status == WEIR_OK)
        context_check(context, run_callback(guest));
    hand_back_state(guest);
    report(guest);
    send_frame(guest, &guest->effects);
    frame_begin(&guest->effects);
    guest->call = weir_absent();
    context->scratch = &context->lasting;
    free(rows.items);
}

static bool serve_all(struct guest *guest) {
    struct unpacker first = {{0}, &(struct shaper){.lavish = true}, &guest->arena};
    frame_begin(&guest->effects);
    if (!receive(guest, &first))
        return true;
    if (!set_up(guest, unpack_value(&first)))
        return false;
    serve(guest, &first);
    for (bool goes_on = true; goes_on;) {
        struct arena scratch = {0};
        struct unpacker unpacker = {{0}, &guest->context->shaper, &scratch};
        if ((goes_on = receive(guest, &unpacker)))
            serve(guest, &unpacker);
        arena_free(&scratch);
    }
    return true;
}

int guest_main(const weir_api *api) {
    /* What the plugin prints goes to the log, and must not mix with frames. */
    struct guest guest = {*api, fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0),
                          fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)};
    if (!freopen("/dev/null", "r", stdin) || dup2(STDERR_FILENO, STDOUT_FILENO) < 0)
        return EXIT_FAILURE;
    (void)setvbuf(stdout, NULL, _IOLBF, 0);
    guest_offer(&guest.api);
    guest.scope = (struct scope){&guest.api, catalog_new(&guest.api, NULL, 0, "")};
    bool served = serve_all(&guest);
    context_free(guest.context);
    catalog_free(guest.scope.catalog);
    free(guest.scope.models.items);
    free(guest.scope.tables.items);
    free(guest.visits.items);
    free(guest.effects.out.data);
    arena_free(&guest.arena);
    return served ? EXIT_SUCCESS : EXIT_FAILURE;
}
