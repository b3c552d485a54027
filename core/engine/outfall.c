#include "engine/outfall.h"

#include "engine/alarm.h"
#include "engine/barrier.h"
#include "engine/merge.h"

struct outfall {
    struct step step;
    VECTOR(struct edge) edges;
    uint64_t *unread; /* for each stage, in the last batch */
    struct wave wave;
    bool wave_done, any_unread;
};

static struct batch *run(struct step *step, struct context *context, struct batch *batch) {
    struct outfall *outfall = (struct outfall *)step;
    struct collector *collector = step->engine->setup.collector;
    struct arena scratch = {0};
    context->scratch = &scratch;
    for (size_t i = 0; i < batch->rows.count; i++) {
        const struct edge *from = &outfall->edges.items[batch->rows.items[i].port];
        outfall->unread[from->from->index] += from->port != ERRORS_PORT;
        collector->take(collector, context, from, &batch->rows.items[i]);
    }
    outfall->any_unread = batch->rows.count;
    outfall->wave = batch->wave;
    outfall->wave_done = !batch->partial;
    collector->flush(collector, context, outfall->wave_done ? batch->wave.barrier : NULL);
    context->scratch = &context->lasting;
    arena_free(&scratch);
    return batch;
}

static void end(struct step *step) {
    struct outfall *outfall = (struct outfall *)step;
    struct engine *engine = step->engine;
    struct barrier *barrier = outfall->wave_done ? outfall->wave.barrier : NULL;
    for (size_t i = 0; (outfall->any_unread || barrier) && i < engine->setup.plan->stages.count;
         i++) {
        struct account *account = &engine->accounts[i];
        account->counts.unread += outfall->unread[i];
        outfall->unread[i] = 0;
        if (barrier)
            account->counts_at_barrier.unread = account->counts.unread;
    }
    if (!outfall->wave_done)
        return;
    engine->waves_in_flight--;
    pace_note_arrival(&engine->pace, clock_wall() - outfall->wave.wall);
    alarm_set(engine);
    if (barrier)
        barrier->arrived = true;
    if (barrier || outfall->wave.ended != engine->ended)
        pthread_cond_broadcast(&engine->news_came);
    engine->ended = outfall->wave.ended;
}

static void free_outfall(struct step *step) {
    free(((struct outfall *)step)->edges.items);
    free(((struct outfall *)step)->unread);
}

static const struct step_type outfall_type = {run, .end = end, .free = free_outfall};

void outfall_new(struct engine *engine) {
    const struct plan *plan = engine->setup.plan;
    VECTOR(struct outlet) inputs = {0};
    struct outfall ports = {0};
    for (size_t i = 0; i < plan->stages.count; i++) {
        const struct stage *stage = plan->stages.items[i];
        for (uint32_t port = 0; port < stage->ports.names.count; port++) {
            if (stage->port_read[port] || (stage->kind == WEIR_SINK && port != ERRORS_PORT))
                continue;
            VECTOR_PUSH(inputs) = (struct outlet){engine->accounts[i].last, port};
            VECTOR_PUSH(ports.edges) = (struct edge){stage, port};
        }
    }
    struct outlet merged = merge_inputs(engine, inputs.items, inputs.count, false);
    free(inputs.items);
    struct outfall *outfall = step_new(engine, NULL, &outfall_type, sizeof *outfall, 1, 1);
    step_connect(&outfall->step, 0, merged);
    step_seat(&outfall->step, 0, context_new(plan->scope, &(weir_facts){0}, NULL));
    outfall->edges = ports.edges;
    outfall->unread = NEW_ARRAY(uint64_t, plan->stages.count);
}
