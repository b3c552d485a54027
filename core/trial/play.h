/* Running a case step by step, on a driven clock. */
#ifndef TRIAL_PLAY_H
#define TRIAL_PLAY_H

#include "plan/plan.h"
#include "trial/suite.h"

enum verdict {
    VERDICT_NONE, /* it never finished */
    VERDICT_PASSED,
    VERDICT_FAILED,
    VERDICT_MISTAKEN, /* the test or its pipeline */
};

struct venue {
    struct plan_request request; /* with a state folder that is empty */
    size_t threads;
    const char *printed;         /* the file to which standard output goes */
    const struct setting **step; /* is kept at the step that is being played */
};

/* Adds lines to the report unless the case passes. It takes over the process's clock, and may
 * never return; see cell.h. */
enum verdict play_trial(const struct trial *trial, const struct venue *venue, weir_buffer *report);

#endif
