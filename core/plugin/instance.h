/* Plugins at work: the host's side of each `weir_host`. */
#ifndef PLUGIN_INSTANCE_H
#define PLUGIN_INSTANCE_H

#include <stdatomic.h>
#include <weir.h>

#include "base/buffer.h"
#include "base/pool.h"
#include "config/setting.h"
#include "record/field.h"
#include "record/json_read.h"

/* What a pipeline's options can name. */
struct scope {
    const weir_api *api;
    struct catalog *catalog;
    struct log_book *book; /* may be NULL */
    VECTOR(const weir_model *) models;
    VECTOR(const weir_table *) tables;
    atomic_size_t state_size; /* of the stages that share the memory budget, in all engines */
};

enum {
    ERRORS_PORT = 1,
    LARGEST_FAMILY = 16,
};

/* A stage's ports, by number. The main one has the name "". */
struct ports {
    struct arena *arena; /* for new names; NULL once no more can be declared */
    VECTOR(const char *) names;
};

/* Declares the port if that is still possible, and else gives -1 for an unknown one. */
int32_t ports_find(struct ports *ports, const char *name);

/* Where in the stream the current callback stands. The engine keeps it. */
struct turn {
    uint32_t position, last_position; /* between which its records go */
    int64_t time;                     /* of a record that is emitted with no cause */
    int64_t watermark, arrived;
    bool ending;
    const weir_record *abridged; /* the current record, if the plugin was given only part of it */
    const weir_row *whole;       /* has the record to emit or reject in its place */
};

/* What a plugin shares with those inside it, such as a window with its triggers. It belongs to one
 * thread at a time. */
struct context {
    struct arena *scratch;   /* `lasting`, until the engine says otherwise */
    struct batch *out;       /* where records go, if they can be emitted now */
    struct store *store;     /* NULL if there is no state */
    struct step *step;       /* the engine's, which runs it */
    struct context *partner; /* which its step runs together with it, if any */
    weir_status status;      /* of the first failure */
    struct turn turn;
    bool closed;

    const struct scope *scope;
    weir_facts facts;
    struct ports *ports;
    struct arena lasting;
    struct pool pool;
    struct shaper shaper;
    struct json_reader json;
    struct problem failure;
    struct problem refusal;           /* for weir_error() */
    VECTOR(struct instance *) family; /* a parent comes before its children */
    VECTOR(struct field *) fields;
    VECTOR(weir_mapping *) mappings;
    VECTOR(weir_expression *) expressions;
    VECTOR(uint32_t) ceded; /* see weir_partition_cede() */
    weir_buffer definition; /* the options that define the state, as text */
};

struct instance {
    weir_host host;
    struct context *context;
    const weir_plugin *plugin;
    void *self;
    uint32_t member; /* its place in the family */
    bool configured;
    const struct setting *settings;
    weir_facts facts;
    weir_setup setup;
    weir_child as_child;
};

static inline struct instance *instance_of(weir_host *host) {
    return (struct instance *)host;
}

static inline struct context *context_of(weir_host *host) {
    return instance_of(host)->context;
}

/* The instance that the others are inside. */
static inline struct instance *context_head(const struct context *context) {
    return context->family.items[0];
}

struct context *context_new(const struct scope *scope, const weir_facts *facts,
                            struct ports *ports);
/* Closes its instances, children first. */
void context_close(struct context *context);
/* Closes them too, if need be. */
void context_free(struct context *context);
/* Opens its instances, children first. */
bool context_open(struct context *context);

/* A field that is owned by the context, and reported if no record has it. */
struct field *context_field(struct context *context, const char *const *names, size_t count,
                            weir_need need);

/* Gives its facts the fields of `key`. */
void context_set_key(struct context *context, const char *const *names, size_t count);

/* Only the first failure counts. One with a `place` is a mistake in the pipeline. */
__attribute__((format(printf, 4, 0))) void context_vfail(struct context *context,
                                                         weir_status status,
                                                         const struct setting *place,
                                                         const char *format, va_list arguments);
/* These give false. */
__attribute__((format(printf, 2, 3))) bool context_fail(struct context *context, const char *format,
                                                        ...);
__attribute__((format(printf, 3, 4))) bool
context_mistake(struct context *context, const struct setting *place, const char *format, ...);

/* Takes note of what a callback returned. False if it, or anything before it, has failed. */
static inline bool context_check(struct context *context, weir_status returned) {
    if (returned >= WEIR_RETRY && context->status == WEIR_OK)
        context_fail(context, "the plugin failed without giving a reason");
    return context->status == WEIR_OK;
}

/* A zeroed instance. With no plugin it is just a way to the host's functions. */
struct instance *instance_new(struct context *context, const weir_plugin *plugin,
                              const struct setting *settings, const char *use);
/* Fills it with its options, and runs configure() on its `setup`. */
bool instance_configure(struct instance *instance);

/* One key's state as a checkpoint has it, and back into zeroed memory. */
weir_value instance_save_state(struct instance *instance, void *state);
bool instance_load_state(struct instance *instance, void *state, weir_value saved);

#endif
