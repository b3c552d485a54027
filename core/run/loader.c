#include "run/loader.h"

#include <glob.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "base/log.h"
#include "engine/emit.h"
#include "io/stamps.h"
#include "run/stash.h"
#include "table/table.h"

enum {
    LOOK_INTERVAL = 250, /* milliseconds between looks at a table's files */
    MOST_RESTLESS_LOOKS = 8,
};

#define UNUSABLE_ROWS "%" PRIu64 " of its rows cannot be used; the first is %s"

struct loader {
    struct collector collector;
    struct side_input *input;
    struct engine_setup setup;
    struct rejects *rejects; /* NULL while bad rows are not to be kept */
    struct pilot pilot, *owner;
    pthread_t thread;
    atomic_bool loaded;
    struct stash stash; /* if the input is saved */
    struct arena arena;
    struct field **key;
    weir_value *values;
    uint64_t rows, errors; /* of the present load */
    bool has_draft, failed;
    struct problem failure;
};

/* Reads a row's key into `values`. Gives an error record if a part is missing, or else NULL. */
static const weir_record *read_key(struct loader *loader, struct context *context,
                                   const weir_row *row) {
    const weir_table *table = loader->input->table;
    for (size_t i = 0; i < table->key_count; i++) {
        const struct field *field = loader->key[i];
        if (weir_is_null(loader->values[i] = field_get(loader->key[i], row->record)))
            return error_record(
                context->step->engine->accounts, context->scratch, row, (weir_text){0},
                arena_printf(context->scratch, "the key \"%s\" is missing%s", table->key[i],
                             field->found ? "" : nearest_hint(&field->nearest).text));
    }
    return NULL;
}

static void take(struct collector *collector, struct context *context, const struct edge *from,
                 const weir_row *row) {
    struct loader *loader = (struct loader *)collector;
    weir_table *table = loader->input->table;
    const weir_record *error =
        from->port == ERRORS_PORT ? row->record : read_key(loader, context, row);
    if (!error) {
        loader->rows += table_put(table, loader->values, row->record);
        loader->has_draft = true;
        if (loader->input->is_saved)
            stash_add(&loader->stash, row->record);
        return;
    }
    loader->errors++;
    if (loader->rejects)
        rejects_add(loader->rejects, error);
}

static void flush(struct collector *collector, struct context *context, struct barrier *barrier) {
    struct loader *loader = (struct loader *)collector;
    if (loader->input->plan->endless && loader->has_draft)
        table_upsert(loader->input->table);
    loader->has_draft = false;
    if (barrier)
        stash_save(&loader->stash, loader->input->table, barrier);
}

/* A row that lacks the key is from before that was changed, and is dropped. */
static void take_saved(void *data, const weir_record *row) {
    struct loader *loader = data;
    weir_table *table = loader->input->table;
    for (size_t i = 0; i < table->key_count; i++)
        loader->values[i] = field_get(loader->key[i], row);
    loader->rows += table_put(table, loader->values, row);
}

/* Puts the saved rows in the table, and has the engine go on from their checkpoint. */
static bool recall(struct loader *loader) {
    struct stash *stash = &loader->stash;
    if (!stash_open(stash, loader->input->plan->state_folder, take_saved, loader, &loader->failure))
        return false;
    table_replace(loader->input->table);
    loader->setup.vault = &stash->vault;
    loader->setup.notes = stash->vault.notes;
    loader->setup.can_resume = true;
    return true;
}

/* False if it was stopped, and with the failure if it is no good. */
static bool load(struct loader *loader, struct table_standard standard) {
    const char *name = loader->input->table->name;
    loader->rows = loader->errors = 0;
    *loader->failure.text = '\0';
    if (loader->input->is_saved && !recall(loader))
        return false;
    struct engine *engine = pilot_board(&loader->pilot, engine_new(&loader->setup));
    enum outcome outcome = engine_run(engine);
    if (outcome >= OUTCOME_RETRY)
        loader->failure = engine->failure;
    else if (loader->errors > standard.most_errors || (loader->errors && !loader->rows))
        problem_set(&loader->failure, "%s: " UNUSABLE_ROWS, name, loader->errors,
                    engine->accounts->first_error.text);
    else if (outcome == OUTCOME_ENDED && loader->rows < standard.least_rows)
        problem_set(&loader->failure, "%s: it has no rows", name);
    else if (loader->errors && loader->rejects)
        plan_log(loader->input->plan, LOG_WARNING, name, UNUSABLE_ROWS, loader->errors,
                 engine->accounts->first_error.text);
    pilot_board(&loader->pilot, NULL);
    return outcome == OUTCOME_ENDED && !*loader->failure.text;
}

static const char *log_suffix(const struct loader *loader) {
    return loader->input->plan->stages.items[0]->parts[PART_MAIN].setup.log_suffix;
}

/* Merely reading a database may create its log, or change the log's owner. */
static void add_log_facts(weir_buffer *facts, const char *database, const char *suffix) {
    char *real = realpath(database, NULL);
    weir_buffer path = {0};
    buffer_printf(&path, "%s%s", real ? real : database, suffix);
    struct stat status;
    if (stat(buffer_string(&path), &status) == 0 && status.st_size)
        buffer_printf(facts, "%jd %jd.%ld ", (intmax_t)status.st_size,
                      (intmax_t)status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
    free(path.data);
    free(real);
}

/* Changes whenever one of the files does, or a link leads elsewhere. */
static uint64_t fingerprint(const struct loader *loader) {
    const char *pattern = loader->input->plan->stages.items[0]->pattern;
    glob_t files;
    if (!pattern || glob(pattern, GLOB_NOCHECK, NULL, &files) != 0)
        return 0;
    weir_buffer facts = {0};
    for (size_t i = 0; i < files.gl_pathc; i++) {
        buffer_printf(&facts, "%" PRIu64 " ", stamp_of(files.gl_pathv[i]));
        if (log_suffix(loader))
            add_log_facts(&facts, files.gl_pathv[i], log_suffix(loader));
    }
    uint64_t hash = text_hash(buffer_text(&facts));
    free(facts.data);
    globfree(&files);
    return hash;
}

static void publish(struct loader *loader) {
    table_replace(loader->input->table);
    loader->input->standard = (struct table_standard){loader->rows > 0, loader->errors};
    loader->input->is_loaded = true;
}

static void keep_fresh(struct loader *loader, uint64_t tried) {
    const struct side_input *input = loader->input;
    bool is_database = log_suffix(loader);
    uint64_t seen = tried;
    int restless_looks = 0;
    while (pilot_pause(&loader->pilot, input->refresh ? input->refresh : LOOK_INTERVAL)) {
        uint64_t before = seen;
        seen = fingerprint(loader);
        /* A file that is being written is left until it has stood still for one look. A database
         * may never do that, and is whole at any time. */
        restless_looks = seen == before ? 0 : restless_looks + 1;
        bool overdue = is_database && restless_looks && restless_looks % MOST_RESTLESS_LOOKS == 0;
        if (!input->refresh && !overdue && (seen == tried || seen != before))
            continue;
        tried = overdue ? tried : seen;
        if (load(loader, input->standard) && (is_database || fingerprint(loader) == tried)) {
            publish(loader);
            continue;
        }
        table_abandon(input->table);
        if (*loader->failure.text)
            plan_log(input->plan, LOG_WARNING, NULL, "%s; the table stays as it was",
                     loader->failure.text);
    }
}

static void load_first(struct loader *loader) {
    if (load(loader, (struct table_standard){0, UINT64_MAX})) {
        publish(loader);
        loader->loaded = true;
        return;
    }
    table_abandon(loader->input->table);
    loader->failed = *loader->failure.text;
    if (loader->failed)
        pilot_stop(loader->owner);
}

static void *run(void *data) {
    struct loader *loader = data;
    uint64_t tried = loader->loaded ? 0 : fingerprint(loader);
    if (!loader->loaded)
        load_first(loader);
    loader->rejects = NULL;
    if (loader->loaded)
        keep_fresh(loader, tried);
    return NULL;
}

struct loader *loader_start(struct side_input *input, const struct engine_setup *setup,
                            struct rejects *rejects, bool resumed, struct pilot *owner) {
    const weir_table *table = input->table;
    struct loader *loader = NEW(struct loader);
    *loader = (struct loader){{take, flush},
                              input,
                              {input->plan, setup->loop, .notes = weir_null(),
                               .collector = &loader->collector, .threads = setup->threads},
                              resumed && !input->plan->endless ? NULL : rejects,
                              .owner = owner};
    pilot_init(&loader->pilot);
    loader->values = ARENA_NEW(&loader->arena, weir_value, table->key_count);
    loader->key = ARENA_NEW(&loader->arena, struct field *, table->key_count);
    for (size_t i = 0; i < table->key_count; i++)
        loader->key[i] = field_new(&loader->arena, &table->key[i], 1, WEIR_NEEDED);
    loader->loaded = input->is_loaded;
    loader->thread = thread_start(run, loader);
    return loader;
}

/* A source that never ends has given its first version when it first waits for more. */
static bool has_caught_up(struct loader *loader) {
    pthread_mutex_lock(&loader->pilot.lock);
    bool resting = loader->pilot.engine && engine_is_at_rest(loader->pilot.engine);
    pthread_mutex_unlock(&loader->pilot.lock);
    return resting;
}

bool loader_wait(struct loader *loader) {
    while (!(loader->input->plan->endless ? has_caught_up(loader) : loader->loaded))
        if (!pilot_pause(loader->owner, 1))
            return false;
    /* One that has been halted by a failure is at rest too. */
    return !loader->input->plan->endless || pilot_pause(loader->owner, 0);
}

bool loader_finish(struct loader *loader, struct problem *problem) {
    pilot_stop(&loader->pilot);
    pthread_join(loader->thread, NULL);
    bool sound = !loader->failed || FAIL(problem, "%s", loader->failure.text);
    if (loader->input->is_saved)
        stash_close(&loader->stash);
    arena_free(&loader->arena);
    free(loader);
    return sound;
}
