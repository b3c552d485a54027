/* weir run */
#include <malloc.h>
#include <sched.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "admin/api.h"
#include "cli/commands.h"
#include "cli/report.h"
#include "plugin/native.h"

enum {
    MOST_DEFAULT_THREADS = 8,
    PROGRESS_INTERVAL = 250,
};

struct console {
    struct house house;
    int64_t start;
    bool shows_progress, was_signalled;
    uv_signal_t signals[3];
    uv_timer_t progress;
};

/* Only the loop's thread takes SIGHUP, and only while the pipelines run. So one that comes while
 * the files are first read waits, and one that comes during the exit does no harm. */
static void mask_hangups(int how) {
    sigset_t hangups;
    sigemptyset(&hangups);
    sigaddset(&hangups, SIGHUP);
    pthread_sigmask(how, &hangups, NULL);
}

static size_t default_threads(void) {
    cpu_set_t cores;
    int count = sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
    return (size_t)LESSER(count, MOST_DEFAULT_THREADS);
}

static void prepare_process(void) {
    (void)signal(SIGPIPE, SIG_IGN);
    (void)signal(SIGXFSZ, SIG_IGN);
    mask_hangups(SIG_BLOCK);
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
    if (number == SIGHUP) {
        house_reload(&console->house);
        return;
    }
    if (console->was_signalled) {
        log_line(LOG_ERROR, "weir: ended at once; the next run resumes from the last checkpoint");
        _exit(EXIT_FAILED);
    }
    console->was_signalled = true;
    log_line(LOG_INFO, "stopping at a checkpoint; another signal ends the run at once");
    house_stop(&console->house);
}

static void on_progress(uv_timer_t *timer) {
    struct console *console = timer->data;
    struct tenant *tenant = console->house.tenants.items[0];
    struct engine *engine = tenant_enter(tenant);
    if (engine && tenant->status == STATUS_ACTIVE)
        report_progress(engine, clock_steady() - console->start);
    tenant_leave(tenant);
}

static void attach(uv_loop_t *loop, void *data) {
    struct console *console = data;
    const int numbers[] = {SIGTERM, SIGINT, SIGHUP};
    for (size_t i = 0; i < COUNT_OF(console->signals); i++) {
        uv_signal_init(loop, &console->signals[i]);
        console->signals[i].data = console;
        uv_signal_start(&console->signals[i], on_signal, numbers[i]);
    }
    mask_hangups(SIG_UNBLOCK);
    uv_timer_init(loop, &console->progress);
    console->progress.data = console;
    if (console->shows_progress)
        uv_timer_start(&console->progress, on_progress, PROGRESS_INTERVAL, PROGRESS_INTERVAL);
}

static void detach(uv_loop_t *loop, void *data) {
    struct console *console = data;
    mask_hangups(SIG_BLOCK);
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

static enum exit_status status_of(const struct tenant *tenant) {
    if (tenant->status == STATUS_INVALID || tenant->outcome == OUTCOME_REFUSED)
        return EXIT_MISTAKE;
    if (tenant->status == STATUS_FAILED)
        return EXIT_FAILED;
    return tenant->status == STATUS_ENDED && tenant->set_aside ? EXIT_SET_ASIDE : EXIT_DONE;
}

/* A mistake means that nothing ran, so beside a pipeline that did it is a failure. */
static enum exit_status worst_status(const struct house *house) {
    size_t counts[EXIT_SET_ASIDE + 1] = {0};
    for (size_t i = 0; i < house->tenants.count; i++)
        counts[status_of(house->tenants.items[i])]++;
    if (counts[EXIT_MISTAKE] && counts[EXIT_MISTAKE] == house->tenants.count)
        return EXIT_MISTAKE;
    return counts[EXIT_FAILED] || counts[EXIT_MISTAKE] ? EXIT_FAILED
           : counts[EXIT_SET_ASIDE]                    ? EXIT_SET_ASIDE
                                                       : EXIT_DONE;
}

static void console_init(struct console *console, const struct arguments *arguments,
                         const char *path) {
    unsigned flags = arguments->flags;
    log_configure(arguments->log_level, arguments->logs_json ? report_as_json : NULL);
    prepare_process();
    struct terms terms = {
        arguments_request(arguments, NULL),
        .threads = arguments->threads ? arguments->threads : default_threads(),
        .fresh = flags & FLAG_FRESH,
        .drain = flags & FLAG_DRAIN,
        .watched = arguments->ui,
        .report = report_summary,
        .cluster = arguments->cluster,
    };
    *console = (struct console){{terms, path, flags & FLAG_WATCH, arguments->cluster.urls},
                                clock_steady()};
    house_init(&console->house);
}

/* From here on a signal stops the run cleanly. */
static void open_console(struct console *console, const struct arguments *arguments) {
    struct house *house = &console->house;
    console->shows_progress = !house->terms.shared && arguments->log_level == LOG_INFO &&
                              !arguments->logs_json && isatty(STDERR_FILENO) &&
                              !writes_to_terminal(house->tenants.items[0]->next);
    house->terms.loop = loop_start();
    loop_call(house->terms.loop, attach, console);
}

static void run_house(struct console *console) {
    house_run(&console->house);
    loop_call(console->house.terms.loop, detach, console);
}

static enum exit_status console_end(struct console *console, enum exit_status status) {
    struct loop *loop = console->house.terms.loop;
    house_free(&console->house);
    if (loop)
        loop_stop(loop);
    return status;
}

enum exit_status run_plan(const struct arguments *arguments, struct plan *plan, bool *ended) {
    struct console console;
    console_init(&console, arguments, plan->path);
    house_adopt(&console.house, plan);
    open_console(&console, arguments);
    run_house(&console);
    *ended = console.house.tenants.items[0]->status == STATUS_ENDED;
    return console_end(&console, worst_status(&console.house));
}

static enum exit_status run_with_page(struct console *console, const struct arguments *arguments) {
    struct problem problem;
    const struct web_module *web = native_module(WEB_MODULE_FILE, WEB_MODULE_SYMBOL, &problem);
    if (!web)
        return complain(EXIT_MISTAKE,
                        "--ui needs the package weir-http, or a build with libmicrohttpd: %s",
                        problem.text);
    struct web_setup setup = {arguments->ui, getenv("WEIR_UI_TOKEN"), api_answer, &console->house};
    struct web_server *server = web->start(&setup, &problem);
    if (!server)
        return complain(EXIT_MISTAKE, "--ui %s: %s", arguments->ui, problem.text);
    open_console(console, arguments);
    log_line(LOG_INFO, "the page is at %s", web->url(server));
    run_house(console);
    web->stop(server);
    return worst_status(&console->house);
}

/* NULL if the flags go together. */
static const char *misfit(unsigned flags, bool is_folder) {
    if (!(flags & FLAG_CLUSTER))
        return flags & (FLAG_CLUSTER_NAME | FLAG_MACHINE | FLAG_PARTS)
                   ? "--cluster-name, --machine and --parts need --cluster"
                   : NULL;
    if (flags & FLAG_FRESH)
        return "--fresh is for one machine; `weir cluster reset` drops a cluster's state";
    if (flags & FLAG_DRAIN)
        return "--drain is for one machine; a worker that stops hands its windows over";
    if (flags & FLAG_WATCH)
        return "--watch is for one machine; for an edit, stop all workers and start them again";
    return is_folder && flags & (FLAG_CLUSTER_NAME | FLAG_PARTS)
               ? "--cluster-name and --parts are for one pipeline, not for a folder"
               : NULL;
}

enum exit_status command_run(const struct arguments *arguments) {
    struct console console;
    struct house *house = &console.house;
    struct stat status;
    console_init(&console, arguments, arguments->words.items[0]);
    house->terms.shared = stat(house->path, &status) == 0 && S_ISDIR(status.st_mode);
    if (house->terms.shared && arguments->overrides.count)
        return complain(EXIT_MISTAKE, "--set is for one pipeline, and %s is a folder", house->path);
    const char *why = misfit(arguments->flags, house->terms.shared);
    if (why)
        return complain(EXIT_MISTAKE, "%s", why);
    if (!house_load(house) && !(house->terms.shared && house->watches)) {
        if (!house->tenants.count)
            complain(EXIT_MISTAKE, "%s has no .conf file; --watch waits for one", house->path);
        return console_end(&console, EXIT_MISTAKE);
    }
    if (arguments->ui)
        return console_end(&console, run_with_page(&console, arguments));
    open_console(&console, arguments);
    run_house(&console);
    return console_end(&console, worst_status(house));
}
