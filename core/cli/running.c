#include "cli/running.h"

#include <glob.h>

#include "admin/control.h"
#include "io/disk.h"

static bool answers(struct arena *arena, const char *folder) {
    return !weir_is_null(
        control_ask(arena, folder, RECORD(arena, {"path", value_string("/healthz")})));
}

static const char *only_one_here(struct arena *arena, enum exit_status *status) {
    glob_t sockets = {0};
    const char *found = NULL, *another = NULL;
    glob("*/" CONTROL_FILE, 0, NULL, &sockets);
    for (size_t i = 0; i < sockets.gl_pathc; i++) {
        const char *folder = path_folder(arena, sockets.gl_pathv[i]);
        if (answers(arena, folder))
            *(found ? &another : &found) = folder;
    }
    globfree(&sockets);
    if (another)
        *status = complain(EXIT_MISTAKE, "pipelines run in both %s and %s; name one's file", found,
                           another);
    else if (!found)
        *status = complain(EXIT_FAILED,
                           "no pipeline runs in this folder; name its file, or give --state DIR");
    return another ? NULL : found;
}

/* A pipeline runs on while its file has a mistake, and that is when people look at it. */
static const char *folder_of(struct arena *arena, const struct arguments *arguments,
                             const char *file) {
    struct plan_request request = arguments_request(arguments, file);
    request.only_settings = true;
    struct problem problem;
    struct plan *plan = plan_load(&request, &problem);
    if (plan) {
        const char *folder = arena_string(arena, weir_str(plan->state_folder));
        plan_free(plan);
        return folder;
    }
    const char *usual = plan_default_state_folder(arena, file);
    if (answers(arena, usual))
        return usual;
    log_line(LOG_ERROR, "%s\nif it runs all the same, give --state DIR", problem.text);
    return NULL;
}

const char *running_folder(struct arena *arena, const struct arguments *arguments, const char *file,
                           enum exit_status *status) {
    const char *folder = arguments->state;
    if (!folder && !file)
        return only_one_here(arena, status);
    *status = EXIT_MISTAKE;
    if (!folder && !(folder = folder_of(arena, arguments, file)))
        return NULL;
    if (answers(arena, folder))
        return folder;
    *status = complain(EXIT_FAILED, "no pipeline of yours runs with its state in %s", folder);
    return NULL;
}
