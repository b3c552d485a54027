/* What a run tells its user on standard error. `elapsed` is in milliseconds. */
#ifndef CLI_REPORT_H
#define CLI_REPORT_H

#include "base/units.h"
#include "run/run.h"

void report_progress(struct engine *engine, int64_t elapsed);
/* The counts, and why it failed if it did. */
void report_summary(const struct run *run, enum outcome outcome, int64_t elapsed);

/* For log_configure(). */
void report_as_json(weir_buffer *line, const struct log_entry *entry);

#endif
