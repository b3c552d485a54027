/* Whole pipelines on a driven clock: idle sources, the quiet clock and back-pressure. */
#include <ftw.h>
#include <stdio.h>
#include <unistd.h>

#include "base/units.h"
#include "engine/scheduler.h"
#include "engine/still.h"
#include "run/run.h"
#include "unit.h"

#define START INT64_C(1714550400000)
#define ENDS INT64_C(-1) /* in place of a time */

#define SOURCE(name, number, options)                                                              \
    name " = { use = \"puppet\"; number = " #number                                                \
         "; time = \"ts\"; out_of_order = \"0s\"; " options " };"
#define PIPELINE(sources, from, window)                                                            \
    "sources = {" sources                                                                          \
    "}; sinks = { out = { use = \"witness\"; from = [\"w\", \"w.late\"]; }; };"                    \
    "transforms = { w = { use = \"window\"; from = " from                                          \
    "; aggregate = { n = \"count()\"; };" window "}; };"

/* What the test and its plugins share. */
static struct {
    pthread_mutex_t lock;
    struct puppet_strings {
        weir_host *host;
        int64_t times[64];
        size_t sent, read;
    } sources[2];
    char seen[256]; /* each result's count, or "late" */
    atomic_bool sink_is_down, sink_is_stuck;
    int64_t now;
    struct plan *plan;
    struct run run;
    pthread_t thread;
    char folder[32];
} stage;

static weir_status open_puppet(void *number, weir_host *host) {
    pthread_mutex_lock(&stage.lock);
    stage.sources[*(int64_t *)number].host = host;
    pthread_mutex_unlock(&stage.lock);
    return WEIR_OK;
}

static weir_status read_puppet(void *number, weir_host *host) {
    struct puppet_strings *source = &stage.sources[*(int64_t *)number];
    pthread_mutex_lock(&stage.lock);
    bool has_one = source->read < source->sent;
    int64_t time = has_one ? source->times[source->read++] : 0;
    pthread_mutex_unlock(&stage.lock);
    if (!has_one || time == ENDS)
        return has_one ? WEIR_DONE : WEIR_WAIT;
    weir_record *record = weir_record_new(host, weir_shape_of(host, &(weir_text){"ts", 2}, 1));
    record->values[0] = weir_int(START + time);
    weir_emit(host, NULL, record);
    return WEIR_OK;
}

static weir_status witness(void *self, weir_host *host, const weir_row *rows, size_t count) {
    while (stage.sink_is_down) {
        stage.sink_is_stuck = true;
        usleep(200);
    }
    stage.sink_is_stuck = false;
    pthread_mutex_lock(&stage.lock);
    for (size_t i = 0; i < count; i++) {
        size_t used = strlen(stage.seen);
        (void)snprintf(stage.seen + used, sizeof stage.seen - used, rows[i].port ? "late " : "%d ",
                       (int)record_get(rows[i].record, "n").integer);
    }
    pthread_mutex_unlock(&stage.lock);
    return WEIR_OK;
}

static const weir_option puppet_options[] = {{"number", WEIR_OPTION_INT}, {0}},
                         no_options[] = {{0}};

static const weir_plugin cast[] = {
    {WEIR_DESCRIPTOR, WEIR_SOURCE, WEIR_ENDLESS, "puppet", .options = puppet_options,
     .self_size = sizeof(int64_t), .open = open_puppet, .read = read_puppet},
    {WEIR_DESCRIPTOR, WEIR_SINK, WEIR_BLOCKS, "witness", .options = no_options, .process = witness},
};

static bool has_settled(void) {
    pthread_mutex_lock(&stage.run.pilot.lock);
    struct engine *engine = stage.run.pilot.engine;
    bool settled = engine && engine_is_still(engine);
    if (engine && stage.sink_is_stuck) {
        pthread_mutex_lock(&engine->lock);
        settled = engine->running == 1 && !scheduler_has_work(engine);
        pthread_mutex_unlock(&engine->lock);
    }
    pthread_mutex_unlock(&stage.run.pilot.lock);
    return settled;
}

static void settle(void) {
    for (int tries = 0; !has_settled() && CHECK(tries < 100000, "it never settles"); tries++)
        usleep(200);
}

static void *perform(void *unused) {
    run_execute(&stage.run);
    return NULL;
}

static void begin(const char *conf) {
    memset(&stage, 0, sizeof stage);
    pthread_mutex_init(&stage.lock, NULL);
    clock_drive(stage.now = START + HOUR);
    memcpy(stage.folder, "/tmp/weir-clock-XXXXXX", sizeof "/tmp/weir-clock-XXXXXX");
    const char *path = arena_printf(&arena, "%s/test.conf", mkdtemp(stage.folder));
    FILE *file = allocated(fopen(path, "w"));
    (void)fputs(conf, file);
    (void)fclose(file);
    const char *stock = BUILT_PLUGINS;
    stage.plan = plan_load(&(struct plan_request){engine_api(), path, .plugin_folders = &stock,
                                                  .plugin_folder_count = 1, .built_in = cast,
                                                  .built_in_count = COUNT_OF(cast)},
                           &problem);
    CHECK(stage.plan, "%s", problem.text);
    CU_ASSERT_PTR_NOT_NULL_FATAL(stage.plan);
    stage.run = (struct run){stage.plan, loop_start(), 2};
    run_init(&stage.run);
    stage.thread = thread_start(perform, NULL);
    settle();
}

static int remove_file(const char *path, const struct stat *status, int type, struct FTW *walk) {
    return remove(path);
}

static void end(void) {
    pilot_stop(&stage.run.pilot);
    pthread_join(stage.thread, NULL);
    CHECK_TEXT(stage.run.failure.text, "");
    run_free(&stage.run);
    loop_stop(stage.run.loop);
    plan_free(stage.plan);
    clock_drive(0);
    nftw(stage.folder, remove_file, 4, FTW_DEPTH | FTW_PHYS);
}

static void send_at(size_t number, int64_t time) {
    struct puppet_strings *source = &stage.sources[number];
    pthread_mutex_lock(&stage.lock);
    source->times[source->sent++] = time;
    pthread_mutex_unlock(&stage.lock);
    weir_wake(source->host);
    settle();
}

static void let_pass(int64_t duration) {
    clock_drive(stage.now += duration);
    engine_tick(stage.run.pilot.engine);
    settle();
}

static const char *seen(void) {
    pthread_mutex_lock(&stage.lock);
    const char *copy = arena_string(&arena, weir_str(stage.seen));
    pthread_mutex_unlock(&stage.lock);
    return copy;
}

static void hybrid_fires_when_the_input_goes_quiet(void) {
    begin(PIPELINE(SOURCE("a", 0, ""), "\"a\"", "gap = \"1m\"; triggers = \"hybrid\";"));
    send_at(0, 0);
    let_pass(MINUTE - 1);
    send_at(0, SECOND);
    let_pass(MINUTE - 1);
    CHECK_TEXT(seen(), "");
    let_pass(1);
    CHECK_TEXT(seen(), "2 ");
    end();
}

static void a_source_that_never_sends_holds_others_back_until_it_is_idle(void) {
    begin(PIPELINE(SOURCE("a", 0, "") SOURCE("b", 1, "idle = \"10m\";"), "[\"a\", \"b\"]",
                   "size = \"1s\";"));
    send_at(0, 0);
    send_at(0, SECOND);
    let_pass(10 * MINUTE - 1);
    CHECK_TEXT(seen(), "");
    let_pass(1);
    CHECK_TEXT(seen(), "1 ");
    send_at(1, SECOND); /* which makes it count again */
    send_at(0, 5 * SECOND);
    CHECK_TEXT(seen(), "1 ");
    send_at(1, 2 * SECOND);
    CHECK_TEXT(seen(), "1 2 ");
    end();
}

static void a_source_that_has_ended_does_not_make_an_idle_one_late(void) {
    begin(PIPELINE(SOURCE("a", 0, "") SOURCE("b", 1, "idle = \"10m\";"), "[\"a\", \"b\"]",
                   "size = \"1s\";"));
    send_at(1, 0);
    send_at(0, MINUTE);
    send_at(0, ENDS);
    let_pass(HOUR);
    send_at(1, 500);
    send_at(1, SECOND);
    CHECK_TEXT(seen(), "2 ");
    end();
}

/* Both sources send once a minute, which is well within `idle` and `quiet`. */
static const char *play_forty_minutes(bool with_stall) {
    begin(PIPELINE(SOURCE("a", 0, "idle = \"3m\";") SOURCE("b", 1, "idle = \"3m\";"),
                   "[\"a\", \"b\"]",
                   "size = \"10s\"; triggers = { use = \"hybrid\"; quiet = \"3m\"; };"));
    stage.sink_is_down = with_stall;
    for (int64_t minute = 0; minute < 40; minute++) {
        send_at(0, minute * SECOND);
        send_at(1, minute * SECOND);
        let_pass(MINUTE);
    }
    CHECK(stage.sink_is_stuck == with_stall, "the sink should be stuck only if it is down");
    stage.sink_is_down = false;
    while (stage.sink_is_stuck)
        usleep(200);
    settle();
    let_pass(3 * MINUTE);
    const char *results = seen();
    end();
    return results;
}

static void a_stall_longer_than_idle_and_quiet_changes_nothing(void) {
    CHECK_TEXT(play_forty_minutes(false), "20 20 20 20 ");
    CHECK_TEXT(play_forty_minutes(true), "20 20 20 20 ");
}

CU_TestInfo clock_tests[] = {
    TEST(hybrid_fires_when_the_input_goes_quiet),
    TEST(a_source_that_never_sends_holds_others_back_until_it_is_idle),
    TEST(a_source_that_has_ended_does_not_make_an_idle_one_late),
    TEST(a_stall_longer_than_idle_and_quiet_changes_nothing),
    CU_TEST_INFO_NULL,
};
