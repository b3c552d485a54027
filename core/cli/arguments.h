/* The command line, and what the commands share. */
#ifndef CLI_ARGUMENTS_H
#define CLI_ARGUMENTS_H

#include "base/exit_status.h"
#include "cluster/terms.h"
#include "plan/plan.h"

enum flag {
    FLAG_SET = 1 << 0,
    FLAG_STATE = 1 << 1,
    FLAG_PLUGINS = 1 << 2,
    FLAG_FRESH = 1 << 3,
    FLAG_DRAIN = 1 << 4,
    FLAG_THREADS = 1 << 5,
    FLAG_QUIET = 1 << 6,
    FLAG_MARKDOWN = 1 << 7,
    FLAG_HELP = 1 << 8,
    FLAG_UI = 1 << 9,
    FLAG_WATCH = 1 << 10,
    FLAG_LOG_LEVEL = 1 << 11,
    FLAG_LOG_FORMAT = 1 << 12,
    FLAG_DOT = 1 << 13,
    FLAG_CLUSTER = 1 << 14,
    FLAG_CLUSTER_NAME = 1 << 15,
    FLAG_MACHINE = 1 << 16,
    FLAG_PARTS = 1 << 17,
    FLAG_FOR_CLUSTER = 1 << 18,
};

typedef VECTOR(const char *) word_list;

struct arguments {
    word_list words; /* those that are no flag, after the command's own */
    word_list overrides, plugin_folders;
    const char *state, *ui;
    struct cluster_terms cluster;
    size_t threads;
    enum log_level log_level;
    bool logs_json;
    unsigned flags; /* that were given */
};

bool arguments_parse(struct arguments *arguments, char **words, unsigned allowed,
                     struct problem *problem);
void arguments_free(struct arguments *arguments);
/* Writes a line for each of these flags. */
void arguments_explain(unsigned flags);

struct plan_request arguments_request(const struct arguments *arguments, const char *path);
/* NULL, after saying why, if the pipeline has a mistake. */
struct plan *load_or_complain(struct plan_request request);

/* Writes a line to standard error, and gives the status. */
__attribute__((format(printf, 2, 3))) enum exit_status complain(enum exit_status status,
                                                                const char *format, ...);

#endif
