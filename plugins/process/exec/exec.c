#include "exec.h"

#include <sys/wait.h>

enum {
    TIME_TO_QUIT = 250,
};

/* These say by status 1 that nothing matched. */
static bool is_grep(const struct program *program) {
    static const char *const names[] = {"grep", "egrep", "fgrep", "zgrep", "rg"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        if (strcmp(program_name(program), names[i]) == 0)
            return true;
    return false;
}

static bool is_success(const struct child *child, weir_list success) {
    if (child->status < 0 || !WIFEXITED(child->status))
        return false;
    int code = WEXITSTATUS(child->status);
    for (size_t i = 0; i < success.count; i++)
        if (success.items[i].integer == code)
            return true;
    return code == 0 || (code == 1 && !success.count && is_grep(child->program));
}

bool exec_quits(struct child *child) {
    return child_wait(child, NULL, 0, TIME_TO_QUIT) == CHILD_ENDED;
}

bool exec_collect(struct child *child, weir_list success) {
    bool read_all = !child_unread(child) && child->input < 0;
    if (!read_all)
        child_blame(child, "exited before the end of its input");
    child_stop(child, 0);
    return read_all && is_success(child, success);
}

WEIR_EXPORT(&exec_source, &exec_transform, &exec_sink)
