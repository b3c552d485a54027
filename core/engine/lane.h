/* The step that runs a stage with state. It sees every batch in order, takes the rows of its own
 * key groups, and gives each row and timer its turn. */
#ifndef ENGINE_LANE_H
#define ENGINE_LANE_H

#include "engine/engine.h"
#include "engine/parcels.h"
#include "engine/share.h"

struct lane {
    struct step step;
    struct context *context;
    struct instance *instance;
    struct store *store;
    size_t index, count;
    bool owns[GROUP_COUNT];
    bool keys_to_end; /* WEIR_ENDS_KEYS is still to be obeyed */
    bool keyed, ordered, one_by_one;
    int64_t yield;       /* 1 with WEIR_TIMERS_YIELD */
    struct calls *calls; /* with WEIR_WAITS */
    struct projection projection;
    struct parcels parcels; /* for results, if there are other lanes */

    int64_t watermark; /* up to which timers are to fire */
    int64_t hold;      /* see weir_hold() */
    bool idle;         /* its input is */
    struct mark passed;
    uint32_t own_position; /* results of calls leave in later waves than their causes */
    uint64_t events;       /* grows with each row and mark, alike in all lanes */
    struct moment moment;
    weir_buffer moment_key;
    size_t state_size;

    /* Where it stands in the current batch. */
    const struct batch *input;
    struct batch *out;
    size_t next_row, next_mark; /* one by one, a row is counted in the lane's share */
    uint64_t first_event;
    struct share share;
    struct arena unpacked; /* holds the share's rows, if they came packed */
    enum {
        AT_START,
        AT_CLOCKS,
        AT_ROWS,
        AT_END
    } place;
    bool changed; /* something has had a turn that may have needed no input */
};

/* Whether each row needs a turn of its own, and so the keying step. */
bool lane_goes_one_by_one(const struct account *account);
struct step *lane_new(struct account *account, struct outlet input, size_t index, size_t count);
/* NULL if the context is no lane's. */
struct lane *lane_of(const struct context *context);

#endif
