#include "trial/cell.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/units.h"
#include "io/clock.h"
#include "io/disk.h"

enum {
    LOG_SHOWN = 8 * 1024, /* the last so many bytes of what a case that fails wrote */
    REPORT_ROOM = 64 * 1024,
};

/* What the child tells its parent. Settings have the same address in both. */
struct slate {
    enum verdict verdict;
    const struct setting *step;
    char report[REPORT_ROOM];
};

struct cell {
    const struct trial *trial;
    struct venue venue;
    const char *log; /* the file to which standard error goes */
    struct slate *slate;
    sigset_t awaited, usual;
    int interruption; /* the signal that asked weir to end, or 0 */
};

static bool redirect(int descriptor, const char *path, int flags) {
    int file = open(path, flags, 0600);
    return file == descriptor || (file >= 0 && dup2(file, descriptor) >= 0 && close(file) == 0);
}

_Noreturn static void be_child(struct cell *cell) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    sigprocmask(SIG_SETMASK, &cell->usual, NULL);
    (void)signal(SIGPIPE, SIG_IGN);
    weir_buffer report = {0};
    enum verdict verdict = VERDICT_FAILED;
    if (redirect(STDIN_FILENO, "/dev/null", O_RDONLY) &&
        redirect(STDOUT_FILENO, cell->venue.printed, O_WRONLY | O_CREAT | O_APPEND) &&
        redirect(STDERR_FILENO, cell->log, O_WRONLY | O_CREAT | O_APPEND))
        verdict = play_trial(cell->trial, &cell->venue, &report);
    else
        buffer_printf(&report, "cannot keep the case's output: %s\n", strerror(errno));
    (void)snprintf(cell->slate->report, REPORT_ROOM, "%s", buffer_string(&report));
    cell->slate->verdict = verdict;
    free(report.data);
    exit(EXIT_SUCCESS);
}

/* False if the child had to be killed. */
static bool await_child(struct cell *cell, pid_t child, int *status) {
    int64_t deadline = clock_steady() + cell->trial->timeout;
    while (waitpid(child, status, WNOHANG) == 0) {
        int64_t left = deadline - clock_steady();
        if (left <= 0 || cell->interruption) {
            kill(child, SIGKILL);
            waitpid(child, status, 0);
            return false;
        }
        int number = sigtimedwait(&cell->awaited, NULL,
                                  &(struct timespec){left / SECOND, left % SECOND * 1000000});
        cell->interruption = number > 0 && number != SIGCHLD ? number : 0;
    }
    return true;
}

static enum verdict watch_over(struct cell *cell, pid_t child, weir_buffer *report) {
    int status = 0;
    bool ended = await_child(cell, child, &status);
    const char *place = cell->slate->step->place.label;
    buffer_printf(report, "%.*s", REPORT_ROOM, cell->slate->report);
    if (!ended)
        buffer_printf(report, "%s: the pipeline did not come to rest within the timeout, %s\n",
                      place, duration_text(cell->trial->timeout).text);
    else if (WIFSIGNALED(status))
        buffer_printf(report, "%s: the process crashed: %s\n", place, strsignal(WTERMSIG(status)));
    else if (WEXITSTATUS(status) || !cell->slate->verdict)
        buffer_printf(report, "%s: the process exited with status %d\n", place,
                      WEXITSTATUS(status));
    else
        return cell->slate->verdict;
    return VERDICT_FAILED;
}

static void add_log(const struct cell *cell, weir_buffer *report) {
    weir_buffer log = {0};
    if (disk_read_file(cell->log, &log, &(struct problem){""}) && log.size) {
        size_t size = LESSER(log.size, (size_t)LOG_SHOWN);
        buffer_printf(report, "%sstandard error:\n", size < log.size ? "the end of " : "");
        buffer_add(report, (weir_text){log.data + log.size - size, size});
    }
    free(log.data);
}

static int remove_file(const char *path, const struct stat *status, int type, struct FTW *walk) {
    return remove(path);
}

static enum verdict play_in(struct cell *cell, struct arena *arena, const char *folder,
                            weir_buffer *report) {
    cell->log = path_from(arena, folder, "stderr");
    cell->venue.printed = path_from(arena, folder, "stdout");
    cell->venue.request.state_folder = path_from(arena, folder, "state");
    cell->venue.step = &cell->slate->step;
    cell->slate->step = cell->trial->settings;
    (void)fflush(NULL);
    pid_t child = fork();
    if (!child)
        be_child(cell);
    if (child < 0) {
        buffer_printf(report, "cannot start a process: %s\n", strerror(errno));
        return VERDICT_FAILED;
    }
    enum verdict verdict = watch_over(cell, child, report);
    if (verdict == VERDICT_FAILED)
        add_log(cell, report);
    return verdict;
}

/* A signal that ends weir is held back until the child and its folder are gone. */
static void hold_signals(struct cell *cell) {
    static const int numbers[] = {SIGCHLD, SIGINT, SIGTERM};
    (void)signal(SIGCHLD, SIG_DFL); /* if it were ignored, there would be no status to wait for */
    sigemptyset(&cell->awaited);
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        sigaddset(&cell->awaited, numbers[i]);
    sigprocmask(SIG_BLOCK, &cell->awaited, &cell->usual);
}

enum verdict cell_play(const struct trial *trial, struct venue venue, weir_buffer *report) {
    void *shared =
        mmap(NULL, sizeof(struct slate), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    struct cell cell = {trial, venue, .slate = allocated(shared == MAP_FAILED ? NULL : shared)};
    struct arena arena = {0};
    const char *parent = getenv("TMPDIR");
    parent = parent && *parent ? parent : P_tmpdir;
    hold_signals(&cell);
    enum verdict verdict = VERDICT_FAILED;
    const char *folder = mkdtemp(path_from(&arena, parent, "weir-test-XXXXXX"));
    if (folder) {
        verdict = play_in(&cell, &arena, folder, report);
        nftw(folder, remove_file, 8, FTW_DEPTH | FTW_PHYS);
    } else {
        buffer_printf(report, "cannot make a folder in %s: %s\n", parent, strerror(errno));
    }
    sigprocmask(SIG_SETMASK, &cell.usual, NULL);
    if (cell.interruption)
        (void)raise(cell.interruption);
    munmap(shared, sizeof(struct slate));
    arena_free(&arena);
    return verdict;
}
