/* A pipeline that has been read and checked: all that `weir check` knows, and the engine needs. */
#ifndef PLAN_PLAN_H
#define PLAN_PLAN_H

#include "base/log.h"
#include "plan/rules.h"
#include "plugin/instance.h"

struct edge {
    const struct stage *from;
    uint32_t port;
};

/* One of the plugins that make up a stage, as its configure() left it. */
struct part {
    const weir_plugin *plugin; /* NULL if the stage has no such part */
    const char *use;
    struct setting *settings;
    weir_setup setup;
};

enum part_role {
    PART_MAIN,
    PART_FORMAT,
    PART_PARSE,
    PART_COUNT,
};

struct stage {
    const char *name;
    weir_kind kind;
    size_t index; /* in its plan */
    const struct plan *plan;
    struct setting *settings;
    struct part parts[PART_COUNT];
    struct rules rules;
    struct time_style times;
    weir_facts facts;
    VECTOR(struct edge) inputs;
    struct ports ports;
    bool *port_read;
    const char *pattern;    /* the value of its `path` option, for glob(3) */
    const char *definition; /* state saved under another is refused */
    const char *wall_time;  /* why its results can depend on wall time, or NULL */
    bool orderable;         /* its records have times of their own, and are no window's results */
    bool by_arrival;        /* some of its records are timed by their arrival */
    struct context *host;   /* holds the rules */
    /* In a slice of a plan, as a cluster runs: it is an end of a buffer. As a source it relays
     * marks; as a sink it may pass them on. */
    bool crosses, passes_marks;
};

/* What a load of a table may be like, and not be taken for a broken one. */
struct table_standard {
    uint64_t least_rows, most_errors;
};

/* With a table's name, its folder in the pipeline's state folder. */
#define TABLE_FOLDER_PREFIX "table-"

/* A table's source, as a pipeline of its own with no sink. */
struct side_input {
    weir_table *table;
    struct plan *plan;
    int64_t refresh; /* NEVER, or 0 for whenever its files change */
    bool is_saved;   /* it has checkpoints, in its plan's own state folder */

    /* For its loader. */
    bool is_loaded;
    struct table_standard standard; /* set by the last good load */
};

struct cluster_rules {
    int64_t shards, buffer_size, replicas;
};

struct plan {
    struct arena arena;
    const struct setting *settings;
    struct cluster_rules cluster;
    const char *path, *name, *state_folder;
    int64_t checkpoint_interval, restarts;
    struct scope *scope;
    /* Sources, then transforms after those that they read, then sinks. */
    VECTOR(struct stage *) stages;
    size_t source_count;
    VECTOR(struct side_input *) tables;
    bool endless;
    bool adds_to_output; /* its sinks are told that the run is endless, though it is not */
};

struct plan_request {
    const weir_api *api;
    const char *path;
    const char *state_folder; /* or NULL */
    struct setting *settings; /* in place of the file's, or NULL; the plan changes and keeps them */
    const char *const *overrides, *const *plugin_folders;
    size_t override_count, plugin_folder_count;
    const weir_plugin *built_in; /* found by name before any in a folder */
    size_t built_in_count;
    /* May change the settings before they are checked. */
    void (*revise)(void *data, struct arena *arena, struct setting *root);
    void *revise_data;
    struct log_book *book; /* may be NULL */
    struct stamps *stamps; /* gets the files that are read or looked for; may be NULL */
    bool adds_to_output;
    bool only_settings; /* stop once the name and the state folder are known */
};

/* Touches no data. NULL if the pipeline has a mistake. */
struct plan *plan_load(const struct plan_request *request, struct problem *problem);
void plan_free(struct plan *plan);
/* Of a pipeline file that sets no `state`. */
const char *plan_default_state_folder(struct arena *arena, const char *path);

/* As log_in(), in the pipeline's book. */
#define plan_log(plan, ...) log_in((plan)->scope->book, __VA_ARGS__)

static inline bool stage_has(const struct stage *stage, weir_trait trait) {
    return stage->parts[PART_MAIN].setup.traits & trait;
}

/* A context of the stage, with no instance yet. */
struct context *stage_context(const struct stage *stage);
/* A configured instance of a part, or a context whose `status` says that there is none. */
struct context *stage_instantiate(const struct stage *stage, enum part_role role);

#endif
