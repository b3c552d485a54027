#include "kubernetes/errand.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/units.h"
#include "io/clock.h"
#include "io/disk.h"
#include "kubernetes/vet.h"
#include "kubernetes/visit.h"

#define INTERVAL (2 * SECOND)

enum {
    MOST_SECONDS = 60
};

struct errand {
    uint64_t object; /* a digest of its uid */
    enum errand_kind kind;
    bool is_wanted;
    uint64_t request; /* a digest of the last one */
    pid_t process;    /* 0 if none runs */
    int letter;       /* a file in memory with the request, which the answer replaces */
    int64_t ended;
    struct arena arena;
    weir_value answer;
};

static struct errand *errand_for(struct errands *errands, weir_value object,
                                 enum errand_kind kind) {
    uint64_t uid = tree_digest(AT(object, "metadata", "uid"));
    for (size_t i = 0; i < errands->all.count; i++)
        if (errands->all.items[i]->object == uid && errands->all.items[i]->kind == kind)
            return errands->all.items[i];
    struct errand *errand = NEW(struct errand);
    *errand = (struct errand){uid, kind};
    return VECTOR_PUSH(errands->all) = errand;
}

weir_value errands_answer(struct errands *errands, weir_value object, enum errand_kind kind) {
    struct errand *errand = errand_for(errands, object, kind);
    errand->is_wanted = true;
    return errand->answer;
}

static const char *path_of(struct arena *arena, int descriptor) {
    return arena_printf(arena, "/proc/self/fd/%d", descriptor);
}

static bool read_letter(struct arena *arena, int letter, weir_value *value) {
    weir_buffer json = {0};
    bool was_read = disk_read_file(path_of(arena, letter), &json, &(struct problem){""}) &&
                    tree_parse(arena, buffer_text(&json), value);
    free(json.data);
    return was_read;
}

static bool write_letter(struct arena *arena, int letter, weir_value value) {
    return ftruncate(letter, 0) == 0 && lseek(letter, 0, SEEK_SET) == 0 &&
           disk_write(letter, tree_print(arena, value), "an errand", &(struct problem){""});
}

static void settle(struct errand *errand, weir_value answer) {
    arena_free(&errand->arena);
    errand->answer = value_copy(&errand->arena, answer);
    errand->ended = clock_steady();
    errand->process = 0;
}

static void settle_as_failed(struct errand *errand, struct arena *arena, const char *error) {
    settle(errand, JSON(arena, "{'error': $}", value_string(error)));
}

/* Puts {base64} in the place of each {name, key}. Gives the reason if it cannot, and else NULL. */
static const char *read_secrets(struct client *client, struct arena *arena, weir_value space,
                                weir_value *login) {
    *login = value_copy(arena, *login);
    for (size_t i = 0; is_there(*login) && i < login->record->shape->count; i++) {
        weir_value *source = (weir_value *)&login->record->values[i];
        if (source->type != WEIR_RECORD)
            continue;
        weir_value name = AT(*source, "name"), key = AT(*source, "key");
        struct response secret = client_call(
            client, arena, METHOD_GET, resource_path(arena, SECRETS, space, name), weir_absent());
        weir_value coded = AT(secret.body, "data", string_in(arena, key));
        if (secret.error)
            return secret.error;
        if (!is_there(coded))
            return arena_printf(arena, "the Secret \"%.*s\" has no key \"%.*s\"", SPELT(name),
                                SPELT(key));
        *source = JSON(arena, "{'base64': $}", coded);
    }
    return NULL;
}

/* Gives 0 or an errno. */
static int spawn(struct errand *errand) {
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, errand->letter, STDIN_FILENO);
    posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
    int error = posix_spawn(&errand->process, "/proc/self/exe", &actions, NULL,
                            (char *[]){MANAGER, ERRAND_FLAG, NULL}, (char *[]){NULL});
    posix_spawn_file_actions_destroy(&actions);
    return error;
}

static const char *start(struct errand *errand, struct arena *arena, weir_value letter) {
    errand->letter = memfd_create("errand", MFD_CLOEXEC);
    int error =
        errand->letter >= 0 && write_letter(arena, errand->letter, letter) ? spawn(errand) : errno;
    if (error && errand->letter >= 0)
        close(errand->letter);
    return error ? arena_printf(arena, "the controller cannot start a process: %s", strerror(error))
                 : NULL;
}

void errands_ask(struct errands *errands, weir_value object, enum errand_kind kind,
                 weir_value request) {
    struct errand *errand = errand_for(errands, object, kind);
    uint64_t digest = tree_digest(request);
    if (errand->process || (digest == errand->request && clock_steady() - errand->ended < INTERVAL))
        return;
    errand->request = digest;
    struct arena arena = {0};
    weir_value login = AT(request, "login");
    const char *error = read_secrets(errands->client, &arena, namespace_of(object), &login);
    if (!error)
        error = start(
            errand, &arena,
            JSON(&arena, "{'kind': $, 'request': $, 'login': $}", weir_int(kind), request, login));
    if (error)
        settle_as_failed(errand, &arena, error);
    arena_free(&arena);
}

static bool collect(struct errand *errand) {
    int status;
    if (!errand->process || waitpid(errand->process, &status, WNOHANG) <= 0)
        return false;
    struct arena arena = {0};
    weir_value answer;
    if (status == 0 && read_letter(&arena, errand->letter, &answer))
        settle(errand, answer);
    else if (WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM)
        settle_as_failed(errand, &arena, arena_printf(&arena, "no answer in %d s", MOST_SECONDS));
    else
        settle_as_failed(errand, &arena, "the controller's process for it has crashed");
    close(errand->letter);
    arena_free(&arena);
    return true;
}

bool errands_collect(struct errands *errands) {
    bool has_news = false;
    for (size_t i = 0; i < errands->all.count; i++)
        has_news |= collect(errands->all.items[i]);
    return has_news;
}

static void errand_free(struct errand *errand) {
    if (errand->process) {
        kill(errand->process, SIGKILL);
        waitpid(errand->process, NULL, 0);
        close(errand->letter);
    }
    arena_free(&errand->arena);
    free(errand);
}

void errands_sweep(struct errands *errands) {
    for (size_t i = errands->all.count; i--;) {
        struct errand *errand = errands->all.items[i];
        if (errand->is_wanted) {
            errand->is_wanted = false;
            continue;
        }
        errand_free(errand);
        errands->all.items[i] = errands->all.items[--errands->all.count];
    }
}

void errands_end(struct errands *errands) {
    for (size_t i = 0; i < errands->all.count; i++)
        errand_free(errands->all.items[i]);
    free((void *)errands->all.items);
    *errands = (struct errands){errands->client};
}

int errand_main(void) {
    alarm(MOST_SECONDS);
    struct arena arena = {0};
    weir_value letter;
    bool is_done = read_letter(&arena, STDIN_FILENO, &letter);
    if (is_done) {
        weir_value request = AT(letter, "request");
        is_done = write_letter(&arena, STDIN_FILENO,
                               int_in(AT(letter, "kind")) == ERRAND_CHECK
                                   ? vet(&arena, request)
                                   : visit(&arena, request, AT(letter, "login")));
    }
    arena_free(&arena);
    return is_done ? EXIT_SUCCESS : EXIT_FAILURE;
}
