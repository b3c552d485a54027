#include <errno.h>
#include <stdio.h>

#include "cli/commands.h"
#include "cli/new.h"
#include "engine/engine.h"
#include "isolate/guest.h"
#include "shared/process/keeper.h"

#define PIPELINE_FLAGS (FLAG_SET | FLAG_STATE | FLAG_PLUGINS)
#define WORK_FLAGS (PIPELINE_FLAGS | FLAG_THREADS | FLAG_QUIET | FLAG_LOG_LEVEL | FLAG_LOG_FORMAT)
#define CLUSTER_FLAGS (FLAG_CLUSTER | FLAG_CLUSTER_NAME)
#define RUN_FLAGS                                                                                  \
    (WORK_FLAGS | FLAG_FRESH | FLAG_DRAIN | FLAG_UI | FLAG_WATCH | CLUSTER_FLAGS | FLAG_MACHINE |  \
     FLAG_PARTS)

static const struct command {
    const char *name, *usage, *summary;
    enum exit_status (*run)(const struct arguments *);
    size_t least_words, most_words;
    unsigned flags;
} commands[] = {
    {"run", "FILE|FOLDER", "Run a pipeline or a folder of them, or resume", command_run, 1, 1,
     RUN_FLAGS},
    {"top", "[FILE]", "Show how a running pipeline is doing", command_top, 0, 1, FLAG_STATE},
    {"tap", "STAGE[.PORT] [FILE]", "Print the records that pass a stage of a running pipeline",
     command_tap, 1, 2, FLAG_STATE},
    {"replay", "FILE", "Feed the records in rejected.jsonl through the pipeline again",
     command_replay, 1, 1, WORK_FLAGS},
    {"check", "FILE", "Check a pipeline without touching data, and describe it", command_check, 1,
     1, PIPELINE_FLAGS | FLAG_DOT | FLAG_FOR_CLUSTER},
    {"test", "[FILE|FOLDER...]", "Run .test files on a driven clock, and report in TAP",
     command_test, 0, SIZE_MAX, FLAG_PLUGINS | FLAG_THREADS},
    {"plugins", "[NAME]", "List the plugins, or one plugin's options", command_plugins, 0, 1,
     FLAG_PLUGINS | FLAG_MARKDOWN},
    {"new", "KIND NAME --lua|--c", "Write a folder with a working plugin"},
    {"state", "show|export|reset FILE [STAGE], or backup FILE DIR",
     "Look at, copy or drop saved state", command_state, 1, 3, FLAG_STATE},
    {"cluster", "status|pause|resume|rejected|import|export|reset FILE",
     "Look at or steer a pipeline on a cluster", command_cluster, 2, 2,
     PIPELINE_FLAGS | CLUSTER_FLAGS},
    {"controller", "", "Provision and scale pipelines on Kubernetes", command_controller},
};

static void list_commands(FILE *out) {
    (void)fputs("weir is a stream processor.\n\n", out);
    for (const struct command *command = commands; command < commands + COUNT_OF(commands);
         command++)
        (void)fprintf(out, "  weir %s %s\n      %s\n", command->name, command->usage,
                      command->summary);
    (void)fputs("\nFor a command's flags: weir COMMAND --help\n", out);
}

static enum exit_status obey(const struct command *command, char **words) {
    struct arguments arguments = {0};
    struct problem problem;
    enum exit_status status = EXIT_DONE;
    if (!arguments_parse(&arguments, words, command->flags, &problem)) {
        status = complain(EXIT_MISTAKE, "%s", problem.text);
    } else if (arguments.flags & FLAG_HELP) {
        printf("weir %s %s\n\n%s.\n\n", command->name, command->usage, command->summary);
        arguments_explain(command->flags);
    } else if (arguments.words.count < command->least_words ||
               arguments.words.count > command->most_words) {
        status = complain(EXIT_MISTAKE, "write weir %s %s", command->name, command->usage);
    } else {
        status = command->run(&arguments);
    }
    arguments_free(&arguments);
    return status;
}

/* `rest` has `count` words, and NULL after them. */
static int run_command(const char *word, int count, char **rest) {
    struct nearest nearest = {word};
    for (const struct command *command = commands; command < commands + COUNT_OF(commands);
         command++) {
        if (strcmp(word, command->name) == 0)
            return command->run ? (int)obey(command, rest) : command_new(count, rest);
        nearest_offer(&nearest, weir_str(command->name));
    }
    if (text_ends_with(word, ".conf"))
        return complain(EXIT_MISTAKE, "write weir run %s", word);
    return complain(EXIT_MISTAKE, "unknown command \"%s\"%s", word, nearest_hint(&nearest).text);
}

static int dispatch(int argc, char **argv) {
    const char *word = argc > 1 ? argv[1] : "";
    bool help = !strcmp(word, "--help") || !strcmp(word, "-h") || !strcmp(word, "help");
    if (help && argc > 2)
        return run_command(argv[2], 1, (char *[]){"--help", NULL});
    if (help || !*word) {
        list_commands(help ? stdout : stderr);
        return help ? EXIT_DONE : EXIT_MISTAKE;
    }
    if (!strcmp(word, "--version") || !strcmp(word, "version")) {
        printf("weir %s, plugin ABI %d.%d\n", PACKAGE_VERSION, WEIR_ABI_MAJOR, WEIR_ABI_MINOR);
        return EXIT_DONE;
    }
    return run_command(word, argc - 2, argv + 2);
}

int main(int argc, char **argv) {
    if (argc == 1 && strcmp(argv[0], KEEPER_NAME) == 0)
        keeper_main();
    if (argc > 1 && strcmp(argv[1], GUEST_FLAG) == 0)
        return guest_main(engine_api());
    int status = dispatch(argc, argv);
    if (fflush(stdout) != 0 || ferror(stdout))
        return complain(EXIT_FAILED, "cannot write to standard output: %s", strerror(errno));
    return status;
}
