/* A buffer's near end: a sink that deals rows and marks out to the shards of the next part.
 *
 * It stages a round in a file, which goes into the checkpoint, and publishes that on commit. So a
 * buffer holds only committed rows. Whoever repeats a commit sends the same messages again, and the
 * receiver knows them by their postmarks.
 */
#ifndef CLUSTER_SENDER_H
#define CLUSTER_SENDER_H

#include "engine/engine.h"

extern const weir_plugin sender_plugin;

struct step *sender_new(struct account *account, struct outlet input);

/* For any thread, while the engine lasts: has each of its senders broadcast a tick. */
void senders_tick(struct engine *engine);
/* Under the engine's lock: whether one of them waits for room in its buffer. */
bool senders_are_held_up(const struct engine *engine);

#endif
