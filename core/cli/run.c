/* weir run */
#include <malloc.h>
#include <sched.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/log.h"
#include "cli/commands.h"
#include "cli/report.h"

enum {
    MOST_DEFAULT_THREADS = 8,
    PROGRESS_INTERVAL = 250,
};

struct console {
    struct run run;
    int64_t start;
    bool shows_progress, was_signalled;
    uv_signal_t signals[2];
    uv_timer_t progress;
};

static size_t default_threads(void) {
    cpu_set_t cores;
    int count = sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
    return (size_t)LESSER(count, MOST_DEFAULT_THREADS);
}

static void prepare_process(void) {
    (void)signal(SIGPIPE, SIG_IGN);
    (void)signal(SIGXFSZ, SIG_IGN);
    /* Each request in flight takes a descriptor. */
    struct rlimit descriptors;
    if (getrlimit(RLIMIT_NOFILE, &descriptors) == 0) {
        descriptors.rlim_cur = descriptors.rlim_max;
        setrlimit(RLIMIT_NOFILE, &descriptors);
    }
#ifdef M_MMAP_THRESHOLD
    /* Batches come and go thousands of times a second, and must not be fresh pages each time. */
    mallopt(M_MMAP_THRESHOLD, 1 << 20);
    mallopt(M_TRIM_THRESHOLD, 8 << 20);
#endif
}

static void on_signal(uv_signal_t *handle, int number) {
    struct console *console = handle->data;
    if (console->was_signalled) {
        log_line(LOG_ERROR, "weir: ended at once; the next run resumes from the last checkpoint");
        _exit(EXIT_FAILED);
    }
    console->was_signalled = true;
    log_line(LOG_INFO, "stopping at a checkpoint; another signal ends the run at once");
    pilot_stop(&console->run.pilot);
}

static void on_progress(uv_timer_t *timer) {
    struct console *console = timer->data;
    report_progress(&console->run, clock_steady() - console->start);
}

static void attach(uv_loop_t *loop, void *data) {
    struct console *console = data;
    for (size_t i = 0; i < COUNT_OF(console->signals); i++) {
        uv_signal_init(loop, &console->signals[i]);
        console->signals[i].data = console;
        uv_signal_start(&console->signals[i], on_signal, i ? SIGINT : SIGTERM);
    }
    uv_timer_init(loop, &console->progress);
    console->progress.data = console;
    if (console->shows_progress)
        uv_timer_start(&console->progress, on_progress, PROGRESS_INTERVAL, PROGRESS_INTERVAL);
}

static void end_progress(uv_loop_t *loop, void *data) {
    struct console *console = data;
    uv_timer_stop(&console->progress);
    if (console->shows_progress)
        log_progress("");
}

/* Records that go to the terminal would be mixed up with a progress line. */
static bool writes_to_terminal(const struct plan *plan) {
    for (size_t i = 0; i < plan->stages.count; i++) {
        const struct stage *stage = plan->stages.items[i];
        if (stage->kind == WEIR_SINK && stage->pattern && strcmp(stage->pattern, "-") == 0)
            return isatty(STDOUT_FILENO);
    }
    return false;
}

static enum exit_status status_of(const struct run *run, enum outcome outcome) {
    if (outcome >= OUTCOME_RETRY)
        return complain(outcome == OUTCOME_REFUSED ? EXIT_MISTAKE : EXIT_FAILED, "%s",
                        run->failure.text);
    return outcome == OUTCOME_ENDED && run->rejects.count ? EXIT_SET_ASIDE : EXIT_DONE;
}

enum exit_status run_plan(const struct arguments *arguments, const struct plan *plan, bool *ended) {
    bool quiet = arguments->flags & FLAG_QUIET;
    log_only_from(quiet ? LOG_WARNING : LOG_INFO);
    prepare_process();
    struct console console = {
        {plan, loop_start(), arguments->threads ? arguments->threads : default_threads(),
         arguments->flags & FLAG_FRESH, arguments->flags & FLAG_DRAIN},
        clock_steady(),
        !quiet && isatty(STDERR_FILENO) && !writes_to_terminal(plan),
    };
    struct run *run = &console.run;
    run_init(run);
    loop_call(run->loop, attach, &console);
    enum outcome outcome = run_execute(run);
    loop_call(run->loop, end_progress, &console);
    report_summary(run, outcome, clock_steady() - console.start);
    enum exit_status status = status_of(run, outcome);
    run_free(run);
    loop_stop(run->loop);
    *ended = outcome == OUTCOME_ENDED;
    return status;
}

enum exit_status command_run(const struct arguments *arguments) {
    struct plan *plan = load_or_complain(arguments_request(arguments, arguments->words.items[0]));
    if (!plan)
        return EXIT_MISTAKE;
    enum exit_status status = run_plan(arguments, plan, &(bool){false});
    plan_free(plan);
    return status;
}
