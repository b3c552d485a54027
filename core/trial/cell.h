/* Playing a case in a process and a scratch folder of its own, so that a plugin that crashes, hangs
 * or prints costs only that case. */
#ifndef TRIAL_CELL_H
#define TRIAL_CELL_H

#include "trial/play.h"

/* As play_trial(), but it returns within the case's timeout, and never gives VERDICT_NONE. The
 * process must have no other thread. Only the venue's request and threads need be set. */
enum verdict cell_play(const struct trial *trial, struct venue venue, weir_buffer *report);

#endif
