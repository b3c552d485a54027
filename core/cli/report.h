/* What a run tells its user on standard error. `elapsed` is in milliseconds. */
#ifndef CLI_REPORT_H
#define CLI_REPORT_H

#include "run/run.h"

/* For any thread. */
void report_progress(struct run *run, int64_t elapsed);
void report_summary(const struct run *run, enum outcome outcome, int64_t elapsed);

struct figure {
    char text[32];
};

/* 1,234,567 */
struct figure figure(uint64_t number);

#endif
