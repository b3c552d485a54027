/* Looking at a transform's keys while it runs. For one thread at a time, which is no worker. A
 * look gives false or WEIR_ABSENT if the engine is not running, or the stage is too busy. */
#ifndef ENGINE_INSPECT_H
#define ENGINE_INSPECT_H

#include "engine/engine.h"

/* Whether the stage has keys to look at. */
bool inspect_can(const struct account *account);

enum {
    MOST_LISTED_KEYS = 100
};

/* Set only the arena. */
struct key_listing {
    struct arena *arena;
    weir_text keys[MOST_LISTED_KEYS];
    size_t shown, count;
    int64_t deadline; /* for all that are added to it */
};

/* Adds the stage's keys. */
bool inspect_keys(struct account *account, struct key_listing *listing);
/* How many keys there are, and the first few. */
weir_value key_listing_value(struct key_listing *listing, const struct stage *stage);

/* What is kept and pending for the key whose fields are in this array. */
weir_value inspect_key(struct account *account, struct arena *arena, weir_value fields);
unsigned inspect_group(struct arena *arena, weir_value fields);

#endif
