/* Tables as a function's side inputs: a file for each, which a thread keeps up to date. */
#ifndef NUMAFLOW_SIDE_INPUTS_H
#define NUMAFLOW_SIDE_INPUTS_H

#include "shared/link.h"

/* Ends with NULL. */
typedef const weir_table *const *table_list;

/* In configure(): the tables that the option `tables` names, or all if it is not given. NULL after
 * a mistake. */
table_list side_inputs_choose(weir_host *host, weir_list names);

/* Zero is stopped. */
struct side_inputs {
    table_list tables;
    uint64_t *versions;
    struct link link;
    weir_buffer folder;
};

/* Returns once the files are there. False if it has failed the run. */
bool side_inputs_start(struct side_inputs *inputs, weir_host *host, table_list tables,
                       const char *folder);
void side_inputs_stop(struct side_inputs *inputs);

#endif
