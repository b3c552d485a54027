/* A stage's program, and the processes that run it.
 *
 * Each child has a keeper: a small process in a session of its own, which starts the program and
 * ends it, with all that it has started, once weir lets go or dies. So Ctrl-C at a terminal reaches
 * only weir, and nothing outlives it. What a child writes to standard error goes to weir's log.
 *
 * Any thread may use a program. A child belongs to one thread at a time.
 */
#ifndef PROCESS_CHILD_H
#define PROCESS_CHILD_H

#include <poll.h>
#include <pthread.h>
#include <weir.h>

#define OWN_EXECUTABLE "/proc/self/exe"

enum {
    LONGEST_FATE = 768,
};

struct program {
    /* Options; see PROGRAM_OPTIONS. */
    weir_list command, env;
    const char *directory;
    int64_t timeout;

    const char *name; /* for messages, in place of the command's; may be NULL */
    /* Runs on another thread whenever one of its children has ended. May be NULL. */
    void (*on_end)(void *listener);
    void *listener;

    /* The rest is the program's own. */
    weir_host *host; /* NULL while it is not open */
    pthread_mutex_t lock;
    int64_t log_time, log_room, lines_dropped;
    int failures; /* in a row */
    bool has_worked;
    int64_t killers; /* records in a row that have been set aside for killing it */
    char last_killing[LONGEST_FATE];
    bool has_answered;
};

#define PROGRAM_OPTION(at, member, kind, ...)                                                      \
    {                                                                                              \
        .name = #member, .type = WEIR_OPTION_##kind,                                               \
        .offset = (at) + offsetof(struct program, member), __VA_ARGS__                             \
    }

/* `required` is WEIR_REQUIRED, or 0 if the stage can do without a command. */
#define PROGRAM_OPTIONS(at, required)                                                              \
    PROGRAM_OPTION(at, command, TEXT, .flags = WEIR_LIST | (required),                             \
                   .help = "The program and its arguments; no shell reads them"),                  \
        PROGRAM_OPTION(at, env, TEXT, .flags = WEIR_GROUP | WEIR_SECRET,                           \
                       .help = "Variables to add to its environment"),                             \
        PROGRAM_OPTION(at, directory, PATH, .fallback = ".", .help = "Where it runs")

#define TIMEOUT_OPTION(at)                                                                         \
    PROGRAM_OPTION(at, timeout, DURATION, .fallback = "30s", .min = 1,                             \
                   .help = "With work to do and no progress for this long, it has hung")

/* In configure(): a command, if there is one, must name a program that can be run. */
weir_status program_configure(const struct program *program, weir_host *host);
/* For messages, without its folder. */
const char *program_name(const struct program *program);
/* In open(). */
void program_open(struct program *program, weir_host *host);
/* In close(), whether or not it was opened, once its children are stopped. */
void program_close(struct program *program);

/* Logs a line of its output, unless there are over a hundred a second. */
void program_log(struct program *program, weir_text line);

/* The program has done something useful, which resets the back-off. */
void program_works(struct program *program);
/* A child has failed through no record's fault. Logs its fate, and gives the milliseconds to wait
 * before the next start. After too many failures in a row it fails the run, and gives -1; but an
 * endless run goes on trying a program that has worked. */
int64_t program_failed(struct program *program, const char *fate);
/* Sleeps. False, and at once, for -1 or if the run is being given up; see CHILD_ABANDONED. */
bool program_pause(struct program *program, int64_t milliseconds);

struct launch {
    bool input, output; /* pipes; otherwise input is empty, and output goes to the log */
    /* Without a pipe for it, output goes to weir's own. Should weir die, the child has a second in
     * which to finish its input. */
    bool is_sink;
    const char *const *env; /* more "NAME=value", ending with NULL; may be NULL */
    /* Runs after fork() and before exec(), so it may make only async-signal-safe calls. Gives 0, or
     * an errno that fails the start. May be NULL. */
    int (*before_exec)(void *data);
    void *data;
};

/* Zero it at first. */
struct child {
    struct program *program;
    bool running;      /* from child_start() to child_stop() */
    int input, output; /* this side of its pipes, which never block; or -1 */
    int ended;         /* readable once it has ended and all its descendants are gone */
    int status;        /* after child_stop(): as from waitpid(), or -1 if weir ended it */
    /* What became of it, with its last words: "python3 exited with status 1: KeyError: 'bus'". */
    char fate[LONGEST_FATE];

    size_t written; /* by child_write(), since it started */

    /* The rest is the child's own. */
    size_t unread;
    struct keeping *keeping;
};

/* False, with `fate`, if it could not be started. With no command there is no process, and only
 * child_wait() and child_blame() do anything, which suits a server that someone else runs. */
bool child_start(struct child *child, struct program *program, const struct launch *launch);

enum child_event {
    CHILD_READY, /* one of the descriptors is */
    CHILD_ENDED, /* and none is ready */
    CHILD_LATE,  /* the time is up */
    /* The run has failed, or was told to stop some seconds ago. Return without finishing. */
    CHILD_ABANDONED,
};

/* poll() on up to 4 descriptors for at most `timeout` milliseconds, or -1 for ever. */
enum child_event child_wait(struct child *child, struct pollfd *watched, size_t count,
                            int64_t timeout);
/* The same for the program's `timeout`, after which the child is blamed for hanging. */
enum child_event child_await(struct child *child, struct pollfd *watched, size_t count);
/* The same, but also CHILD_READY once it has read all that was written. */
enum child_event child_await_reading(struct child *child, struct pollfd *watched, size_t count);

/* Says what the child did wrong, as in "sent an answer to no question". The first fault counts, and
 * becomes its fate unless it turns out to have died by itself. Gives false. */
WEIR_PRINTF(2) bool child_blame(struct child *child, const char *format, ...);
bool child_blame_hang(struct child *child);

/* Writes as much to its input as there is room for, and gives that size. */
size_t child_write(struct child *child, weir_text bytes);
/* Writes all of them. False if child_await() gives up first. */
bool child_send(struct child *child, weir_text bytes);
/* Adds what its output holds to a buffer. False at the end of the output. */
bool child_read(struct child *child, weir_buffer *buffer);
/* How many of the bytes that were written it has yet to read. Also known after child_stop(). */
size_t child_unread(const struct child *child);
void child_close_input(struct child *child);

bool child_has_ended(const struct child *child);
/* Ends its input, sends SIGTERM, and after `grace` milliseconds SIGKILL. Returns once it is gone
 * and `status` and `fate` are set. Does nothing unless it is running. */
void child_stop(struct child *child, int64_t grace);

#endif
