/* Subjects: words between dots. In a pattern, "*" is any word and a final ">" is one or more. */
#ifndef NATS_SUBJECT_H
#define NATS_SUBJECT_H

#include <weir.h>

/* Why this is no subject, or no pattern, as the end of a sentence; NULL if it is one. */
const char *subject_fault(weir_text subject);
const char *pattern_fault(weir_text pattern);

/* Whether `wide` matches every subject that `narrow` does. */
bool pattern_covers(const char *wide, const char *narrow);
/* Whether some subject matches both. */
bool patterns_overlap(const char *one, const char *other);

#endif
