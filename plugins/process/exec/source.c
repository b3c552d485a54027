#include <errno.h>
#include <unistd.h>

#include "exec.h"
#include "shared/steady_time.h"

enum {
    STOP_GRACE = 2000,
};

struct source {
    struct program program;
    weir_list success;
    int64_t interval;

    bool follows;
    struct child child;
    bool output_ended;
    int64_t next_start;
    int64_t silent_since; /* 0 unless the last read() found nothing */
};

struct progress {
    uint32_t partition; /* of the present run of the program, or 0 */
};

static const weir_option options[] = {
    PROGRAM_OPTIONS(offsetof(struct source, program), WEIR_REQUIRED),
    PROGRAM_OPTION(offsetof(struct source, program), timeout, DURATION, .min = 1,
                   .help = "If it writes nothing for this long, it has hung (default: no limit)"),
    SUCCESS_OPTION(struct source),
    WEIR_OPTION(struct source, interval, DURATION, .fallback = "1s",
                .help = "With `follow`: the pause before it runs again"),
    {0},
};

static weir_status configure(void *self, weir_host *host, weir_setup *setup) {
    struct source *source = self;
    source->follows = setup->traits & WEIR_ENDLESS;
    if (!source->follows && weir_given(host, "interval"))
        return weir_mistake(host, "interval", "`interval` needs follow = true");
    setup->caveat = source->follows
                        ? "its program's output cannot be read again, so a crash loses what came "
                          "since the last checkpoint"
                        : "its program cannot resume, so after a crash it starts over, and records "
                          "that a sink has already shown come again";
    return program_configure(&source->program, host);
}

static weir_status open_source(void *self, weir_host *host) {
    program_open(&((struct source *)self)->program, host);
    return WEIR_OK;
}

static void close_source(void *self, weir_host *host) {
    struct source *source = self;
    child_stop(&source->child, STOP_GRACE);
    program_close(&source->program);
}

/* After its child has been stopped. */
static weir_status end_run(struct source *source, weir_host *host, bool succeeded) {
    if (!succeeded && !source->follows)
        return weir_fail(host, "%s", source->child.fate);
    struct progress *progress = weir_state(host);
    if (progress->partition)
        (succeeded ? weir_partition_close : weir_partition_break)(host, progress->partition);
    progress->partition = 0;
    if (succeeded)
        program_works(&source->program);
    int64_t pause =
        succeeded ? source->interval : program_failed(&source->program, source->child.fate);
    source->next_start = steady_time() + pause;
    return pause < 0 ? WEIR_FATAL : source->follows ? WEIR_OK : WEIR_DONE;
}

static weir_status begin_run(struct source *source, weir_host *host) {
    struct progress *progress = weir_state(host);
    if (progress->partition) { /* from before a restart */
        weir_partition_break(host, progress->partition);
        progress->partition = 0;
        return WEIR_OK;
    }
    int64_t wait = source->next_start - steady_time();
    if (wait > 0) {
        weir_wake_after(host, wait);
        return WEIR_WAIT;
    }
    source->output_ended = false;
    source->silent_since = 0;
    if (!child_start(&source->child, &source->program, &(struct launch){.output = true}))
        return end_run(source, host, false);
    progress->partition = weir_partition_open(host, program_name(&source->program));
    return WEIR_OK;
}

static weir_status wait_for(struct source *source, weir_host *host, int descriptor) {
    int64_t now = steady_time(), timeout = source->program.timeout;
    if (!source->silent_since)
        source->silent_since = now;
    if (timeout && now - source->silent_since >= timeout) {
        child_blame_hang(&source->child);
        child_stop(&source->child, 0);
        return end_run(source, host, false);
    }
    if (timeout)
        weir_wake_after(host, source->silent_since + timeout - now);
    weir_wake_when_readable(host, descriptor);
    return WEIR_WAIT;
}

static weir_status read_source(void *self, weir_host *host) {
    struct source *source = self;
    struct child *child = &source->child;
    if (!child->running)
        return begin_run(source, host);
    if (source->output_ended)
        return child_has_ended(child) ? end_run(source, host, exec_collect(child, source->success))
                                      : wait_for(source, host, child->ended);
    uint32_t partition = ((const struct progress *)weir_state(host))->partition;
    size_t capacity;
    char *buffer = weir_partition_buffer(host, partition, &capacity);
    ssize_t size = read(child->output, buffer, capacity);
    if (size < 0)
        return errno == EAGAIN ? wait_for(source, host, child->output)
                               : weir_fail(host, "cannot read its output: %s", strerror(errno));
    source->output_ended = !size;
    source->silent_since = 0;
    if (size)
        program_works(&source->program);
    weir_partition_filled(host, partition, (size_t)size);
    return WEIR_OK;
}

const weir_plugin exec_source = {
    WEIR_DESCRIPTOR,
    .kind = WEIR_SOURCE,
    .traits = WEIR_FORMATTED,
    .name = "exec",
    .summary = "Reads what a program writes to its standard output",
    .options = options,
    .self_size = sizeof(struct source),
    .configure = configure,
    .open = open_source,
    .close = close_source,
    .state.size = sizeof(struct progress),
    .read = read_source,
};
