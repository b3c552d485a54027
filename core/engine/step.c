#include "engine/step.h"

#include "engine/engine.h"

void *step_new(struct engine *engine, struct account *account, const struct step_type *type,
               size_t size, size_t inlet_count, size_t seat_count) {
    struct step *step = allocated(calloc(1, size));
    *step = (struct step){type,
                          engine,
                          account,
                          NEW_ARRAY(struct inlet, inlet_count),
                          inlet_count,
                          .seats = NEW_ARRAY(struct seat, seat_count),
                          .seat_count = seat_count,
                          .home = ANY_WORKER,
                          .finished = NEW_ARRAY(struct batch *, TICKETS_PER_SEAT * seat_count)};
    step->due[WEIR_WALL_CLOCK] = step->due[WEIR_QUIET_CLOCK] = NEVER;
    VECTOR_PUSH(engine->steps) = step;
    return step;
}

void step_connect(struct step *step, size_t inlet, struct outlet from) {
    step->inlets[inlet] = (struct inlet){step, from.port};
    VECTOR_PUSH(from.step->consumers) = &step->inlets[inlet];
}

void *step_for_part(struct account *account, const struct step_type *type, size_t size,
                    struct outlet from, int role, size_t seat_count) {
    struct step *step = step_new(account->engine, account, type, size, !!from.step, seat_count);
    if (from.step)
        step_connect(step, 0, from);
    const struct stage *stage = account->stage;
    for (size_t i = 0; i < seat_count; i++) {
        struct context *context =
            step_seat(step, i, stage_instantiate(stage, (enum part_role)role));
        if (stage->kind == WEIR_TRANSFORM && stage->parts[PART_FORMAT].plugin)
            context->partner = step_adopt(step, stage_instantiate(stage, PART_FORMAT));
    }
    return step;
}

struct context *step_adopt(struct step *step, struct context *context) {
    context->step = step;
    context->turn.watermark = WEIR_TIME_START;
    VECTOR_PUSH(step->engine->contexts) = context;
    return context;
}

struct context *step_seat(struct step *step, size_t seat, struct context *context) {
    return step->seats[seat].context = step_adopt(step, context);
}

void step_free(struct step *step) {
    if (step->type->free)
        step->type->free(step);
    for (struct inlet *inlet = step->inlets; inlet < step->inlets + step->inlet_count; inlet++) {
        while (inlet->count)
            batch_release(inlet_pop(inlet));
        batch_release(inlet->current);
        free(inlet->queue);
    }
    for (size_t i = 0; i < TICKETS_PER_SEAT * step->seat_count; i++)
        batch_release(step->finished[i]);
    free(step->finished);
    free(step->seats);
    free(step->inlets);
    free(step->consumers.items);
    free(step);
}

void inlet_push(struct inlet *inlet, struct batch *batch) {
    if (inlet->count == inlet->capacity) {
        size_t capacity = GREATER(2 * inlet->capacity, 8U);
        struct batch **queue = NEW_ARRAY(struct batch *, capacity);
        for (size_t i = 0; i < inlet->count; i++)
            queue[i] = *inlet_at(inlet, i);
        free(inlet->queue);
        inlet->queue = queue;
        inlet->first = 0;
        inlet->capacity = capacity;
    }
    *inlet_at(inlet, inlet->count++) = batch;
}

struct batch *inlet_pop(struct inlet *inlet) {
    struct batch *batch = inlet->queue[inlet->first];
    inlet->first = (inlet->first + 1) & (inlet->capacity - 1);
    inlet->count--;
    return batch;
}
