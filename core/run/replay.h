/* Feeding records that were set aside into the stages that set them aside.
 *
 * It is a run of the same pipeline with other sources, in the folder `replay` within the state
 * folder. Its sinks add to their output, as in an endless run.
 */
#ifndef RUN_REPLAY_H
#define RUN_REPLAY_H

#include "plan/plan.h"

struct replay {
    struct arena arena;
    const struct plan *original;
    const char *folder, *input;
    bool resumes;
    struct sample {
        bool present;
        const weir_record *record; /* the first, if it is one */
    } * samples;                   /* for each stage of the original */
};

/* Finds what there is to replay. Follow it with replay_free(). */
bool replay_survey(struct replay *replay, const struct plan *original, struct problem *problem);
/* Makes a request for the original into one for the replay. */
void replay_request(struct replay *replay, struct plan_request *request);
/* Takes the records out of rejected.jsonl, unless an earlier try has. Needs the state's lock. */
bool replay_begin(struct replay *replay, struct problem *problem);
/* After the run has ended: files them away, so that none is replayed twice. */
bool replay_end(const struct replay *replay, struct problem *problem);
void replay_free(struct replay *replay);

#endif
