#include "cluster/sender.h"

#include "cluster/round.h"
#include "cluster/task.h"
#include "engine/barrier.h"
#include "engine/key.h"
#include "engine/sequencer.h"

enum {
    FULL_BALE = 128 * 1024,
    CLOCK_GRAIN = 25, /* milliseconds; a row that comes later has a new bale */
    /* All shards' unwritten bytes together. Beyond it, messages are smaller than they might be. */
    GATHERED = 8 << 20,
    /* A round of this size needs a checkpoint at once. */
    FULL_ROUND = 16 << 20,
};

/* One shard's channel. */
struct lead {
    struct bale_writer writer;
    struct mark mark; /* the last that it was given */
    uint64_t index;   /* of its next message in the round */
};

/* Checkpointed. */
struct rounds {
    uint64_t staged, published; /* the last of each */
    bool ended;                 /* the end has been staged */
};

struct sender {
    struct step step;
    struct task *task;
    const struct crossing *crossing;
    struct lead *leads;
    size_t lead_count, key_count, turn;
    size_t message_size;
    uint8_t shard_of[GROUP_COUNT];
    struct rounds rounds;
    struct round_files files;
    struct mark mark;
    struct wave wave;
    bool has_news;        /* since the last round */
    bool awaits_refusals; /* which a sink before it may report after the end of its input */

    /* Under the engine's lock. */
    uint64_t round_shown;
    bool owes;   /* there is more than that round */
    size_t full; /* as in a tick */
};

static const struct step_type sender_type;

static struct sender *sender_of(weir_host *host) {
    return (struct sender *)context_of(host)->step;
}

/* Stages whole messages, or with `all` the rest too, as the round's last. */
static void stage_messages(struct sender *sender, size_t shard, bool all) {
    struct lead *lead = &sender->leads[shard];
    weir_buffer *bytes = &lead->writer.packer.out;
    size_t at = 0;
    while (at < bytes->size && (all || bytes->size - at >= sender->message_size)) {
        weir_text body = {bytes->data + at, LESSER(bytes->size - at, sender->message_size)};
        at += body.size;
        struct postmark postmark = {sender->task->shard, sender->rounds.staged + 1, lead->index++,
                                    all && at == bytes->size};
        round_add(&sender->files, shard, postmark, body);
    }
    if (at)
        memmove(bytes->data, bytes->data + at, bytes->size -= at);
}

/* Leaves the lead with an open bale that has the present clock and mark. */
static inline struct bale_writer *catch_up(struct sender *sender, size_t shard) {
    struct lead *lead = &sender->leads[shard];
    struct bale_writer *writer = &lead->writer;
    if (writer->is_open && (writer->packer.out.size - writer->start >= FULL_BALE ||
                            sender->wave.quiet - writer->quiet >= CLOCK_GRAIN)) {
        bale_close(writer, sender->wave.horizon, false);
        stage_messages(sender, shard, false);
    }
    if (!writer->is_open)
        bale_open(writer, sender->wave.quiet);
    if (!mark_equal(lead->mark, sender->mark))
        bale_add_mark(writer, lead->mark = sender->mark);
    return writer;
}

/* The end goes apart from the watermark, once all that it has caused is through. */
static inline void take_mark(struct sender *sender, struct mark mark) {
    if (mark.watermark != WEIR_TIME_END && !mark_equal(mark, sender->mark)) {
        sender->mark = mark;
        sender->has_news = true;
    }
}

/* Shards that keep no state may be the ones that set the key, so rows that lack it take turns. */
static inline size_t choose_shard(struct sender *sender, struct context *context,
                                  const weir_record *record, weir_text *parts) {
    if (!sender->key_count || (!part_is_keyed(sender->crossing->receiver) &&
                               weir_is_null(field_get(context->fields.items[0], record))))
        return sender->turn++ % sender->lead_count;
    return sender->shard_of[key_group(record_key(context, record, parts, sender->key_count))];
}

static void deal(struct sender *sender, struct context *context, const struct batch *input) {
    const struct mark *mark = input->marks.items;
    size_t marks_left = sender->crossing->carries_marks ? input->marks.count : 0;
    weir_text *parts = ARENA_NEW(context->scratch, weir_text, sender->key_count);
    for (size_t i = 0; i < input->rows.count; i++) {
        const weir_row *row = &input->rows.items[i];
        for (; marks_left && mark->position < row->position; marks_left--)
            take_mark(sender, *mark++);
        size_t shard = choose_shard(sender, context, row->record, parts);
        bale_add_row(catch_up(sender, shard), row, &sender->step.engine->labels);
    }
    for (; marks_left; marks_left--)
        take_mark(sender, *mark++);
    sender->has_news |= input->rows.count;
}

static struct batch *run(struct step *step, struct context *context, struct batch *input) {
    struct sender *sender = (struct sender *)step;
    struct batch *out = context_direct(context, batch_after(input));
    out->rows_taken = input->rows.count;
    sender->wave = input->wave;
    sender->wave.ended &= !input->partial && !sender->awaits_refusals;
    deal(sender, context, input);
    sender->has_news |= sender->wave.ended && !sender->rounds.ended;
    if (input->wave.barrier && !input->partial && context->status == WEIR_OK)
        barrier_pass(input->wave.barrier, context);
    /* Where records are timed by their arrival, the watermark moves only in a wave. During a
     * pause it stands still, or the parts after it would never come to rest. */
    const struct stage *head = sender->task->part->head;
    if (sender->crossing->carries_marks && head->kind == WEIR_SOURCE && head->by_arrival)
        step->due[WEIR_WALL_CLOCK] =
            sender->task->ties.paused
                ? NEVER
                : time_plus(input->wave.wall, head->plan->checkpoint_interval);
    return out;
}

static void end(struct step *step) {
    struct sender *sender = (struct sender *)step;
    sender->owes = sender->has_news || sender->rounds.staged > sender->round_shown;
    if (sender->has_news)
        engine_note_change(step->engine);
    if (sender->files.draft_size >= FULL_ROUND)
        engine_note_crowding(step->engine);
}

static weir_status prepare(void *self, weir_host *host, bool last, weir_value *token) {
    struct sender *sender = sender_of(host);
    struct rounds *rounds = &sender->rounds;
    if (sender->has_news) {
        rounds->ended = sender->wave.ended;
        for (size_t shard = 0; shard < sender->lead_count; shard++) {
            bale_close(catch_up(sender, shard), sender->wave.horizon, rounds->ended);
            stage_messages(sender, shard, true);
            sender->leads[shard].index = 0;
        }
        round_seal(&sender->files, ++rounds->staged);
    }
    sender->has_news = false;
    weir_state(host);
    *token = weir_int((int64_t)rounds->staged);
    return context_of(host)->status;
}

static void tick(struct sender *sender) {
    struct engine *engine = sender->step.engine;
    struct task *task = sender->task;
    pthread_mutex_lock(&engine->lock);
    bool is_through = engine->started && !engine->halted && !sender->owes &&
                      !engine->waves_in_flight && sequencer_is_empty(engine);
    struct tick news = {task->epoch, sender->round_shown,
                        is_through ? quiet_now(&engine->quiet) : WEIR_TIME_START, sender->full};
    pthread_mutex_unlock(&engine->lock);
    board_broadcast(task->site->board, task->site->depot, sender->crossing, task->shard, news);
}

static void show(struct sender *sender, size_t full) {
    pthread_mutex_lock(&sender->step.engine->lock);
    sender->round_shown = sender->rounds.published;
    sender->owes = sender->has_news || sender->rounds.staged > sender->round_shown;
    sender->full = full;
    pthread_mutex_unlock(&sender->step.engine->lock);
}

/* One that has read the end makes no more room. What is sent to it can only be a repeat. */
static bool receiver_is_over(const struct sender *sender, struct caller *caller, size_t shard) {
    struct manifest manifest;
    manifest_init(&manifest, caller, sender->crossing->receiver->head->name, shard);
    bool is_over = manifest_read(&manifest) && manifest_member(&manifest, "over").integer;
    manifest_free(&manifest);
    return is_over;
}

/* Waiting here for room holds the task up, which is the back-pressure. A stop leaves the rest to
 * the task's next holder. */
static bool publish(void *data, size_t shard, weir_text message) {
    struct sender *sender = data;
    struct context *context = step_context(&sender->step);
    struct task *task = sender->task;
    struct caller caller = {task->site->depot, 2 * SECOND, &task->is_abandoned};
    struct buffer_address address =
        buffer_address(context->scratch, caller.depot, sender->crossing, shard);
    struct request request = {VERB_APPEND, address.stream, address.subject, .bytes = message};
    enum reply reply;
    while ((reply = caller_ask(&caller, &request)) != REPLY_DONE) {
        if (reply != REPLY_FULL && reply != REPLY_SILENT)
            return context_fail(context, "%s", caller.problem.text);
        if (reply == REPLY_FULL && sender->rounds.ended && receiver_is_over(sender, &caller, shard))
            break;
        show(sender, reply == REPLY_FULL ? shard + 1 : 0);
        tick(sender);
        if (weir_stopping(&context_head(context)->host) || !caller_pause(&caller))
            return false;
    }
    return true;
}

static weir_status commit(void *self, weir_host *host, weir_value token) {
    struct sender *sender = sender_of(host);
    struct rounds *rounds = &sender->rounds;
    uint64_t before = rounds->published;
    while (rounds->published < (uint64_t)token.integer &&
           round_publish(&sender->files, rounds->published + 1, publish, sender))
        rounds->published++;
    show(sender, 0);
    if (rounds->published > before)
        tick(sender);
    return context_of(host)->status;
}

/* The sinks before it have just been flushed. If none has news, the next round may be the last. */
static void look_for_refusals(struct sender *sender) {
    struct engine *engine = sender->step.engine;
    pthread_mutex_lock(&engine->lock);
    sender->awaits_refusals = engine->sink_has_news;
    pthread_mutex_unlock(&engine->lock);
    engine_ask_for_checkpoint(engine);
}

/* The task is not over until its last round is out. */
static weir_status flush(void *self, weir_host *host) {
    struct sender *sender = sender_of(host);
    if (sender->awaits_refusals && weir_stopping(host))
        return WEIR_WAIT;
    if (sender->awaits_refusals)
        look_for_refusals(sender);
    return sender->rounds.published < sender->rounds.staged ? WEIR_WAIT : WEIR_OK;
}

static weir_value save(void *self, weir_host *host, void *state) {
    const struct rounds *rounds = &sender_of(host)->rounds;
    return RECORD(context_of(host)->scratch, {"staged", weir_int((int64_t)rounds->staged)},
                  {"published", weir_int((int64_t)rounds->published)},
                  {"ended", weir_bool(rounds->ended)});
}

static weir_status load(void *self, weir_host *host, void *state, weir_value saved) {
    struct sender *sender = sender_of(host);
    sender->rounds = (struct rounds){(uint64_t)value_member(saved, "staged").integer,
                                     (uint64_t)value_member(saved, "published").integer,
                                     value_member(saved, "ended").integer};
    sender->awaits_refusals &= !sender->rounds.ended;
    return WEIR_OK;
}

static weir_status open_sender(void *self, weir_host *host) {
    struct sender *sender = sender_of(host);
    round_files_open(&sender->files, host, sender->task->site->depot->module);
    return context_of(host)->status;
}

const weir_plugin sender_plugin = {
    WEIR_DESCRIPTOR,
    .kind = WEIR_SINK,
    .traits = WEIR_TRANSACTIONAL,
    .name = "buffer",
    .options = (const weir_option[]){{0}},
    .open = open_sender,
    .state = {1, save, load},
    .prepare = prepare,
    .commit = commit,
    .flush = flush,
};

static void free_sender(struct step *step) {
    struct sender *sender = (struct sender *)step;
    round_files_close(&sender->files);
    for (size_t i = 0; i < sender->lead_count; i++)
        free(sender->leads[i].writer.packer.out.data);
    free(sender->leads);
}

static const struct step_type sender_type = {run, .end = end, .free = free_sender};

static bool follows_sink(const struct stage *stage) {
    for (size_t i = 0; i < stage->inputs.count; i++) {
        const struct stage *from = stage->inputs.items[i].from;
        if (from->kind == WEIR_SINK || follows_sink(from))
            return true;
    }
    return false;
}

struct step *sender_new(struct account *account, struct outlet input) {
    struct sender *sender =
        step_for_part(account, &sender_type, sizeof *sender, input, PART_MAIN, 1);
    struct context *context = step_context(&sender->step);
    store_new(context, false, 0);
    VECTOR_PUSH(account->keepers) = &sender->step;
    sender->task = task_of(account->engine);
    sender->crossing = sender->task->slice.crossings[account->stage->index];
    const struct cluster_part *receiver = sender->crossing->receiver;
    size_t count = sender->lead_count = receiver->task_count;
    sender->leads = NEW_ARRAY(struct lead, count);
    sender->message_size = LESSER(GATHERED / count, (size_t)LARGEST_MESSAGE);
    sender->awaits_refusals = follows_sink(account->stage);
    sender->mark.watermark = WEIR_TIME_START;
    /* No mark is like this, so each shard hears anew where this run stands. */
    for (size_t i = 0; i < count; i++)
        sender->leads[i].mark.watermark = WEIR_TIME_END;
    for (size_t group = 0; group < GROUP_COUNT; group++)
        sender->shard_of[group] = (uint8_t)shard_of_group(group, count);
    sender->key_count = receiver->key && count > 1 ? receiver->key->count : 0;
    for (size_t i = 0; i < sender->key_count; i++)
        context_field(context, &receiver->key->items[i].text, 1, WEIR_OPTIONAL);
    return &sender->step;
}

void senders_tick(struct engine *engine) {
    for (size_t i = 0; i < engine->steps.count; i++)
        if (engine->steps.items[i]->type == &sender_type)
            tick((struct sender *)engine->steps.items[i]);
}

bool senders_are_held_up(const struct engine *engine) {
    for (size_t i = 0; i < engine->steps.count; i++)
        if (engine->steps.items[i]->type == &sender_type &&
            ((const struct sender *)engine->steps.items[i])->full)
            return true;
    return false;
}
