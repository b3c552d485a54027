/* The order in which a lane's rows, held rows and timers get their turns. */
#ifndef ENGINE_TURNS_H
#define ENGINE_TURNS_H

#include "engine/lane.h"

/* These two are false if they had to stop, for a full batch, waiting calls or a failure. Called
 * again, they go on from there. */
bool turns_fire_clocks(struct lane *lane, int64_t wall, int64_t quiet);
/* Takes the rows and marks of the lane's input. */
bool turns_take_input(struct lane *lane);

/* Calls process(), or on_timer() if there is no row, with the current key. */
void turns_call(struct lane *lane, const weir_row *row, const weir_timer *timer);
/* Passes on a row that was held, and that lasts only until this returns. */
void turns_release(struct lane *lane, const weir_held *held);
/* Tells later stages that nothing up to this watermark is to come, unless there is a hold. */
void turns_pass_mark(struct lane *lane, int64_t watermark);

/* Sets the position of what is emitted next, which never goes back. */
static inline void turns_move_to(struct lane *lane, uint32_t position) {
    struct turn *turn = &lane->context->turn;
    turn->position = turn->last_position = GREATER(position, turn->position);
}

/* Whether no held row or event timer is due. */
static inline bool turns_are_caught_up(const struct lane *lane) {
    const struct store *store = lane->store;
    return (store->reorder.first == WEIR_TIME_END || store->reorder.first - 1 > lane->watermark) &&
           !timers_due(&store->timers, WEIR_EVENT_CLOCK, lane->watermark);
}

#endif
