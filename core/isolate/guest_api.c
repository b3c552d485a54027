/* The host's functions as a guest has them: what would change the pipeline is noted as an effect.
 */
#include <stdio.h>
#include <unistd.h>

#include "isolate/guest.h"
#include "record/value.h"

static struct guest *guest_of(weir_host *host) {
    return (struct guest *)host->api;
}

static void note(weir_host *host, weir_value effect) {
    pack_value(&guest_of(host)->effects, effect);
}

static void emit(weir_host *host, uint32_t port, const weir_row *cause, const weir_record *record) {
    const struct guest *guest = guest_of(host);
    size_t index = ((uintptr_t)cause - (uintptr_t)guest->rows) / sizeof *cause;
    bool is_unchanged = cause && index < guest->row_count && cause->record == record;
    note(host,
         LIST(weir_int(EFFECT_EMIT), weir_int(port), cause ? ROW_LIST(cause, false) : weir_null(),
              is_unchanged ? weir_int((int64_t)index) : record_or_null(record)));
}

__attribute__((format(printf, 4, 0))) static void
reject(weir_host *host, const weir_row *row, weir_text raw, const char *format, va_list arguments) {
    struct problem error;
    problem_vset(&error, format, arguments);
    note(host, LIST(weir_int(EFFECT_REJECT), row ? ROW_LIST(row, true) : weir_null(),
                    raw.data ? weir_string(raw) : weir_null(), value_string(error.text)));
}

__attribute__((format(printf, 4, 0))) static weir_status fail(weir_host *host, weir_status status,
                                                              const char *option,
                                                              const char *format,
                                                              va_list arguments) {
    context_vfail(context_of(host), status, NULL, format, arguments);
    return status;
}

/* weir adds the stage's name. */
__attribute__((format(printf, 3, 0))) static void write_log(weir_host *host, uint32_t level,
                                                            const char *format, va_list arguments) {
    struct problem line;
    problem_vset(&line, format, arguments);
    (void)fprintf(stderr, "%s%s\n", level == WEIR_WARNING ? "warning: " : "", line.text);
}

__attribute__((format(printf, 2, 0))) static void halt(weir_host *host, const char *format,
                                                       va_list arguments) {
    write_log(host, WEIR_INFO, format, arguments);
    _exit(EXIT_FAILURE);
}

/* NULL, with the context failed, between calls. */
static struct visit *current_visit(weir_host *host) {
    struct guest *guest = guest_of(host);
    if (guest->visits.count)
        return &guest->visits.items[guest->current];
    context_fail(context_of(host), "there is no state here");
    return NULL;
}

static void *state(weir_host *host) {
    struct visit *visit = current_visit(host);
    if (!visit)
        return guest_of(host)->first_state;
    visit->live = visit->changed = true;
    return visit->state;
}

static void forget(weir_host *host) {
    struct visit *visit = current_visit(host);
    if (!visit)
        return;
    guest_drop_state(guest_of(host), visit);
    visit->changed = true;
}

static void select_key(weir_host *host, weir_text key) {
    struct guest *guest = guest_of(host);
    if (!current_visit(host))
        return;
    weir_value kept = weir_copy(host, weir_string(key));
    note(host, LIST(weir_int(EFFECT_SELECT), kept));
    for (guest->current = 0; guest->current < guest->visits.count; guest->current++)
        if (weir_text_equal(weir_bytes(guest->visits.items[guest->current].key), key))
            return;
    guest_visit(guest, kept, guest_ask(guest, LIST(weir_int(ASK_STATE), kept)));
}

static weir_value key(weir_host *host, size_t index) {
    const struct guest *guest = guest_of(host);
    weir_value field = guest->visits.count && guest->current
                           ? guest->visits.items[guest->current].key
                           : item_of(item_of(guest->call, CALL_KEY), index);
    return weir_is_null(field) ? weir_null() : field;
}

static int64_t now(weir_host *host, uint32_t clock) {
    return number_at(item_of(guest_of(host)->call, CALL_CLOCKS), clock);
}

static bool ending(weir_host *host) {
    return number_at(guest_of(host)->call, CALL_ENDING);
}

static int64_t arrived(weir_host *host) {
    return number_at(guest_of(host)->call, CALL_ARRIVED);
}

static void set_timer(weir_host *host, uint32_t clock, int64_t time, uint32_t tag) {
    note(host, LIST(weir_int(EFFECT_TIMER), weir_int(clock), weir_int(time), weir_int(tag)));
}

static weir_value number_of_table(weir_host *host, const weir_table *table) {
    size_t index = 0;
    while (weir_table_at(host, index) && weir_table_at(host, index) != table)
        index++;
    return weir_int((int64_t)index);
}

static void table_get(weir_host *host, const weir_table *table, const weir_value *keys,
                      size_t count, const weir_record **rows) {
    weir_value found =
        guest_ask(guest_of(host), LIST(weir_int(ASK_TABLE_GET), number_of_table(host, table),
                                       weir_array(keys, count * table->key_count)));
    for (size_t i = 0; i < count; i++)
        rows[i] = record_in(item_of(found, i));
}

static const weir_record *table_nearest(weir_host *host, const weir_table *table, double latitude,
                                        double longitude, double *meters) {
    weir_value found = guest_ask(
        guest_of(host), LIST(weir_int(ASK_TABLE_NEAREST), number_of_table(host, table),
                             weir_float(latitude), weir_float(longitude), weir_float(*meters)));
    *meters = item_of(found, 1).real;
    return record_in(item_of(found, 0));
}

static const weir_record *const *table_rows(weir_host *host, const weir_table *table,
                                            size_t *count) {
    weir_value found =
        guest_ask(guest_of(host), LIST(weir_int(ASK_TABLE_ROWS), number_of_table(host, table)));
    const weir_record **rows = weir_scratch(host, found.size * sizeof *rows);
    for (*count = 0; *count < found.size; ++*count)
        rows[*count] = record_in(found.items[*count]);
    return rows;
}

static void refuse(weir_host *host, const char *function) {
    context_fail(context_of(host), "an isolated plugin cannot call %s()", function);
}

static void hold(weir_host *host, int64_t time) {
    refuse(host, "weir_hold");
}

static const weir_held *held_rows(weir_host *host, size_t *count) {
    refuse(host, "weir_held_rows");
    *count = 0;
    return NULL;
}

static weir_status release(weir_host *host, int64_t until) {
    refuse(host, "weir_release");
    return WEIR_FATAL;
}

static weir_exchange *http_start(weir_host *host, const weir_request *request, weir_call *call) {
    refuse(host, "weir_http_start");
    return NULL;
}

static const weir_reply *http_finish(weir_host *host, weir_exchange *exchange, bool block) {
    static const weir_reply refusal = {.error = "the plugin is isolated"};
    return &refusal;
}

static bool table_export(const weir_table *table, uint64_t *version, weir_buffer *json) {
    (void)fputs("an isolated plugin cannot call weir_table_export()\n", stderr);
    _exit(EXIT_FAILURE);
}

/* The stand-in heeds stops and back-pressure. */
static bool never(weir_host *host) {
    return false;
}

static void pace(weir_host *host, size_t count, double load) {
}

static void **shared(weir_host *host) {
    return &guest_of(host)->shared;
}

void guest_offer(weir_api *api) {
    api->emit = emit;
    api->reject = reject;
    api->fail = fail;
    api->log = write_log;
    api->halt = halt;
    api->state = state;
    api->forget = forget;
    api->select = select_key;
    api->key = key;
    api->now = now;
    api->ending = ending;
    api->arrived = arrived;
    api->timer = set_timer;
    api->hold = hold;
    api->table_get = table_get;
    api->table_nearest = table_nearest;
    api->table_rows = table_rows;
    api->table_export = table_export;
    api->held = held_rows;
    api->release = release;
    api->http_start = http_start;
    api->http_finish = http_finish;
    api->stopping = api->abandoned = api->held_up = never;
    api->pace = pace;
    api->shared = shared;
}
