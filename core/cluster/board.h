/* Ticks: what each sender broadcasts after a round, and while it has nothing to send. They wake the
 * receivers and move their quiet clocks. One that is lost only delays that. For any thread. */
#ifndef CLUSTER_BOARD_H
#define CLUSTER_BOARD_H

#include <pthread.h>

#include "cluster/depot.h"
#include "cluster/layout.h"

struct tick {
    uint64_t epoch; /* of the sender's task; 0 if none has been heard */
    uint64_t round; /* the last that it has published */
    int64_t quiet;  /* up to which no row is to follow that round; WEIR_TIME_START if one may */
    uint64_t full;  /* 1 more than the shard whose buffer has no room for the next round; or 0 */
};

struct watcher {
    const struct crossing *crossing;
    weir_host *host;
};

/* Keeps the latest tick of each channel. */
struct board {
    const struct layout *layout;
    pthread_mutex_t lock; /* for the rest; it comes before an engine's */
    int64_t founded;      /* as the charter has it, since an earlier cluster's workers may tick */
    struct tick **ticks;  /* by crossing and channel */
    VECTOR(struct watcher) watchers;
};

void board_init(struct board *board, const struct layout *layout);
void board_free(struct board *board);
/* Until this, it hears nothing. */
void board_open(struct board *board, int64_t founded);
/* As a depot's listener, with the board. */
void board_hear(void *data, weir_text bytes);

void board_broadcast(struct board *board, const struct depot *depot,
                     const struct crossing *crossing, size_t channel, struct tick tick);

/* Has a source woken by a crossing's ticks, until it leaves. */
void board_watch(struct board *board, const struct crossing *crossing, weir_host *host);
void board_leave(struct board *board, const weir_host *host);
struct tick board_tick(struct board *board, const struct crossing *crossing, size_t channel);

#endif
