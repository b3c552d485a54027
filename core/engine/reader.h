/* The step that calls a source's read(). */
#ifndef ENGINE_READER_H
#define ENGINE_READER_H

#include "engine/partition.h"

enum reader_task {
    TASK_READ,
    TASK_BARRIER,
    TASK_EMPTY, /* the source gives what it has acknowledged, before the drain */
    TASK_DRAIN,
};

struct reader {
    struct step step;
    /* Under the engine's lock. */
    size_t unsequenced; /* batches that it has made and the sequencer has not used up */
    bool behind;        /* it is neither asleep nor done */
    bool finished;      /* it has told the sequencer so */
    bool has_reserve;   /* its source has drain(), which has not yet given all */
    uint64_t last_checkpoint;

    enum reader_task task;
    struct barrier *barrier;
    int64_t quiet;
    bool made_batch, moved, ending, done;
    struct watch *watch;
    int64_t wake_delay;
    int wake_descriptor;
    uint64_t origin; /* of the next record, for a source that has no lines */
    struct partitions partitions;
    partition_list opened;
    uint32_t filled, closed; /* by the present read() */
};

struct reader *reader_new(struct account *account);
void reader_offer(weir_api *api);

#endif
