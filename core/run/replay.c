#include "run/replay.h"

#include <stdio.h>
#include <unistd.h>

#include "io/disk.h"
#include "record/value.h"
#include "run/rejects.h"
#include "run/replay_source.h"

static const struct stage *stage_named(const struct plan *plan, weir_text name) {
    for (size_t i = 0; i < plan->stages.count; i++)
        if (text_is(name, plan->stages.items[i]->name))
            return plan->stages.items[i];
    return NULL;
}

static bool take_sample(struct replay *replay, weir_value line, struct problem *problem) {
    weir_value name = value_member(line, "stage"), record = value_member(line, "record");
    if (name.type != WEIR_TEXT)
        return FAIL(problem, "it names no stage");
    const struct stage *stage = stage_named(replay->original, weir_bytes(name));
    if (stage && !replay->samples[stage->index].present)
        replay->samples[stage->index] = (struct sample){
            true, record.type == WEIR_RECORD ? value_copy(&replay->arena, record).record : NULL};
    /* A table's rows are read anew in any case. */
    for (size_t i = 0; !stage && i < replay->original->tables.count; i++)
        if (text_is(weir_bytes(name), replay->original->tables.items[i]->table->name))
            return true;
    return stage || FAIL(problem, "there is no stage \"%.*s\"", SHOWN(weir_bytes(name)));
}

static bool survey_file(struct replay *replay, const char *path, struct problem *problem) {
    FILE *file = fopen(path, "rbe");
    if (!file)
        return disk_failed(problem, "read", path);
    struct json_reader reader = {&(struct shaper){0}, problem};
    char *text = NULL;
    size_t capacity = 0, number = 0;
    bool sound = true;
    for (ssize_t size; sound && (size = getline(&text, &capacity, file)) >= 0;) {
        struct arena scratch = {0};
        weir_text bytes = arena_text(&scratch, text_trimmed((weir_text){text, (size_t)size}));
        weir_value line;
        number++;
        problem_set(problem, "text follows the JSON");
        if (bytes.size && (json_read(&reader, &scratch, bytes, &line) != bytes.size ||
                           !take_sample(replay, line, problem)))
            sound = FAIL(problem, "%s:%zu: %s", path, number, problem->text);
        arena_free(&scratch);
    }
    json_reader_free(&reader);
    free(text);
    (void)fclose(file);
    return sound;
}

/* The pipeline's own come first, and then what an earlier replay has set aside again. */
static const char *next_to_replay(struct replay *replay) {
    const char *again = path_from(&replay->arena, replay->folder, REJECTS_FILE);
    const char *own = path_from(&replay->arena, replay->original->state_folder, REJECTS_FILE);
    return access(own, F_OK) != 0 && access(again, F_OK) == 0 ? again : own;
}

bool replay_survey(struct replay *replay, const struct plan *original, struct problem *problem) {
    *replay = (struct replay){.original = original};
    struct arena *arena = &replay->arena;
    replay->folder = path_from(arena, original->state_folder, "replay");
    replay->input = path_from(arena, replay->folder, "input.jsonl");
    replay->samples = ARENA_NEW(arena, struct sample, original->stages.count);
    replay->resumes = access(replay->input, F_OK) == 0;
    const char *path = replay->resumes ? replay->input : next_to_replay(replay);
    return access(path, F_OK) == 0 ? survey_file(replay, path, problem)
                                   : FAIL(problem, "there is nothing to replay: no %s", path);
}

static void add_text(struct arena *arena, struct setting *parent, const char *name,
                     const char *text) {
    setting_add(arena, parent, name, SETTING_TEXT, parent->place)->text = text;
}

/* Makes `group` a source of a stage's records, with some of the options in `like`. */
static void make_source(const struct replay *replay, struct arena *arena, struct setting *group,
                        const char *stage, struct setting like, size_t option_count) {
    static const char *const kept[] = {"time",  "time_unit", "time_format", "time_zone",
                                       "model", "types",     "parse"};
    *group = (struct setting){group->name, SETTING_GROUP, .next = group->next, .place = like.place};
    add_text(arena, group, "use", replay_source.name);
    add_text(arena, group, "path", replay->input);
    add_text(arena, group, "stage", stage);
    for (size_t i = 0; i < LESSER(option_count, COUNT_OF(kept)); i++) {
        const struct setting *option = setting_member(&like, kept[i]);
        if (option) {
            struct setting *copy = setting_add(arena, group, NULL, SETTING_TEXT, like.place);
            *copy = *option;
            copy->next = NULL;
        }
    }
}

/* A record from the middle of a pipeline has its event time only if it still has the field. */
static const struct stage *timekeeper(struct replay *replay, const weir_record *sample) {
    for (size_t i = 0; sample && i < replay->original->source_count; i++) {
        const struct stage *source = replay->original->stages.items[i];
        if (source->rules.time &&
            !weir_is_null(field_get(
                field_new(&replay->arena, &source->rules.time, 1, WEIR_OPTIONAL), sample)))
            return source;
    }
    return NULL;
}

static void rewire(struct replay *replay, struct arena *arena, struct setting *root,
                   const struct stage *stage) {
    enum {
        TIME_OPTIONS = 4
    };
    struct setting *sources = setting_member(root, "sources");
    struct setting *group = setting_member(
        setting_member(root, stage->kind == WEIR_SINK ? "sinks" : "transforms"), stage->name);
    setting_use(arena, group, &(struct problem){""});
    struct setting *from = setting_member(group, "from");
    from = from ? from : setting_add(arena, group, "from", SETTING_LIST, group->place);
    *from = (struct setting){"from", SETTING_LIST, .next = from->next, .place = from->place};
    for (size_t i = 0; i < stage->inputs.count; i++) {
        struct edge edge = stage->inputs.items[i];
        add_text(
            arena, from, NULL,
            arena_printf(arena, "%s.%s", edge.from->name, edge.from->ports.names.items[edge.port]));
    }
    if (!replay->samples[stage->index].present)
        return;
    const char *name = arena_printf(arena, "(%s)", stage->name);
    const struct stage *like = timekeeper(replay, replay->samples[stage->index].record);
    add_text(arena, from, NULL, name);
    make_source(replay, arena, setting_add(arena, sources, name, SETTING_GROUP, group->place),
                stage->name, like ? *like->settings : *group, like ? TIME_OPTIONS : 0);
}

static void revise(void *data, struct arena *arena, struct setting *root) {
    struct replay *replay = data;
    EACH_SETTING (source, setting_member(root, "sources"))
        make_source(replay, arena, source, source->name, *source, SIZE_MAX);
    for (size_t i = replay->original->source_count; i < replay->original->stages.count; i++)
        rewire(replay, arena, root, replay->original->stages.items[i]);
}

void replay_request(struct replay *replay, struct plan_request *request) {
    request->state_folder = replay->folder;
    request->built_in = &replay_source;
    request->built_in_count = 1;
    request->revise = revise;
    request->revise_data = replay;
    request->adds_to_output = true;
}

bool replay_begin(struct replay *replay, struct problem *problem) {
    if (replay->resumes)
        return true;
    const char *path = next_to_replay(replay);
    struct vault vault;
    /* The last replay's state goes first, or a crash would leave it to be taken for this one's. */
    bool begun = vault_open(&vault, replay->folder, VAULT_REPLACE, problem) &&
                 vault_discard(&vault, problem) &&
                 (rename(path, replay->input) == 0 || disk_failed(problem, "move", path)) &&
                 disk_sync_folder(replay->folder, problem);
    vault_close(&vault);
    return begun;
}

bool replay_end(const struct replay *replay, struct problem *problem) {
    return rejects_file_away(replay->input, replay->original->state_folder, "replayed", problem) &&
           disk_sync_folder(replay->folder, problem);
}

void replay_free(struct replay *replay) {
    arena_free(&replay->arena);
}
