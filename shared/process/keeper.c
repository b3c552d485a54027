#include "keeper.h"

#include <dirent.h>
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "shared/steady_time.h"

enum {
    CANNOT_RUN = 127, /* as shells have it */
    /* For what a program that succeeded leaves behind, such as the gzip of `tee >(gzip >x)`. */
    ORPHAN_GRACE = 1000,
};

struct keeper {
    pid_t program;
    int status; /* -1 while it runs */
    int deaths; /* readable after a SIGCHLD */
};

static _Noreturn void give_up(const char *verb, const char *object) {
    dprintf(STDERR_FILENO, "cannot %s %s: %s\n", verb, object, strerror(errno));
    _exit(CANNOT_RUN);
}

static void receive(void *place, size_t size) {
    if (recv(KEEPER_SOCKET, place, size, MSG_WAITALL) != (ssize_t)size)
        _exit(CANNOT_RUN);
}

static _Noreturn void become_program(const struct keeper_job *job, char *strings, pid_t keeper) {
    /* In case the keeper is killed together with weir. */
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != keeper)
        _exit(CANNOT_RUN);
    close(KEEPER_SOCKET);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    (void)signal(SIGPIPE, SIG_DFL);
    (void)signal(SIGXFSZ, SIG_DFL);

    char **arguments = calloc(job->argument_count + 1, sizeof *arguments);
    if (!arguments || chdir(strings) != 0)
        give_up("enter", strings);
    size_t count = 0;
    for (char *at = strchr(strings, '\0') + 1; at < strings + job->size; at = strchr(at, '\0') + 1)
        if (count < job->argument_count)
            arguments[count++] = at;
        else
            putenv(at);
    if (count)
        execvp(arguments[0], arguments);
    give_up("run", count ? arguments[0] : "nothing");
}

/* False once no child is left. */
static bool reap(struct keeper *keeper) {
    int status;
    pid_t pid;
    while ((pid = waitpid(-1, &status, WNOHANG)) > 0)
        if (pid == keeper->program)
            keeper->status = status;
    return pid == 0;
}

/* Waits until the program, or `everyone`, has ended. Otherwise it returns when the time is up, or
 * when the socket has something to say; that may be -1. */
static void wait_for(struct keeper *keeper, bool everyone, int socket, int timeout) {
    struct pollfd watched[] = {{keeper->deaths, POLLIN}, {socket, POLLIN}};
    struct signalfd_siginfo death;
    for (int64_t start = steady_time(); reap(keeper) && (everyone || keeper->status < 0);) {
        int64_t left = timeout - (steady_time() - start);
        if ((timeout >= 0 && left <= 0) || poll(watched, 2, timeout < 0 ? -1 : (int)left) <= 0 ||
            watched[1].revents || read(keeper->deaths, &death, sizeof death) < 0)
            return;
    }
}

static pid_t parent_of(pid_t pid) {
    char text[256];
    (void)snprintf(text, sizeof text, "/proc/%d/stat", pid);
    FILE *file = fopen(text, "re");
    if (!file)
        return 0;
    text[fread(text, 1, sizeof text - 1, file)] = '\0';
    (void)fclose(file);
    /* "PID (NAME) STATE PARENT ...", where the name may hold anything. */
    const char *name_end = strrchr(text, ')');
    return name_end ? (pid_t)strtol(name_end + strlen(") S "), NULL, 10) : 0;
}

/* False if none could be killed. Until it is reaped, a child's number is not given to another. */
static bool kill_children(void) {
    DIR *processes = opendir("/proc");
    if (!processes)
        return false;
    bool any = false;
    for (const struct dirent *entry; (entry = readdir(processes));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        any |= pid > 0 && parent_of(pid) == getpid() && kill(pid, SIGKILL) == 0;
    }
    closedir(processes);
    return any;
}

static pid_t start_program(const struct keeper_job *job) {
    char *strings = malloc(job->size);
    if (!strings)
        give_up("start", "the program");
    receive(strings, job->size);
    pid_t keeper = getpid(), program = fork();
    if (program < 0)
        give_up("start", "the program");
    if (program == 0)
        become_program(job, strings, keeper);
    free(strings);
    return program;
}

void keeper_main(void) {
    prctl(PR_SET_NAME, KEEPER_NAME);
    /* Orphans become its children, even those that have left its session. */
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    closefrom(KEEPER_SOCKET + 1);
    sigset_t signals;
    sigfillset(&signals);
    sigprocmask(SIG_SETMASK, &signals, NULL);
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    struct keeper keeper = {.status = -1, .deaths = signalfd(-1, &signals, SFD_CLOEXEC)};
    if (keeper.deaths < 0)
        give_up("watch", "the program");

    struct keeper_job job;
    receive(&job, sizeof job);
    keeper.program = start_program(&job);
    close(STDIN_FILENO);
    close(STDOUT_FILENO);
    wait_for(&keeper, false, KEEPER_SOCKET, -1);
    if (keeper.status == 0)
        wait_for(&keeper, true, KEEPER_SOCKET, ORPHAN_GRACE);
    char order;
    ssize_t heard = recv(KEEPER_SOCKET, &order, 1, MSG_DONTWAIT);
    if (heard == 0)
        wait_for(&keeper, true, -1, job.linger);

    struct keeper_report report = {keeper.status};
    while (reap(&keeper) && kill_children())
        wait(NULL);
    send(KEEPER_SOCKET, &report, sizeof report, MSG_NOSIGNAL);
    _exit(0);
}
