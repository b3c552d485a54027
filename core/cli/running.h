/* Finding a pipeline that another process runs. */
#ifndef CLI_RUNNING_H
#define CLI_RUNNING_H

#include "cli/arguments.h"

/* The state folder of `--state`, or of a pipeline file; or, if `file` is NULL, the only one in the
 * current folder that is in use. NULL, after saying why and with the status, if none runs there. */
const char *running_folder(struct arena *arena, const struct arguments *arguments, const char *file,
                           enum exit_status *status);

#endif
