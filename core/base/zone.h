/* Time zones from the system's database, several at once and from any thread. */
#ifndef BASE_ZONE_H
#define BASE_ZONE_H

#include <stdint.h>

#include "base/problem.h"

struct zone;

/* "UTC", "+02:00" or "Europe/Berlin". The zone lasts as long as the process. NULL if unknown. */
const struct zone *zone_named(const char *name, struct problem *problem);

/* The instant, in seconds, at which the zone's clocks show `local`. A time that occurs twice is the
 * first, and one that is skipped is read with the offset before the change. */
int64_t zone_to_utc(const struct zone *zone, int64_t local);

/* Reads "Z", "+02", "+0200" or "+02:00" as seconds, and returns its end, or NULL. */
const char *zone_read_offset(const char *at, const char *end, int32_t *offset);

#endif
