#include "engine/sequencer.h"

#include "engine/barrier.h"
#include "engine/blocking.h"
#include "engine/feed.h"

struct sequencer {
    struct step step;
    bool tick_wanted; /* under the lock */

    bool ticks, made_wave, live_turn;
    bool stopped; /* the final barrier has passed */
    uint32_t wave_size;
    int64_t quiet_now; /* WEIR_TIME_START if batches from before now are still on their way */
    struct swell swell;
    size_t count;
    struct feed feeds[];
};

#define EACH_FEED(feed, sequencer)                                                                 \
    for (struct feed * (feed) = (sequencer)->feeds;                                                \
         (feed) < (sequencer)->feeds + (sequencer)->count; (feed)++)

static bool ready(const struct step *step) {
    bool has_work = step->woken;
    for (size_t i = 0; i < step->inlet_count; i++)
        has_work |= step->inlets[i].count;
    return has_work && step->engine->waves_in_flight < step->engine->wave_limit;
}

static void begin(struct step *step) {
    struct sequencer *sequencer = (struct sequencer *)step;
    sequencer->ticks = sequencer->tick_wanted;
    sequencer->tick_wanted = false;
    sequencer->wave_size = pace_wave_size(&step->engine->pace);
    if (step->engine->pace.steered)
        sequencer->wave_size = blocking_wave_size(step->engine, sequencer->wave_size);
    sequencer->quiet_now = quiet_now(&step->engine->quiet);
    EACH_FEED (feed, sequencer) {
        struct inlet *inlet = &step->inlets[feed - sequencer->feeds];
        while (inlet->count)
            feed_push(feed, inlet_pop(inlet));
        bool all_here = feed->length == feed->reader->unsequenced;
        feed->asleep = all_here && !feed->reader->behind;
        if (!all_here)
            sequencer->quiet_now = WEIR_TIME_START;
    }
}

static void end(struct step *step) {
    struct sequencer *sequencer = (struct sequencer *)step;
    EACH_FEED (feed, sequencer) {
        feed->reader->unsequenced -= feed->used_up;
        feed->used_up = 0;
        step->woken |= sequencer->made_wave && feed->first;
    }
    const struct batch *next = sequencer->count == 1 ? sequencer->feeds->first : NULL;
    step->home = next ? next->home : ANY_WORKER;
    step->engine->waves_in_flight += sequencer->made_wave;
    step->engine->pace.swift_rows += sequencer->swell.position;
    /* What happened up to a barrier is in its checkpoint. */
    if (sequencer->swell.has_news && !sequencer->swell.wave.barrier)
        engine_note_change(step->engine);
}

/* The time at which the oldest input was read, so that a stall further on changes nothing. */
static int64_t quiet_time(struct sequencer *sequencer) {
    int64_t quiet = NEVER;
    EACH_FEED (feed, sequencer)
        if (feed->first && (feed->live || quiet == NEVER))
            quiet = LESSER(quiet, feed->first->wave.quiet);
    return GREATER(sequencer->swell.wave.quiet, quiet == NEVER ? sequencer->quiet_now : quiet);
}

static bool take_live(struct sequencer *sequencer) {
    struct feed *oldest = NULL;
    EACH_FEED (feed, sequencer)
        if (feed->live && feed_peek(feed, &sequencer->swell) &&
            (!oldest || feed->first->wave.quiet < oldest->first->wave.quiet ||
             (feed->first->wave.quiet == oldest->first->wave.quiet &&
              feed->length > oldest->length)))
            oldest = feed;
    /* A later batch has a wave of its own, in which the clock has caught up with it. */
    return oldest && oldest->first->wave.quiet <= sequencer->swell.wave.quiet &&
           feed_take(oldest, &sequencer->swell, WEIR_TIME_END);
}

/* Sources that end are merged lowest time first, so each must show its next row. One that is asleep
 * is not waited for. NULL if nothing can be taken. */
static struct feed *choose_finite(struct sequencer *sequencer, int64_t *latest) {
    struct feed *lowest = NULL;
    int64_t lowest_time = WEIR_TIME_END;
    *latest = WEIR_TIME_END;
    EACH_FEED (feed, sequencer) {
        const weir_row *row = feed->live ? NULL : feed_peek(feed, &sequencer->swell);
        bool more_may_come = !feed->asleep || feed->first; /* the latter, behind a barrier */
        if (!row && !feed->live && !feed->done && more_may_come)
            return NULL;
        if (!row)
            continue;
        int64_t time = feed->timed && row->port == WEIR_MAIN_PORT ? row->time : WEIR_TIME_START;
        if (lowest && time >= lowest_time) {
            *latest = LESSER(*latest, time);
            continue;
        }
        *latest = lowest ? lowest_time - 1 : WEIR_TIME_END; /* a tie goes to the earlier source */
        lowest = feed;
        lowest_time = time;
    }
    return lowest;
}

/* Goes on until a batch is used up or the wave is full. */
static bool take_finite(struct sequencer *sequencer) {
    int64_t latest;
    bool took = false;
    for (struct feed *feed; (feed = choose_finite(sequencer, &latest)); took = true)
        if (feed_take(feed, &sequencer->swell, latest))
            return true;
    return took;
}

static bool take_rows(struct sequencer *sequencer) {
    sequencer->live_turn = !sequencer->live_turn;
    return sequencer->live_turn ? take_live(sequencer) || take_finite(sequencer)
                                : take_finite(sequencer) || take_live(sequencer);
}

/* False unless it has come from every source. */
static bool pass_barrier(struct sequencer *sequencer) {
    EACH_FEED (feed, sequencer)
        if (!feed_barrier(feed))
            return false;
    struct wave *wave = &sequencer->swell.wave;
    wave->barrier = feed_barrier(sequencer->feeds)->wave.barrier;
    EACH_FEED (feed, sequencer)
        feed_save(feed, wave->barrier);
    barrier_note(wave->barrier, NULL, "quiet", weir_int(wave->quiet));
    sequencer->stopped = wave->barrier->final;
    return true;
}

/* With several sources, the wave is a batch whose parents are their shares. */
static struct batch *gather(struct sequencer *sequencer) {
    struct batch *bundle = sequencer->count > 1 ? batch_new() : NULL;
    int64_t next_idle = NEVER;
    bool draining = false;
    EACH_FEED (feed, sequencer)
        draining |= feed->draining;
    EACH_FEED (feed, sequencer) {
        struct batch *out = feed->out;
        out->wave = sequencer->swell.wave;
        out->wave.size = sequencer->wave_size - (uint32_t)sequencer->swell.room;
        out->wave.horizon = feed->horizon;
        out->wave.ended = feed->done;
        out->wave.draining = draining;
        out->rows_taken = out->rows.count;
        sequencer->made_wave |= out->rows.count || out->marks.count;
        if (!feed->done)
            next_idle = LESSER(next_idle, watermark_next_idle(&feed->watermark));
        if (bundle)
            VECTOR_PUSH(bundle->parents) = out;
    }
    sequencer->step.due[WEIR_QUIET_CLOCK] = next_idle;
    return bundle ? bundle : sequencer->feeds->out;
}

static struct batch *run(struct step *step, struct context *context, struct batch *none) {
    struct sequencer *sequencer = (struct sequencer *)step;
    struct swell *swell = &sequencer->swell;
    bool has_input = false;
    EACH_FEED (feed, sequencer)
        has_input |= feed->first || !feed->announced;
    *swell = (struct swell){
        {GREATER(swell->wave.wall, clock_wall()), quiet_time(sequencer), .born = clock_nanos()},
        .room = sequencer->wave_size};
    sequencer->made_wave = sequencer->ticks && !sequencer->stopped;
    if (sequencer->stopped || (!has_input && !sequencer->ticks))
        return NULL;
    EACH_FEED (feed, sequencer)
        feed_begin(feed, swell);

    /* Where rows are slow to pass, a barrier overtakes them and they go into its checkpoint. */
    const struct pace *pace = &step->engine->pace;
    bool overtook = (pace->limited || pace->steered) && pass_barrier(sequencer);
    if (!overtook && !take_rows(sequencer))
        pass_barrier(sequencer);
    sequencer->made_wave |= swell->wave.barrier || swell->has_news;
    struct batch *wave = gather(sequencer);
    if (sequencer->made_wave)
        return wave;
    batch_release(wave);
    return NULL;
}

static void restore(struct step *step, weir_value notes) {
    struct sequencer *sequencer = (struct sequencer *)step;
    sequencer->swell.wave.quiet = step->engine->quiet.time = value_member(notes, "quiet").integer;
    EACH_FEED (feed, sequencer)
        if (step_context(&feed->reader->step)->facts.resumed)
            feed_restore(feed, space_notes(notes, feed->account->stage->name));
}

static void free_sequencer(struct step *step) {
    EACH_FEED (feed, (struct sequencer *)step)
        feed_free(feed);
}

static const struct step_type sequencer_type = {
    run, true, ready, begin, end, restore, .free = free_sequencer,
};

static struct batch *pick_share(struct step *step, struct context *context, struct batch *bundle) {
    struct batch *share = batch_retain(bundle->parents.items[step->account->stage->index]);
    batch_release(bundle);
    return share;
}

static const struct step_type picking = {pick_share};

void sequencer_new(struct engine *engine, struct reader *const *readers,
                   struct step *const *intakes, size_t count) {
    struct sequencer *sequencer =
        step_new(engine, count == 1 ? engine->accounts : NULL, &sequencer_type,
                 sizeof *sequencer + count * sizeof(struct feed), count, 1);
    engine->sequencer = &sequencer->step;
    sequencer->step.woken = true;
    sequencer->count = count;
    for (size_t i = 0; i < count; i++) {
        step_connect(&sequencer->step, i, (struct outlet){intakes[i], ANY_PORT});
        feed_init(&sequencer->feeds[i], readers[i]);
        struct account *account = readers[i]->step.account;
        account->last = &sequencer->step;
        if (count > 1) {
            account->last = step_new(engine, account, &picking, sizeof(struct step), 1, 1);
            step_connect(account->last, 0, (struct outlet){&sequencer->step, ANY_PORT});
        }
    }
}

void sequencer_tick(struct engine *engine) {
    ((struct sequencer *)engine->sequencer)->tick_wanted = engine->sequencer->woken = true;
}

bool sequencer_is_empty(const struct engine *engine) {
    EACH_FEED (feed, (struct sequencer *)engine->sequencer)
        if (feed->reader->unsequenced)
            return false;
    return true;
}
