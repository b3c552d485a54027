#include "admin/api.h"

#include "admin/keys.h"
#include "admin/metrics.h"
#include "admin/overview.h"
#include "admin/reading.h"
#include "admin/shown.h"
#include "record/json_write.h"

enum {
    OK = 200,
    BAD_REQUEST = 400,
    NOT_FOUND = 404,
    UNAVAILABLE = 503,
    FIRST_SAMPLES = 20,
};

struct inquiry {
    const struct question *question;
    struct arena arena;
    struct tenant *const *tenants;
    size_t tenant_count;
    unsigned status;

    /* Set as far as the route needs. */
    struct tenant *tenant;
    struct engine *engine;
    const struct stage *stage;
};

static const char *parameter(const struct inquiry *inquiry, const char *name) {
    return inquiry->question->parameter(inquiry->question, name);
}

__attribute__((format(printf, 3, 4))) static weir_value
refuse(struct inquiry *inquiry, unsigned status, const char *format, ...) {
    struct problem problem;
    va_list arguments;
    va_start(arguments, format);
    problem_vset(&problem, format, arguments);
    va_end(arguments);
    inquiry->status = status;
    return RECORD(&inquiry->arena, {"error", text_value(&inquiry->arena, problem.text)});
}

static weir_value tell_health(struct inquiry *inquiry) {
    return RECORD(&inquiry->arena, {"status", value_string("ok")});
}

/* It needs no token, so it names no pipeline. */
static weir_value tell_readiness(struct inquiry *inquiry) {
    for (size_t i = 0; i < inquiry->tenant_count; i++) {
        struct tenant *tenant = inquiry->tenants[i];
        const char *status = tenant_status(tenant, tenant_enter(tenant));
        tenant_leave(tenant);
        if (strcmp(status, "running") != 0 && strcmp(status, "ended") != 0)
            return refuse(inquiry, UNAVAILABLE, "a pipeline is %s", status);
    }
    return tell_health(inquiry);
}

static weir_value list_pipelines(struct inquiry *inquiry) {
    struct arena *arena = &inquiry->arena;
    weir_value *items = ARENA_NEW(arena, weir_value, inquiry->tenant_count);
    readings_prepare(inquiry->tenants, inquiry->tenant_count);
    for (size_t i = 0; i < inquiry->tenant_count; i++) {
        struct tenant *tenant = inquiry->tenants[i];
        items[i] = overview_brief(tenant, tenant_enter(tenant), arena);
        tenant_leave(tenant);
    }
    return RECORD(arena, {"version", value_string(PACKAGE_VERSION)},
                  {"pipelines", weir_array(items, inquiry->tenant_count)});
}

static weir_value tell_pipeline(struct inquiry *inquiry) {
    return overview_full(inquiry->tenant, inquiry->engine, &inquiry->arena);
}

static weir_value read_all(struct inquiry *inquiry, const struct ring *ring) {
    return monitor_read(&inquiry->tenant->monitor, ring, &inquiry->arena, 0, SIZE_MAX, NULL);
}

static weir_value tell_logs(struct inquiry *inquiry) {
    return RECORD(&inquiry->arena, {"logs", read_all(inquiry, &inquiry->tenant->monitor.log)});
}

static struct probe *probe_of(const struct inquiry *inquiry) {
    return monitor_probe(&inquiry->tenant->monitor, inquiry->stage->name, NULL);
}

static weir_value tell_stage(struct inquiry *inquiry) {
    const struct stage *stage = inquiry->stage;
    weir_value all = read_all(inquiry, &inquiry->tenant->monitor.log);
    weir_value *logs = ARENA_NEW(&inquiry->arena, weir_value, all.size);
    size_t count = 0;
    for (size_t i = 0; i < all.size; i++)
        if (text_is(weir_bytes(value_member(all.items[i], "stage")), stage->name))
            logs[count++] = all.items[i];
    return RECORD(&inquiry->arena, {"name", value_string(stage->name)},
                  {"options", shown_settings(&inquiry->arena, stage->settings)},
                  {"rejected", read_all(inquiry, &probe_of(inquiry)->rejected)},
                  {"logs", weir_array(logs, count)});
}

/* What a ring has gained since `after`, or without that its last `at_first`. */
static weir_value tell_news(struct inquiry *inquiry, const struct ring *ring, size_t at_first) {
    const char *after = parameter(inquiry, "after");
    uint64_t first = after ? strtoull(after, NULL, 10) : 0, next;
    weir_value items = monitor_read(&inquiry->tenant->monitor, ring, &inquiry->arena, first,
                                    after ? SIZE_MAX : at_first, &next);
    uint64_t skipped = after && first < next ? next - first - items.size : 0;
    return RECORD(&inquiry->arena, {"next", weir_int((int64_t)next)},
                  {"skipped", weir_int((int64_t)skipped)}, {"items", items});
}

static weir_value tell_sample(struct inquiry *inquiry) {
    return tell_news(inquiry, &probe_of(inquiry)->sample, FIRST_SAMPLES);
}

static weir_value tap(struct inquiry *inquiry) {
    struct monitor *monitor = &inquiry->tenant->monitor;
    const char *stage = inquiry->stage->name, *port = parameter(inquiry, "port");
    struct ports ports = inquiry->stage->ports;
    ports.arena = NULL;
    if (port && ports_find(&ports, port) < 0)
        return refuse(inquiry, NOT_FOUND, "%s has no port \"%s\"", stage, port);
    struct probe *probe = monitor_probe(monitor, stage, port ? port : "");
    weir_value news = tell_news(inquiry, &probe->sample, 0);
    monitor_tap(monitor, probe);
    return inquiry->tenant->worker && !parameter(inquiry, "after")
               ? value_with(&inquiry->arena, news, "shards",
                            overview_shards(inquiry->tenant, inquiry->stage, &inquiry->arena))
               : news;
}

static weir_value tell_places(struct inquiry *inquiry) {
    return tell_news(inquiry, &inquiry->tenant->monitor.places, SIZE_MAX);
}

static bool lacks_keys(const struct inquiry *inquiry) {
    struct run_reading reading;
    reading_take(&reading, inquiry->tenant);
    const struct stage_reading *stage = &reading.stages[inquiry->stage->index];
    bool lacks = (stage->shards || inquiry->tenant->worker) && !stage->has_keys;
    arena_free(&reading.arena);
    return lacks;
}

static weir_value tell_keys(struct inquiry *inquiry) {
    const char *name = inquiry->stage->name, *key = parameter(inquiry, "key");
    struct tenant *tenant = inquiry->tenant;
    if (lacks_keys(inquiry))
        return refuse(inquiry, BAD_REQUEST, "%s keeps no state by key%s", name,
                      tenant->worker ? " on this worker" : "");
    weir_value fields = key ? json_value(&inquiry->arena, weir_str(key)) : weir_null();
    if (key && fields.type != WEIR_ARRAY)
        return refuse(inquiry, BAD_REQUEST, "write the key as a JSON array, such as [\"M41\"]");
    weir_value told = key ? keys_find(tenant, inquiry->stage, fields, &inquiry->arena)
                          : keys_list(tenant, inquiry->stage, &inquiry->arena);
    return weir_is_null(told) ? refuse(inquiry, UNAVAILABLE, "%s is busy, or not running", name)
                              : told;
}

static weir_value locate_key(struct inquiry *inquiry, weir_value told) {
    struct arena *arena = &inquiry->arena;
    weir_value elsewhere = value_member(told, "elsewhere");
    if (weir_is_null(elsewhere))
        return told;
    weir_value census = lookout_ask(&inquiry->tenant->lookout, arena, &(struct problem){""});
    return value_with(arena, told, "elsewhere", keys_locate(elsewhere, census, arena));
}

static weir_value tell_cluster(struct inquiry *inquiry) {
    if (!inquiry->tenant->terms->cluster.urls)
        return refuse(inquiry, NOT_FOUND, "the pipeline runs without --cluster");
    struct problem problem;
    weir_value census = lookout_ask(&inquiry->tenant->lookout, &inquiry->arena, &problem);
    return weir_is_null(census) ? refuse(inquiry, UNAVAILABLE, "%s", problem.text) : census;
}

static const struct route {
    const char *path;
    weir_value (*tell)(struct inquiry *inquiry);
    enum {
        OF_ALL,
        OF_CLUSTER, /* a pipeline's, which is not entered */
        OF_PIPELINE,
        OF_STAGE
    } scope;
} routes[] = {
    {"/healthz", tell_health, OF_ALL},
    {"/readyz", tell_readiness, OF_ALL},
    {"/api/pipelines", list_pipelines, OF_ALL},
    {"/api/cluster", tell_cluster, OF_CLUSTER},
    {"/api/pipeline", tell_pipeline, OF_PIPELINE},
    {"/api/logs", tell_logs, OF_PIPELINE},
    {"/api/places", tell_places, OF_PIPELINE},
    {"/api/stage", tell_stage, OF_STAGE},
    {"/api/sample", tell_sample, OF_STAGE},
    {"/api/tap", tap, OF_STAGE},
    {"/api/keys", tell_keys, OF_STAGE},
};

static weir_value tell_of_stage(struct inquiry *inquiry, const struct route *route) {
    const struct plan *plan = inquiry->tenant->run.plan;
    const char *name = parameter(inquiry, "stage");
    if (!name)
        return refuse(inquiry, BAD_REQUEST, "say which stage, as stage=NAME");
    struct nearest nearest = {name};
    for (size_t i = 0; plan && i < plan->stages.count; i++) {
        inquiry->stage = plan->stages.items[i];
        if (strcmp(inquiry->stage->name, name) == 0)
            return route->tell(inquiry);
        nearest_offer(&nearest, weir_str(inquiry->stage->name));
    }
    return refuse(inquiry, NOT_FOUND, "there is no stage \"%s\"%s", name,
                  nearest_hint(&nearest).text);
}

static weir_value tell_of_pipeline(struct inquiry *inquiry, const struct route *route) {
    const char *name = parameter(inquiry, "pipeline");
    if (!name && inquiry->tenant_count != 1)
        return refuse(inquiry, BAD_REQUEST, "say which pipeline, as pipeline=NAME");
    for (size_t i = 0; i < inquiry->tenant_count && !inquiry->tenant; i++)
        if (!name || strcmp(inquiry->tenants[i]->name, name) == 0)
            inquiry->tenant = inquiry->tenants[i];
    if (!inquiry->tenant)
        return refuse(inquiry, NOT_FOUND, "there is no pipeline \"%s\"", name);
    if (route->scope == OF_CLUSTER)
        return route->tell(inquiry);
    if (route->tell == tell_pipeline)
        readings_prepare(&inquiry->tenant, 1);
    inquiry->engine = tenant_enter(inquiry->tenant);
    /* It points into the plan, which a reload may free. */
    weir_value told =
        value_copy(&inquiry->arena,
                   route->scope == OF_STAGE ? tell_of_stage(inquiry, route) : route->tell(inquiry));
    tenant_leave(inquiry->tenant);
    return route->tell == tell_keys ? locate_key(inquiry, told) : told;
}

static weir_value tell(struct inquiry *inquiry) {
    for (const struct route *route = routes; route < routes + COUNT_OF(routes); route++)
        if (strcmp(route->path, inquiry->question->path) == 0)
            return route->scope == OF_ALL ? route->tell(inquiry) : tell_of_pipeline(inquiry, route);
    return refuse(inquiry, NOT_FOUND, "there is nothing at this path");
}

struct answer api_answer_for(struct tenant *const *tenants, size_t count,
                             const struct question *question) {
    weir_buffer body = {0};
    if (strcmp(question->path, "/metrics") == 0) {
        metrics_write(&body, tenants, count);
        return (struct answer){OK, METRICS_TYPE, body};
    }
    struct inquiry inquiry = {question, .tenants = tenants, .tenant_count = count, .status = OK};
    json_write(&body, tell(&inquiry));
    buffer_add_byte(&body, '\n');
    arena_free(&inquiry.arena);
    return (struct answer){inquiry.status, "application/json", body};
}

struct answer api_answer(void *data, const struct question *question) {
    struct house *house = data;
    /* With a list of its own, a health check does not queue behind slow answers. */
    VECTOR(struct tenant *) tenants = {0};
    pthread_mutex_lock(&house->list_lock);
    for (size_t i = 0; i < house->tenants.count; i++)
        (VECTOR_PUSH(tenants) = house->tenants.items[i])->visitors++;
    pthread_mutex_unlock(&house->list_lock);
    struct answer answer = api_answer_for(tenants.items, tenants.count, question);
    for (size_t i = 0; i < tenants.count; i++)
        tenants.items[i]->visitors--;
    free((void *)tenants.items);
    return answer;
}
