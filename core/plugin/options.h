/* From settings to the members of an instance, by tables of weir_option. A mistake fails the
 * instance's context. */
#ifndef PLUGIN_OPTIONS_H
#define PLUGIN_OPTIONS_H

#include "plugin/instance.h"

/* Fills `target` from the instance's settings, and makes the children that they name. */
bool options_bind(struct instance *instance, const weir_option *options, void *target);

/* The tables that one group of settings may draw on. A table may be NULL. */
struct vocabulary {
    const weir_option *tables[16];
    size_t count;
    bool partial; /* more may follow, so only what looks like a slip is a mistake */
};

static inline void vocabulary_add(struct vocabulary *vocabulary, const weir_option *options) {
    vocabulary->tables[vocabulary->count++] = options;
}

/* Refuses a setting that no table has. */
bool options_check_names(struct context *context, const struct setting *group,
                         const struct vocabulary *vocabulary);

/* Finds the plugin that a stage's or a child's settings name. NULL if that fails. */
const weir_plugin *options_find_plugin(struct context *context, struct setting *settings,
                                       weir_kind kind);

/* Just `use`. */
extern const weir_option use_options[];

/* Finds the table with this name. */
const weir_table *scope_table(const struct scope *scope, const char *name, struct problem *problem);

#endif
