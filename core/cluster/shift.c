#include "cluster/shift.h"

#include "cluster/sender.h"

void shift_init(struct shift *shift, const struct site *site) {
    size_t count = site->layout->task_count;
    *shift =
        (struct shift){site, .tasks = NEW_ARRAY(struct task *, count),
                       .pulses = NEW_ARRAY(struct pulse, count), .is_over = NEW_ARRAY(bool, count)};
    pthread_mutex_init(&shift->lock, NULL);
}

void shift_free(struct shift *shift) {
    free((void *)shift->tasks);
    free(shift->pulses);
    free(shift->is_over);
}

static void place(struct shift *shift, size_t number, struct task *task) {
    pthread_mutex_lock(&shift->lock);
    shift->tasks[number] = task;
    pthread_mutex_unlock(&shift->lock);
}

static void keep_part(struct shift *shift, const struct cluster_part *part, const bool *wanted) {
    size_t first = part->first_task, end = first + part->task_count, count = 0;
    for (size_t i = first; i < end; i++)
        count += wanted && wanted[i];
    for (size_t i = first; i < end; i++) {
        bool is_wanted = wanted && wanted[i];
        if (is_wanted && !shift->tasks[i] && !shift->is_over[i])
            place(shift, i, task_start(shift->site, part, i - first, shift->paused, count));
        else if (is_wanted && shift->tasks[i])
            shift->tasks[i]->ties.neighbours = count;
        else if (shift->tasks[i])
            task_stop(shift->tasks[i]);
    }
}

void shift_keep(struct shift *shift, const bool *wanted) {
    const struct layout *layout = shift->site->layout;
    for (size_t i = 0; i < layout->part_count; i++)
        keep_part(shift, &layout->parts[i], wanted);
}

void shift_abandon(struct shift *shift) {
    for (size_t i = 0; i < shift->site->layout->task_count; i++)
        if (shift->tasks[i])
            task_abandon(shift->tasks[i]);
}

static void note_end(struct shift *shift, size_t number, const struct task *task) {
    shift->is_over[number] = task->end == TASK_OVER;
    if (task->end == TASK_LOST && !task->is_abandoned)
        plan_log(&task->slice.plan, LOG_WARNING, task->part->head->name,
                 "another worker has taken shard %zu over", task->shard);
    if (task->end != TASK_FAILED || shift->has_failed)
        return;
    shift->has_failed = true;
    shift->outcome = task->outcome;
    shift->failure = task->run.failure;
}

size_t shift_reap(struct shift *shift) {
    size_t left = 0;
    for (size_t i = 0; i < shift->site->layout->task_count; i++) {
        struct task *task = shift->tasks[i];
        if (!task || task->end == TASK_UNFINISHED) {
            left += !!task;
            continue;
        }
        note_end(shift, i, task);
        place(shift, i, NULL);
        task_free(task);
    }
    return left;
}

void shift_pause(struct shift *shift, bool paused) {
    for (size_t i = 0; paused != shift->paused && i < shift->site->layout->task_count; i++) {
        struct task *task = shift->tasks[i];
        if (!task)
            continue;
        task->ties.paused = paused;
        struct engine *engine = task_enter(task);
        if (engine)
            engine_tick(engine);
        task_leave(task);
    }
    shift->paused = paused;
}

weir_value shift_beat(struct shift *shift, struct arena *arena) {
    size_t task_count = shift->site->layout->task_count, count = 0;
    weir_value *pulses = ARENA_NEW(arena, weir_value, task_count);
    for (size_t i = 0; i < task_count; i++) {
        struct task *task = shift->tasks[i];
        if (!task)
            continue;
        struct engine *engine = task_enter(task);
        if (engine)
            senders_tick(engine);
        task_leave(task);
        pulses[count] = pulse_take(&shift->pulses[i], task, arena);
        count += !weir_is_null(pulses[count]);
    }
    return weir_array(pulses, count);
}
