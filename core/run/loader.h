/* Fills a table from its source, and keeps it fresh, with an engine and a thread of its own. */
#ifndef RUN_LOADER_H
#define RUN_LOADER_H

#include "run/pilot.h"
#include "run/rejects.h"

struct loader;

/* `owner` is stopped if the table fails for good. Bad rows of the first load go to `rejects`,
 * unless the run is `resumed` and has them already. A table that an earlier loader has filled
 * keeps its rows. */
struct loader *loader_start(struct side_input *input, const struct engine_setup *setup,
                            struct rejects *rejects, bool resumed, struct pilot *owner);
/* Waits until the first version is there. False if the owner is stopped before that. */
bool loader_wait(struct loader *loader);
/* Stops and frees it. False if it had failed. */
bool loader_finish(struct loader *loader, struct problem *problem);

#endif
