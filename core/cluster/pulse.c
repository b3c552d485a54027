#include "cluster/pulse.h"

#include "cluster/sender.h"
#include "engine/reader.h"
#include "engine/sequencer.h"

/* How much of a rate the latest look makes up. */
#define WEIGHT 0.2
/* Rows come, and buffers fill, in bursts. So each counts for this long after it was last seen. */
#define MEMORY (4 * SECOND)

static bool has_timers(const struct account *account) {
    for (size_t i = 0; account->stage->kind == WEIR_TRANSFORM && i < account->keepers.count; i++) {
        const struct step *lane = account->keepers.items[i];
        if (lane->due[WEIR_WALL_CLOCK] != NEVER || lane->due[WEIR_QUIET_CLOCK] != NEVER)
            return true;
    }
    return false;
}

/* Under the lock. */
static bool has_unread_input(const struct account *account) {
    const struct stage *stage = account->stage;
    return stage->kind == WEIR_SOURCE && !stage->crosses && !account->engine->setup.ties->paused &&
           ((const struct reader *)account->keepers.items[0])->behind;
}

bool pulse_is_restless(struct engine *engine) {
    bool restless = false;
    pthread_mutex_lock(&engine->lock);
    for (size_t i = 0; i < engine->setup.plan->stages.count; i++) {
        const struct account *account = &engine->accounts[i];
        restless |= has_timers(account) || account->backlog || has_unread_input(account);
    }
    pthread_mutex_unlock(&engine->lock);
    return restless;
}

/* Under the lock. */
static bool is_resting(const struct engine *engine) {
    bool resting = !engine->changed && !engine->is_saving && !engine->waves_in_flight &&
                   sequencer_is_empty(engine);
    for (size_t i = 0; i < engine->setup.plan->stages.count; i++) {
        const struct account *account = &engine->accounts[i];
        resting &=
            !has_unread_input(account) && (account->stage->kind != WEIR_SINK || !account->backlog);
    }
    return resting;
}

/* Under the lock. A receiver runs ahead of the stage that it feeds, and so would tell nothing. */
static uint64_t count_taken(const struct engine *engine) {
    const struct account *head = engine->accounts;
    while (head->stage->crosses)
        head++;
    return head->counts.in;
}

/* Under the lock. The quiet clock stands still while a source has input that waits. */
static bool look(struct pulse *pulse, const struct engine *engine) {
    struct pulse now = {engine->born, clock_steady(), quiet_now(&engine->quiet),
                        count_taken(engine)};
    int64_t elapsed = now.time - pulse->time;
    bool follows = pulse->engine == now.engine && elapsed > 0;
    if (follows) {
        double rate = (double)(now.taken - pulse->taken) * SECOND / (double)elapsed;
        now.busy_until = rate > 0 ? now.time + MEMORY : pulse->busy_until;
        now.held_up_until = pulse->held_up_until;
        if (now.time < now.busy_until)
            now.rate = pulse->rate > 0 ? pulse->rate + WEIGHT * (rate - pulse->rate) : rate;
    }
    if (senders_are_held_up(engine))
        now.held_up_until = now.time + MEMORY;
    bool behind =
        follows && has_unread_input(engine->accounts) && now.quiet - pulse->quiet < elapsed / 2;
    *pulse = now;
    return behind;
}

weir_value pulse_take(struct pulse *pulse, struct task *task, struct arena *arena) {
    weir_value told = weir_null();
    struct engine *engine = task_enter(task);
    if (engine) {
        bool restless = pulse_is_restless(engine);
        pthread_mutex_lock(&engine->lock);
        if (engine->started) {
            bool behind = look(pulse, engine);
            told = RECORD(arena, {"part", value_string(task->part->head->name)},
                          {"shard", weir_int((int64_t)task->shard)},
                          {"rate", weir_float(pulse->rate)}, {"behind", weir_bool(behind)},
                          {"held_up", weir_bool(pulse->time < pulse->held_up_until)},
                          {"restless", weir_bool(restless)},
                          {"resting", weir_bool(is_resting(engine))});
        }
        pthread_mutex_unlock(&engine->lock);
    }
    task_leave(task);
    return told;
}
