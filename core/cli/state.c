/* weir state */
#include <dirent.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "base/log.h"
#include "cli/commands.h"
#include "cli/report.h"
#include "engine/barrier.h"
#include "io/disk.h"
#include "run/stash.h"
#include "state/export.h"

struct task {
    struct vault vault;
    const char *word; /* a stage or a folder, or NULL */
    struct problem problem;
};

static const weir_record *spaces_of(const struct vault *vault) {
    weir_value stages = value_member(vault->notes, "stages");
    return stages.type == WEIR_RECORD ? stages.record : NULL;
}

static bool check_stage(struct task *task) {
    const weir_record *spaces = spaces_of(&task->vault);
    if (!task->word || (spaces && shape_find(spaces->shape, weir_str(task->word)) >= 0))
        return true;
    struct nearest nearest = {task->word};
    for (size_t i = 0; spaces && i < spaces->shape->count; i++)
        nearest_offer(&nearest, spaces->shape->names[i]);
    return FAIL(&task->problem, "%s has no state of \"%s\"%s", task->vault.folder, task->word,
                nearest_hint(&nearest).text);
}

static void show_space(weir_text name, weir_value space) {
    weir_value lane = value_member(space, "lane"), feed = value_member(space, "feed");
    weir_value watermark = lane.type == WEIR_RECORD
                               ? value_member(lane, "watermark")
                               : value_member(value_member(feed, "watermark"), "time");
    bool has_time = watermark.type == WEIR_INT && watermark.integer != WEIR_TIME_START;
    weir_value definition = value_member(space, "definition");
    printf("%-16.*s %13s %13s  %-24s  %.*s\n", (int)name.size, name.data,
           figure((uint64_t)value_member(value_member(space, "account"), "in").integer).text,
           figure((uint64_t)value_member(space, "keys").integer).text,
           has_time ? time_text(watermark.integer).text : "-", (int)definition.size,
           definition.size ? definition.text : "");
}

static bool show(struct task *task) {
    const struct vault *vault = &task->vault;
    if (weir_is_null(vault->notes)) {
        printf("%s has no checkpoint.\n", vault->folder);
        return true;
    }
    weir_value phase = value_member(vault->notes, "phase");
    printf("%s: checkpoint %" PRIu64 " of %s, %.*s\n", vault->folder, vault->newest,
           time_text(value_member(vault->notes, "time").integer).text, (int)phase.size, phase.text);
    const weir_record *spaces = spaces_of(vault);
    if (spaces)
        printf("\n%-16s %13s %13s  %-24s  %s\n", "stage", "records in", "keys", "watermark",
               "saved for");
    for (size_t i = 0; spaces && i < spaces->shape->count; i++)
        if (!task->word || text_is(spaces->shape->names[i], task->word))
            show_space(spaces->shape->names[i], spaces->values[i]);
    return true;
}

static bool export(struct task *task) {
    return state_export(&task->vault, task->word, stdout, &task->problem);
}

static bool reset_stage(struct task *task) {
    struct vault *vault = &task->vault;
    struct arena arena = {0};
    struct shaper shaper = {0};
    const char *path = arena_printf(&arena, "stages.%s", task->word);
    const weir_record *notes = field_set(&shaper, &arena, vault->notes.record,
                                         field_new(&arena, &path, 1, WEIR_OPTIONAL), weir_absent());
    bool done = vault_publish(vault, weir_nested(notes), NULL, 0, vault->oldest, &task->problem);
    arena_free(&arena);
    return done;
}

static bool reset_all(struct task *task) {
    return vault_discard(&task->vault, &task->problem) &&
           stash_discard_all(task->vault.folder, &task->problem);
}

static bool reset(struct task *task) {
    if (!(task->word ? reset_stage(task) : reset_all(task)))
        return false;
    log_line(LOG_INFO, "dropped the state of %s", task->word ? task->word : "every stage");
    return true;
}

/* Such as what a sink has not yet delivered. */
static void list_own_files(struct vault *vault, weir_text stage, word_list *files) {
    const char *name = arena_printf(&vault->arena, "stage-%.*s", (int)stage.size, stage.data);
    DIR *folder = opendir(path_from(&vault->arena, vault->folder, name));
    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        struct stat status;
        if (fstatat(dirfd(folder), entry->d_name, &status, 0) == 0 && S_ISREG(status.st_mode))
            VECTOR_PUSH(*files) = path_from(&vault->arena, name, entry->d_name);
    }
    closedir(folder);
}

static bool copy_checkpoint(struct task *task) {
    const weir_record *spaces = spaces_of(&task->vault);
    word_list files = {0};
    for (size_t i = 0; spaces && i < spaces->shape->count; i++) {
        list_own_files(&task->vault, spaces->shape->names[i], &files);
        weir_value runs = value_member(spaces->values[i], "spilled");
        for (size_t j = 0; j < runs.size; j++) {
            weir_text name = weir_bytes(value_member(runs.items[j], "file"));
            size_t known = 0;
            while (known < files.count && !text_is(name, files.items[known]))
                known++;
            if (known == files.count)
                VECTOR_PUSH(files) = arena_string(&task->vault.arena, name);
        }
    }
    bool copied = vault_copy(&task->vault, files.items, files.count, task->word, &task->problem);
    free(files.items);
    return copied;
}

static bool back_up(struct task *task) {
    struct arena *arena = &task->vault.arena;
    stash_names tables = {0};
    stash_list(task->vault.folder, arena, &tables);
    bool copied = copy_checkpoint(task);
    for (size_t i = 0; copied && i < tables.count; i++) {
        struct task table = {.word = path_from(arena, task->word, tables.items[i])};
        copied = vault_open(&table.vault, path_from(arena, task->vault.folder, tables.items[i]),
                            VAULT_READ, &table.problem) &&
                 (!table.vault.newest || copy_checkpoint(&table));
        task->problem = table.problem;
        vault_close(&table.vault);
    }
    free(tables.items);
    return copied;
}

static const struct action {
    const char *name;
    bool (*run)(struct task *);
    enum vault_mode mode;
} actions[] = {
    {"show", show, VAULT_READ},
    {"export", export, VAULT_READ},
    {"backup", back_up, VAULT_READ},
    {"reset", reset, VAULT_WRITE},
};

static enum exit_status perform(const struct action *action, const char *folder, const char *word) {
    struct task task = {.word = word};
    /* Dropping everything must work on damaged state too. */
    enum vault_mode mode = action->mode == VAULT_WRITE && !word ? VAULT_REPLACE : action->mode;
    bool opened = vault_open(&task.vault, folder, mode, &task.problem);
    enum exit_status status = !opened                                         ? EXIT_FAILED
                              : action->run != back_up && !check_stage(&task) ? EXIT_MISTAKE
                              : action->run(&task)                            ? EXIT_DONE
                                                                              : EXIT_FAILED;
    vault_close(&task.vault);
    return status == EXIT_DONE ? status : complain(status, "%s", task.problem.text);
}

enum exit_status command_state(const struct arguments *arguments) {
    const char *const *words = arguments->words.items;
    size_t count = arguments->words.count;
    const struct action *action = actions;
    while (action < actions + COUNT_OF(actions) && strcmp(action->name, *words) != 0)
        action++;
    if (action < actions + COUNT_OF(actions))
        words++, count--;
    else
        action = count == 1 ? actions : NULL;
    if (!action || !count || (action->run == back_up && count != 2))
        return complain(EXIT_MISTAKE, "write weir state show|export|reset FILE [STAGE], or weir "
                                      "state backup FILE DIR");
    struct plan_request request = arguments_request(arguments, words[0]);
    request.only_settings = true;
    struct plan *plan = load_or_complain(request);
    if (!plan)
        return EXIT_MISTAKE;
    enum exit_status status = perform(action, plan->state_folder, count > 1 ? words[1] : NULL);
    plan_free(plan);
    return status;
}
