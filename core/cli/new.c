#include "cli/new.h"

#include <ctype.h>
#include <errno.h>
#include <libgen.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/embedded.h"
#include "base/log.h"
#include "base/problem.h"
#include "base/text.h"

#define USAGE "usage: weir new source|transform|trigger|sink|format|reducer NAME --lua|--c"

enum {
    EXIT_USAGE = 2,
    LONGEST_NAME = 64
};

struct request {
    const char *kind, *name, *language;
};

/* The files of sdk/templates. A path is LANGUAGE/KIND/FILE, where the language "any" serves both;
 * or LANGUAGE/FILE, for every kind. */
extern const struct embedded_file template_files[];

/* What stands for what in a template. */
struct blank {
    const char *mark, *text;
};

static bool check_kind(const char *kind, struct problem *problem) {
    static const char *const kinds[] = {"source", "transform", "trigger",
                                        "sink",   "format",    "reducer"};
    struct nearest nearest = {kind};
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        if (strcmp(kind, kinds[i]) == 0)
            return true;
        nearest_offer(&nearest, weir_str(kinds[i]));
    }
    return FAIL(problem, "\"%s\" is no kind of plugin%s", kind, nearest_hint(&nearest).text);
}

/* The name goes unquoted into a Makefile, and into the strings of C, Lua and the pipeline. */
static bool check_name(const char *name, struct problem *problem) {
    bool fit = isalpha((unsigned char)name[0]) && strlen(name) <= LONGEST_NAME;
    for (const char *at = name; *at; at++)
        fit &= isalnum((unsigned char)*at) || *at == '_' || *at == '-';
    return fit || FAIL(problem,
                       "\"%s\" cannot name a plugin; use up to %d ASCII letters, digits, _ and -, "
                       "starting with a letter",
                       name, LONGEST_NAME);
}

static bool read_request(int argc, char **argv, struct request *request, struct problem *problem) {
    for (int i = 0; i < argc; i++) {
        const char **word = request->kind ? &request->name : &request->kind;
        if (strcmp(argv[i], "--lua") == 0 || strcmp(argv[i], "--c") == 0)
            word = &request->language;
        else if (argv[i][0] == '-')
            return FAIL(problem, "unknown option \"%s\"", argv[i]);
        if (*word)
            return FAIL(problem, "\"%s\" is one argument too many", argv[i]);
        *word = word == &request->language ? argv[i] + strlen("--") : argv[i];
    }
    if (!request->name)
        return FAIL(problem, "give the plugin's kind and name");
    return check_kind(request->kind, problem) && check_name(request->name, problem) &&
           (request->language || FAIL(problem, "choose --lua or --c"));
}

/* Where this program's own SDK is described, in a build tree or under any prefix. Empty if a
 * Makefile could not hold the path. */
static const char *pkgconfig_folder(struct arena *arena) {
    char *program = realpath("/proc/self/exe", NULL);
    if (!program)
        return "";
    const char *folder = arena_string(arena, weir_str(dirname(program)));
    free(program);
    if (strpbrk(folder, "$#:\\\n"))
        return "";
    bool in_build_tree = access(arena_printf(arena, "%s/weir-uninstalled.pc", folder), F_OK) == 0;
    return in_build_tree ? folder : arena_printf(arena, "%s/%s", folder, PKGCONFIG_FROM_BIN);
}

static const char *filled(struct arena *arena, const char *text, const struct blank *blanks) {
    weir_buffer out = {0};
    while (*text) {
        const struct blank *blank = blanks;
        while (blank->mark && strncmp(text, blank->mark, strlen(blank->mark)) != 0)
            blank++;
        buffer_add(&out, blank->mark ? weir_str(blank->text) : (weir_text){text, 1});
        text += blank->mark ? strlen(blank->mark) : 1;
    }
    const char *result = arena_string(arena, buffer_text(&out));
    free(out.data);
    return result;
}

/* The file's own name if it is part of what was asked for, or NULL. */
static const char *wanted_as(struct arena *arena, const struct request *request, const char *path) {
    const char *name = strrchr(path, '/');
    weir_text folder = {path, (size_t)(name - path)};
    bool wanted = text_is(folder, request->language) ||
                  text_is(folder, arena_printf(arena, "%s/%s", request->language, request->kind)) ||
                  text_is(folder, arena_printf(arena, "any/%s", request->kind));
    return wanted ? name + 1 : NULL;
}

static bool write_file(const char *path, const char *text) {
    FILE *file = fopen(path, "wx");
    if (!file)
        return false;
    bool written = fputs(text, file) != EOF;
    return fclose(file) == 0 && written;
}

static int write_folder(struct arena *arena, const struct request *request) {
    if (mkdir(request->name, 0777) != 0) {
        bool exists = errno == EEXIST;
        log_line(LOG_ERROR, "weir new: cannot make the folder %s: %s", request->name,
                 exists ? "it exists; choose another name or move it away" : strerror(errno));
        return exists ? EXIT_USAGE : EXIT_FAILURE;
    }
    bool is_c = strcmp(request->language, "c") == 0;
    const struct blank in_names[] = {{"NAME", request->name}, {0}};
    const struct blank in_texts[] = {
        {"@NAME@", request->name},
        {"@PLUGIN@", arena_printf(arena, "%s.%s", request->name, is_c ? "so" : "lua")},
        {"@PKGCONFIG@", pkgconfig_folder(arena)},
        {0},
    };
    for (const struct embedded_file *file = template_files; file->path; file++) {
        const char *name = wanted_as(arena, request, file->path);
        if (!name)
            continue;
        const char *path =
            arena_printf(arena, "%s/%s", request->name, filled(arena, name, in_names));
        if (!write_file(path, filled(arena, file->text, in_texts))) {
            log_line(LOG_ERROR, "weir new: cannot write %s: %s", path, strerror(errno));
            return EXIT_FAILURE;
        }
    }
    log_line(LOG_INFO, "Wrote %s/%s.%s. Try it:\n  cd %s && %sweir run pipeline.conf && weir test",
             request->name, request->name, request->language, request->name,
             is_c ? "make && " : "");
    return EXIT_SUCCESS;
}

int command_new(int argc, char **argv) {
    struct request request = {0};
    struct problem problem;
    if (argc == 1 && (strcmp(argv[0], "--help") == 0 || strcmp(argv[0], "-h") == 0))
        return puts(USAGE) == EOF;
    if (!read_request(argc, argv, &request, &problem)) {
        log_line(LOG_ERROR, "weir new: %s\n" USAGE, problem.text);
        return EXIT_USAGE;
    }
    struct arena arena = {0};
    int status = write_folder(&arena, &request);
    arena_free(&arena);
    return status;
}
