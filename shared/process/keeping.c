#include "keeping.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "keeper.h"
#include "shared/bytes.h"
#include "shared/disk.h"

enum {
    STREAM_COUNT = KEEPER_SOCKET + 1,
    SINK_LINGER = 1000,
};

static char keeper_name[] = KEEPER_NAME;
static char *const keeper_arguments[] = {keeper_name, NULL};

static void log_line(struct keeping *keeping) {
    int size = (int)keeping->line_size;
    keeping->line_size = 0;
    if (size && keeping->line[size - 1] == '\r')
        size--;
    if (!size)
        return;
    (void)snprintf(keeping->last_words, sizeof keeping->last_words, "%.*s", size, keeping->line);
    program_log(keeping->program, (weir_text){keeping->line, (size_t)size});
}

/* As read(). The rest of an overlong line is dropped. */
static ssize_t relay_log(struct keeping *keeping) {
    char bytes[16384];
    ssize_t size = read(keeping->log, bytes, sizeof bytes);
    for (ssize_t i = 0; i < size; i++)
        if (bytes[i] == '\n')
            log_line(keeping);
        else if (keeping->line_size < sizeof keeping->line)
            keeping->line[keeping->line_size++] = bytes[i];
    return size;
}

static void *watch(void *data) {
    struct keeping *keeping = data;
    struct pollfd watched[] = {{keeping->socket, POLLIN}, {keeping->log, POLLIN}};
    while (poll(watched, 2, -1) < 0 || !watched[0].revents)
        if (watched[1].revents && relay_log(keeping) == 0)
            watched[1].fd = -1;
    struct keeper_report report;
    bool reported = recv(keeping->socket, &report, sizeof report, MSG_WAITALL) == sizeof report;
    keeping->status = reported ? report.status : W_EXITCODE(0, SIGKILL);
    /* Someone may have killed the keeper itself. It is not yet reaped, so the group is still its.
     */
    kill(-keeping->keeper, SIGKILL);
    while (relay_log(keeping) > 0)
        continue;
    log_line(keeping);
    eventfd_write(keeping->ended, 1);
    if (keeping->program->on_end)
        keeping->program->on_end(keeping->program->listener);
    return NULL;
}

/* Unlike fork(), this costs nothing for the memory that weir holds. */
static int spawn_keeper(pid_t *keeper, const int streams[STREAM_COUNT]) {
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
    int error = posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
    for (int i = 0; i < STREAM_COUNT && !error; i++)
        error = posix_spawn_file_actions_adddup2(&actions, streams[i], i);
    if (!error)
        error =
            posix_spawn(keeper, OWN_EXECUTABLE, &actions, &attributes, keeper_arguments, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return error;
}

static _Noreturn void become_keeper(const int streams[STREAM_COUNT], const struct launch *launch,
                                    int verdict) {
    setsid();
    int error = launch->before_exec(launch->data);
    for (int i = 0; i < STREAM_COUNT && !error; i++)
        error = dup2(streams[i], i) < 0 ? errno : 0;
    if (!error) {
        execve(OWN_EXECUTABLE, keeper_arguments, environ);
        error = errno;
    }
    _exit(write(verdict, &error, sizeof error) < 0);
}

static int fork_keeper(pid_t *keeper, const int streams[STREAM_COUNT],
                       const struct launch *launch) {
    int verdict[2];
    if (pipe2(verdict, O_CLOEXEC) != 0)
        return errno;
    /* weir's handlers must not run in the copy. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pid_t pid = fork();
    if (pid == 0)
        become_keeper(streams, launch, verdict[1]);
    int error = pid < 0 ? errno : 0;
    close(verdict[1]);
    if (pid > 0 && read(verdict[0], &error, sizeof error) > 0)
        waitpid(pid, NULL, 0);
    close(verdict[0]);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    *keeper = error ? 0 : pid;
    return error;
}

static void add_string(weir_buffer *strings, const char *text) {
    bytes_add(strings, (weir_text){text, strlen(text) + 1});
}

/* Not as the keeper's arguments, by which ps and pgrep would take it for the program. */
static void send_job(const struct keeping *keeping, const struct launch *launch) {
    const struct program *program = keeping->program;
    struct keeper_job job = {0, (uint32_t)program->command.count,
                             launch->is_sink ? SINK_LINGER : 0};
    weir_buffer message = {0};
    bytes_add(&message, (weir_text){(const char *)&job, sizeof job});
    add_string(&message, program->directory);
    for (size_t i = 0; i < program->command.count; i++)
        add_string(&message, program->command.items[i].text);
    for (size_t i = 0; i < program->env.count; i++) {
        bytes_add(&message, weir_str(program->env.names[i]));
        bytes_add(&message, weir_str("="));
        add_string(&message, program->env.items[i].text);
    }
    for (const char *const *variable = launch->env; variable && *variable; variable++)
        add_string(&message, *variable);
    job.size = (uint32_t)(message.size - sizeof job);
    memcpy(message.data, &job, sizeof job);
    /* If this fails the keeper is dead, which the thread will see. */
    send(keeping->socket, message.data, message.size, MSG_NOSIGNAL);
    bytes_free(&message);
}

/* `ours` gets the end with that index, which does not block. */
static bool make_pipe(int *ours, int end, int *theirs) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return false;
    *ours = ends[end];
    *theirs = ends[!end];
    return fcntl(*ours, F_SETFL, O_NONBLOCK) == 0;
}

static bool make_streams(struct keeping *keeping, struct child *child, const struct launch *launch,
                         int streams[STREAM_COUNT]) {
    int sockets[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) != 0)
        return false;
    keeping->socket = sockets[0];
    streams[KEEPER_SOCKET] = sockets[1];
    if (!make_pipe(&keeping->log, 0, &streams[STDERR_FILENO]) ||
        !make_pipe(&child->input, 1, &streams[STDIN_FILENO]))
        return false;
    if (!launch->input)
        close_descriptor(&child->input);
    if (launch->output)
        return make_pipe(&child->output, 0, &streams[STDOUT_FILENO]);
    int output = launch->is_sink ? STDOUT_FILENO : streams[STDERR_FILENO];
    streams[STDOUT_FILENO] = fcntl(output, F_DUPFD_CLOEXEC, STREAM_COUNT);
    return streams[STDOUT_FILENO] >= 0;
}

int keeping_start(struct keeping *keeping, struct child *child, const struct launch *launch) {
    *keeping = (struct keeping){child->program,
                                .socket = -1,
                                .log = -1,
                                .input_reader = -1,
                                .ended = eventfd(0, EFD_CLOEXEC),
                                .status = -1};
    child->ended = keeping->ended;
    if (keeping->ended < 0)
        return errno;
    if (!child->program->command.count)
        return 0;
    int streams[STREAM_COUNT] = {-1, -1, -1, -1};
    int error = !make_streams(keeping, child, launch, streams) ? errno
                : launch->before_exec ? fork_keeper(&keeping->keeper, streams, launch)
                                      : spawn_keeper(&keeping->keeper, streams);
    keeping->input_reader = streams[STDIN_FILENO];
    for (int i = STDOUT_FILENO; i < STREAM_COUNT; i++)
        close_descriptor(&streams[i]);
    if (error)
        return error;
    send_job(keeping, launch);
    error = pthread_create(&keeping->thread, NULL, watch, keeping);
    if (error) {
        close_descriptor(&keeping->socket);
        waitpid(keeping->keeper, NULL, 0);
        keeping->keeper = 0;
    }
    return error;
}

void keeping_end(struct keeping *keeping) {
    if (keeping->keeper) {
        send(keeping->socket, "", 1, MSG_NOSIGNAL);
        /* It may have been stopped together with the program. */
        kill(keeping->keeper, SIGCONT);
        pthread_join(keeping->thread, NULL);
        while (waitpid(keeping->keeper, NULL, 0) < 0 && errno == EINTR)
            continue;
    }
    close_descriptor(&keeping->socket);
    close_descriptor(&keeping->log);
    close_descriptor(&keeping->ended);
}
