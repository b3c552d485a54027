#include "cluster/board.h"

#include "record/pack.h"

void board_init(struct board *board, const struct layout *layout) {
    *board = (struct board){layout, .ticks = NEW_ARRAY(struct tick *, layout->crossing_count)};
    pthread_mutex_init(&board->lock, NULL);
    for (size_t i = 0; i < layout->crossing_count; i++)
        board->ticks[i] = NEW_ARRAY(struct tick, layout->crossings[i].sender->task_count);
}

void board_free(struct board *board) {
    for (size_t i = 0; i < board->layout->crossing_count; i++)
        free(board->ticks[i]);
    free((void *)board->ticks);
    free(board->watchers.items);
}

void board_open(struct board *board, int64_t founded) {
    pthread_mutex_lock(&board->lock);
    board->founded = founded;
    pthread_mutex_unlock(&board->lock);
}

void board_broadcast(struct board *board, const struct depot *depot,
                     const struct crossing *crossing, size_t channel, struct tick tick) {
    struct packer packer = {0};
    pack_signed(&packer, board->founded);
    pack_bytes(&packer, weir_str(crossing->name));
    pack_unsigned(&packer, channel);
    pack_unsigned(&packer, tick.epoch);
    pack_unsigned(&packer, tick.round);
    pack_signed(&packer, tick.quiet);
    pack_unsigned(&packer, tick.full);
    depot_broadcast(depot, buffer_text(&packer.out));
    free(packer.out.data);
}

/* Under the lock. */
static void post(struct board *board, size_t crossing, size_t channel, struct tick tick) {
    struct tick *latest = &board->ticks[crossing][channel];
    if (tick.epoch < latest->epoch || tick.round < latest->round)
        return;
    *latest = tick;
    for (size_t i = 0; i < board->watchers.count; i++)
        if (board->watchers.items[i].crossing == &board->layout->crossings[crossing])
            weir_wake(board->watchers.items[i].host);
}

void board_hear(void *data, weir_text bytes) {
    struct board *board = data;
    struct unpacker unpacker = {bytes};
    int64_t founded = unpack_signed(&unpacker);
    weir_text name = unpack_bytes(&unpacker);
    uint64_t channel = unpack_unsigned(&unpacker);
    struct tick tick;
    tick.epoch = unpack_unsigned(&unpacker);
    tick.round = unpack_unsigned(&unpacker);
    tick.quiet = unpack_signed(&unpacker);
    tick.full = unpack_unsigned(&unpacker);
    pthread_mutex_lock(&board->lock);
    for (size_t i = 0; i < board->layout->crossing_count; i++) {
        const struct crossing *crossing = &board->layout->crossings[i];
        if (!unpacker.damaged && founded == board->founded && text_is(name, crossing->name) &&
            channel < crossing->sender->task_count)
            post(board, i, channel, tick);
    }
    pthread_mutex_unlock(&board->lock);
}

void board_watch(struct board *board, const struct crossing *crossing, weir_host *host) {
    pthread_mutex_lock(&board->lock);
    VECTOR_PUSH(board->watchers) = (struct watcher){crossing, host};
    pthread_mutex_unlock(&board->lock);
}

void board_leave(struct board *board, const weir_host *host) {
    pthread_mutex_lock(&board->lock);
    for (size_t i = board->watchers.count; i-- > 0;)
        if (board->watchers.items[i].host == host)
            board->watchers.items[i] = board->watchers.items[--board->watchers.count];
    pthread_mutex_unlock(&board->lock);
}

struct tick board_tick(struct board *board, const struct crossing *crossing, size_t channel) {
    pthread_mutex_lock(&board->lock);
    struct tick tick = board->ticks[crossing - board->layout->crossings][channel];
    pthread_mutex_unlock(&board->lock);
    return tick;
}
