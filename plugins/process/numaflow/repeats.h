/* Tells which messages a source function has given before.
 *
 * A function gives again what was stored but not acknowledged when the connection was lost. So a
 * message is a repeat if a recent one from an earlier connection had its offset and its bytes.
 * Within one connection nothing is, which spares a function whose offsets mean nothing.
 */
#ifndef NUMAFLOW_REPEATS_H
#define NUMAFLOW_REPEATS_H

#include <weir.h>

enum {
    REMEMBERED = 2048
};

/* Holds no pointers. Zero has seen nothing. */
struct repeats {
    uint64_t prints[REMEMBERED]; /* a ring */
    bool earlier[REMEMBERED];    /* it came by an earlier connection, and not yet by this one */
    uint32_t next, earlier_count;
};

uint64_t repeats_print(weir_text offset, weir_text value);
void repeats_new_connection(struct repeats *repeats);
/* Remembers a message. True if it is a repeat. */
bool repeats_see(struct repeats *repeats, uint64_t print);

#endif
