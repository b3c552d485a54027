#include "trial/play.h"

#include <stdio.h>
#include <unistd.h>

#include "engine/still.h"
#include "io/disk.h"
#include "record/json_write.h"
#include "record/value.h"
#include "run/run.h"
#include "trial/rig.h"

enum {
    LOOK_INTERVAL = 20 /* microseconds between looks at a busy engine */
};

struct play {
    const struct venue *venue;
    weir_buffer *report;
    struct rig rig;
    struct loop *loop;
    size_t printed_size; /* of what steps have expected */

    /* From one start to the next. */
    struct plan *plan; /* NULL while there is no run */
    struct run run;
    pthread_t thread;
    enum outcome outcome;
    atomic_bool over;
};

/* Begins the report with the place of the present step, and gives false. */
__attribute__((format(printf, 2, 3))) static bool fail(const struct play *play, const char *format,
                                                       ...) {
    struct problem problem;
    va_list arguments;
    va_start(arguments, format);
    problem_vset(&problem, format, arguments);
    va_end(arguments);
    buffer_printf(play->report, "%s: %s\n", (*play->venue->step)->place.label, problem.text);
    return false;
}

static void *execute(void *data) {
    struct play *play = data;
    play->outcome = run_execute(&play->run);
    play->over = true;
    return NULL;
}

static bool start(struct play *play, struct problem *problem) {
    if (!(play->plan = rig_load(&play->rig, problem)))
        return false;
    play->run = (struct run){play->plan, play->loop, play->venue->threads};
    play->over = false;
    run_init(&play->run);
    play->thread = thread_start(execute, play);
    return true;
}

static bool is_still(struct pilot *pilot) {
    pthread_mutex_lock(&pilot->lock);
    bool still = pilot->engine && engine_is_still(pilot->engine);
    pthread_mutex_unlock(&pilot->lock);
    return still;
}

/* Lets all happen that is due by a time, one thing after another. */
static void run_until(struct play *play, int64_t time) {
    do
        while (!play->over && !is_still(&play->run.pilot))
            usleep(LOOK_INTERVAL);
    while (!play->over && loop_drive(play->loop, time));
}

static bool check_outcome(const struct play *play) {
    if (!play->over || play->outcome < OUTCOME_RETRY)
        return true;
    /* The run's own words go on to speak of restarts. */
    const struct engine *engine = play->run.pilot.engine;
    return fail(play, "the run failed: %s",
                engine && engine->failed ? engine->failure.text : play->run.failure.text);
}

/* A stop waits for the calls that have begun, so the clock goes on while they sleep. */
static void stop(struct play *play) {
    pilot_stop(&play->run.pilot);
    while (!play->over)
        run_until(play, NEVER);
}

static void clear_away(struct play *play) {
    pthread_join(play->thread, NULL);
    run_free(&play->run);
    plan_free(play->plan);
    play->plan = NULL;
}

/* `what` says what is wrong if JSON Lines do not hold the records that an action expects. */
static bool check_lines(const struct play *play, weir_buffer lines, const struct action *action,
                        const char *name, const char *what) {
    struct arena arena = {0};
    struct problem problem;
    sample_list got = {0};
    weir_buffer difference = {0};
    bool sound = samples_of_json(&got, &arena, buffer_text(&lines), NULL, &problem) ||
                 fail(play, "%s: %s", name, problem.text);
    if (sound && !compare_samples(&action->samples, &got, action->leeway, &difference)) {
        sound = fail(play, "%s %s", name, what);
        buffer_add(play->report, buffer_text(&difference));
    }
    free(difference.data);
    free(got.items);
    free(lines.data);
    arena_free(&arena);
    return sound;
}

static const struct action expecting_nothing = {DEED_EXPECT};

static bool check_rejects(const struct play *play) {
    const char *path = play->run.rejects.path;
    weir_buffer lines = {0};
    struct problem problem;
    if (access(path, F_OK) != 0 || disk_read_file(path, &lines, &problem))
        return check_lines(play, lines, &expecting_nothing, "records", "were set aside");
    free(lines.data);
    return fail(play, "%s", problem.text);
}

static bool is_sound(const struct play *play) {
    return check_outcome(play) && check_rejects(play);
}

static bool let_pass(struct play *play, int64_t duration) {
    int64_t time = time_plus(clock_wall(), duration);
    run_until(play, time);
    clock_drive(time);
    return is_sound(play);
}

static bool restart(struct play *play, int64_t downtime) {
    if (play->over)
        return fail(play, "the run has reached its end, so there is nothing to restart");
    stop(play);
    if (!is_sound(play))
        return false;
    clear_away(play);
    clock_drive(time_plus(clock_wall(), downtime));
    struct problem problem;
    return start(play, &problem) ? let_pass(play, 0) : fail(play, "%s", problem.text);
}

static void write_text(weir_buffer *report, const char *before, weir_text text) {
    buffer_add(report, weir_str(before));
    json_write(report, weir_string(text));
    buffer_add_byte(report, '\n');
}

static bool check_printed(struct play *play, weir_text expected) {
    weir_buffer all = {0};
    struct problem problem;
    (void)fflush(stdout);
    bool sound =
        disk_read_file(play->venue->printed, &all, &problem) || fail(play, "%s", problem.text);
    size_t seen = LESSER(play->printed_size, all.size);
    weir_text got = {buffer_text(&all).data + seen, all.size - seen};
    play->printed_size = all.size;
    if (sound && !weir_text_equal(expected, got)) {
        sound = fail(play, "standard output differs");
        write_text(play->report, "  expected ", expected);
        write_text(play->report, "  got      ", got);
    }
    free(all.data);
    return sound;
}

/* One source after another, in the order of the file. With no target, all of them. */
static bool give(struct play *play, const struct action *action, const struct stand_in *target) {
    for (size_t i = 0; i < play->rig.cast.members.count; i++) {
        struct stand_in *member = play->rig.cast.members.items[i];
        if (target ? member != target : member->role != ROLE_SOURCE)
            continue;
        stand_in_give(member, action);
        if (!let_pass(play, 0))
            return false;
    }
    return true;
}

static bool perform(struct play *play, const struct action *action, struct stand_in *target) {
    switch (action->deed) {
    case DEED_WAIT:
        return let_pass(play, action->duration);
    case DEED_RESTART:
        return restart(play, action->duration);
    case DEED_EXPECT:
        return check_lines(play, stand_in_take(target), action, target->name, "differs");
    case DEED_PRINTS:
        return check_printed(play, action->bytes);
    default:
        return give(play, action, target);
    }
}

static bool check_leftovers(struct play *play) {
    for (size_t i = 0; i < play->rig.cast.members.count; i++) {
        struct stand_in *member = play->rig.cast.members.items[i];
        if (member->role >= ROLE_SINK && !rig_ignores(&play->rig, member) &&
            !check_lines(play, stand_in_take(member), &expecting_nothing, member->name,
                         "gave records that no step expects"))
            return false;
    }
    return check_printed(play, weir_str(""));
}

/* The closing checkpoint shows that the state can be saved. What comes out meanwhile is after the
 * case's end, and is not looked at. */
static bool play_steps(struct play *play) {
    const struct trial *trial = play->rig.trial;
    if (!let_pass(play, 0))
        return false;
    for (size_t i = 0; i < trial->actions.count; i++) {
        *play->venue->step = trial->actions.items[i].settings;
        if (!perform(play, &trial->actions.items[i], play->rig.targets[i]))
            return false;
    }
    if (!check_leftovers(play))
        return false;
    stop(play);
    return check_outcome(play);
}

enum verdict play_trial(const struct trial *trial, const struct venue *venue, weir_buffer *report) {
    clock_drive(trial->start);
    struct play play = {venue, report, .loop = loop_start()};
    struct problem problem;
    enum verdict verdict = VERDICT_MISTAKEN;
    if (rig_build(&play.rig, trial, &venue->request, &problem) && start(&play, &problem))
        verdict = play_steps(&play) ? VERDICT_PASSED : VERDICT_FAILED;
    else
        buffer_printf(report, "%s\n", problem.text);
    if (play.plan) {
        stop(&play);
        clear_away(&play);
    }
    rig_free(&play.rig);
    loop_stop(play.loop);
    return verdict;
}
