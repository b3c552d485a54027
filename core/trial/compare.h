/* How the records that came differ from those that were expected, in words. */
#ifndef TRIAL_COMPARE_H
#define TRIAL_COMPARE_H

#include "base/buffer.h"
#include "trial/samples.h"

/* What may differ. The order of fields and the spelling of numbers always may. */
struct leeway {
    bool partial; /* records may have fields that were not named */
    bool any_order;
    double tolerance; /* between numbers */
};

/* True if they agree, and otherwise adds indented lines to the report. */
bool compare_samples(const sample_list *expected, const sample_list *got, struct leeway leeway,
                     weir_buffer *report);

#endif
