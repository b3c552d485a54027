/* Any program as a stage, with a format on its standard streams. */
#ifndef PROCESS_EXEC_H
#define PROCESS_EXEC_H

#include "shared/process/child.h"

extern const weir_plugin exec_source, exec_transform, exec_sink;

#define SUCCESS_OPTION(instance)                                                                   \
    WEIR_OPTION(instance, success, INT, .flags = WEIR_LIST, .max = 255,                            \
                .help = "Exit statuses besides 0 that are no failure (default: 1 for grep)")

/* Gives a child that has read all a moment to end by itself, before its input is closed. */
bool exec_quits(struct child *child);

/* Stops a child that has ended. True if it read all that it was given, and exited with 0 or one of
 * the statuses in `success`. */
bool exec_collect(struct child *child, weir_list success);

#endif
