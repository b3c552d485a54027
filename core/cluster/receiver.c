#include "cluster/receiver.h"

#include <inttypes.h>

#include "cluster/bale.h"
#include "cluster/task.h"
#include "engine/feed.h"

/* In milliseconds. */
enum {
    LOOK_INTERVAL = 1000, /* in case a tick is lost */
    LAG_PAUSE = 10,       /* when a tick has told of a message that a replica does not have yet */
};

/* Any replica may be asked for a message, which costs least. But one that is cut off is still asked
 * for minutes, so after a silence only the leader is, for this long. */
#define DISTRUST (30 * SECOND)

/* Messages that have been read are deleted once they come to so many bytes. */
enum {
    LEAST_TRIM = 256 * 1024
};

#define DAMAGED "the stream %s has a message that is damaged, or not weir's"

struct channel {
    uint64_t round, index; /* the last whole round, and the next message after it */
    weir_buffer bytes;     /* bales that have come and not been relayed, from `taken` on */
    size_t taken;
    struct mark mark; /* WEIR_TIME_END once it has ended */
    /* The sender's quiet clock as last seen, or WEIR_TIME_START; and how far that lets ours run.
     * The sender's goes back when it resumes from a checkpoint. */
    int64_t their_clock, our_clock;
};

struct receiver {
    struct task *task;
    struct engine *engine;
    const struct crossing *crossing;
    struct buffer_address address;
    struct caller caller;
    struct channel *channels;
    size_t count, clock_place;
    uint64_t next; /* the stream's sequence */
    struct mark passed;
    bool has_announced, may_have_more;
    int64_t next_look, distrust_end; /* on the steady clock */
    size_t untrimmed;
    weir_buffer message;
    weir_record *nothing;
};

#define EACH_CHANNEL(channel, receiver)                                                            \
    for (struct channel * (channel) = (receiver)->channels;                                        \
         (channel) < (receiver)->channels + (receiver)->count; (channel)++)

static weir_text unread(const struct channel *channel) {
    return (weir_text){buffer_text(&channel->bytes).data + channel->taken,
                       channel->bytes.size - channel->taken};
}

static bool has_ended(const struct channel *channel) {
    return channel->mark.watermark == WEIR_TIME_END;
}

/* Runs before load() or open(), whichever is first. */
static void prepare_channels(struct receiver *receiver, weir_host *host) {
    if (receiver->channels)
        return;
    struct context *context = context_of(host);
    struct task *task = receiver->task = task_of(receiver->engine = context->step->engine);
    receiver->clock_place = context->step->account->stage->index;
    receiver->crossing = task->slice.crossings[receiver->clock_place];
    receiver->caller = (struct caller){task->site->depot, SECOND, &task->is_abandoned};
    receiver->address =
        buffer_address(&context->lasting, task->site->depot, receiver->crossing, task->shard);
    receiver->count = receiver->crossing->sender->task_count;
    receiver->channels = NEW_ARRAY(struct channel, receiver->count);
    EACH_CHANNEL(channel, receiver)
    channel->mark.watermark = channel->their_clock = WEIR_TIME_START;
    receiver->passed.watermark = WEIR_TIME_START;
    receiver->next = 1;
    receiver->untrimmed = LEAST_TRIM;
    receiver->nothing = record_new(&context->lasting, shape_of_strings(NULL, 0));
}

/* How far its channels let the quiet clock run. */
static int64_t own_clock(const struct receiver *receiver) {
    int64_t own = NEVER;
    EACH_CHANNEL(channel, receiver)
    if (!has_ended(channel))
        own = LESSER(own, channel->our_clock);
    return own;
}

/* Moves the task's quiet clock as far as all channels allow, and gives it. */
static int64_t drive_clock(struct receiver *receiver) {
    struct engine *engine = receiver->engine;
    int64_t *clocks = receiver->task->clocks, own = own_clock(receiver), least = NEVER;
    pthread_mutex_lock(&engine->lock);
    clocks[receiver->clock_place] = own;
    for (size_t i = 0; i < engine->setup.plan->source_count; i++)
        least = LESSER(least, clocks[i]);
    if (least != NEVER)
        engine->quiet.time = GREATER(engine->quiet.time, least);
    int64_t now = engine->quiet.time;
    pthread_mutex_unlock(&engine->lock);
    return now;
}

/* A channel may lead the others only by a little. Otherwise, once another had been down, this one
 * could be down for as long and the clock would run on. */
static int64_t hear_clock(struct receiver *receiver, struct channel *channel, int64_t theirs) {
    const struct plan *plan = receiver->engine->setup.plan;
    int64_t step = channel->their_clock == WEIR_TIME_START ? 0 : theirs - channel->their_clock;
    int64_t most = time_plus(drive_clock(receiver), time_plus(plan->checkpoint_interval, SECOND));
    channel->their_clock = theirs;
    channel->our_clock += GREATER(step, 0);
    if (receiver->count > 1 || plan->source_count > 1)
        channel->our_clock = LESSER(channel->our_clock, most);
    return drive_clock(receiver);
}

static void relay(const struct receiver *receiver, struct batch *out, uint32_t what, int64_t time) {
    VECTOR_PUSH(out->rows) = (weir_row){receiver->nothing, time, .port = what};
}

static void relay_mark(struct receiver *receiver, struct batch *out) {
    struct least_mark least = least_mark_of_none();
    EACH_CHANNEL(channel, receiver)
    least_mark_add(&least, channel->mark);
    struct mark mark = least_mark_after(least, receiver->passed);
    if (mark.watermark == WEIR_TIME_END ||
        (receiver->has_announced && mark_equal(mark, receiver->passed)))
        return;
    relay(receiver, out, mark.idle ? RELAYED_IDLE_MARK : RELAYED_MARK, mark.watermark);
    receiver->passed = mark;
    receiver->has_announced = true;
}

static weir_status relay_bale(struct receiver *receiver, weir_host *host, struct channel *channel,
                              size_t size) {
    struct context *context = context_of(host);
    struct batch *out = context->out;
    weir_text bytes = arena_text(&out->arena, (weir_text){unread(channel).data, size});
    struct bale_reader reader = {{bytes, &context->shaper, &out->arena}, &receiver->engine->labels};
    channel->taken += size;
    bale_begin_reading(&reader);
    out->wave.quiet = hear_clock(receiver, channel, reader.quiet);
    enum bale_item item;
    while ((item = bale_read(&reader)) <= BALE_MARK) {
        if (item == BALE_ROW) {
            VECTOR_PUSH(out->rows) = reader.row;
        } else if (!has_ended(channel)) {
            channel->mark = (struct mark){GREATER(reader.mark.watermark, channel->mark.watermark),
                                          .idle = reader.mark.idle};
            relay_mark(receiver, out);
        }
    }
    if (item == BALE_DAMAGED)
        return weir_fail(host, DAMAGED, receiver->address.stream);
    relay(receiver, out, RELAYED_HORIZON, reader.horizon);
    if (item == BALE_ENDED) {
        channel->mark = (struct mark){WEIR_TIME_END};
        relay_mark(receiver, out);
        drive_clock(receiver);
    }
    return WEIR_OK;
}

/* A message from before the next has come already. One from after it means that some are lost. */
static weir_status take_message(struct receiver *receiver, weir_host *host) {
    struct unpacker message = {buffer_text(&receiver->message)};
    struct postmark postmark = postmark_read(&message);
    if (message.damaged || postmark.channel >= receiver->count)
        return weir_fail(host, DAMAGED, receiver->address.stream);
    struct channel *channel = &receiver->channels[postmark.channel];
    int order = postmark.round == channel->round + 1 ? ORDER_OF(postmark.index, channel->index)
                                                     : ORDER_OF(postmark.round, channel->round + 1);
    if (order > 0)
        return weir_fail(
            host,
            "the stream %s has lost messages before sequence %" PRIu64
            ". Restore JetStream from a backup, or start over with `weir cluster reset`",
            receiver->address.stream, receiver->next - 1);
    if (order < 0)
        return WEIR_OK;
    weir_text rest = unread(channel);
    if (channel->taken)
        memmove(channel->bytes.data, rest.data, channel->bytes.size = rest.size);
    channel->taken = 0;
    if (!receiver->caller.depot->module->expand(&channel->bytes, message.rest))
        return weir_fail(host, DAMAGED, receiver->address.stream);
    channel->round += postmark.is_last;
    channel->index = postmark.is_last ? 0 : channel->index + 1;
    return WEIR_OK;
}

/* Lets the ticks of channels that have nothing on its way move the clock. True if one tells of a
 * round that has not all come. */
static bool heed_ticks(struct receiver *receiver) {
    bool expects = false;
    int64_t before = drive_clock(receiver), now = before;
    EACH_CHANNEL(channel, receiver) {
        struct tick tick = board_tick(receiver->task->site->board, receiver->crossing,
                                      (size_t)(channel - receiver->channels));
        expects |= tick.round > channel->round;
        receiver->may_have_more |= tick.full == receiver->task->shard + 1;
        if (tick.epoch && tick.round == channel->round && !channel->index &&
            tick.quiet != WEIR_TIME_START && tick.quiet != channel->their_clock)
            now = hear_clock(receiver, channel, tick.quiet);
    }
    if (now != before)
        engine_tick(receiver->engine);
    return expects;
}

/* Only a checkpoint makes room in the buffer, so one is due before that is full. */
static void note_reading(struct receiver *receiver, weir_host *host) {
    struct engine *engine = receiver->engine;
    receiver->untrimmed += receiver->message.size;
    weir_moved(host);
    if (receiver->untrimmed < (size_t)receiver->crossing->to->plan->cluster.buffer_size / 2)
        return;
    pthread_mutex_lock(&engine->lock);
    engine_note_crowding(engine);
    pthread_mutex_unlock(&engine->lock);
}

static weir_status fetch(struct receiver *receiver, weir_host *host) {
    bool expects = heed_ticks(receiver);
    int64_t now = clock_steady();
    if (expects || receiver->may_have_more || now >= receiver->next_look) {
        struct request request = {now < receiver->distrust_end ? VERB_GET : VERB_NEXT,
                                  receiver->address.stream, receiver->address.subject,
                                  receiver->next, .answer = &receiver->message};
        receiver->message.size = 0;
        receiver->next_look = now + LOOK_INTERVAL;
        enum reply reply = caller_ask(&receiver->caller, &request);
        if (reply == REPLY_SILENT)
            receiver->distrust_end = now + DISTRUST;
        if (reply == REPLY_REFUSED)
            return weir_fail(host, "%s", receiver->caller.problem.text);
        if ((receiver->may_have_more = reply == REPLY_DONE)) {
            receiver->next = request.sequence + 1;
            note_reading(receiver, host);
            return take_message(receiver, host);
        }
    }
    weir_wake_after(host, expects ? LAG_PAUSE : receiver->next_look - now);
    return WEIR_WAIT;
}

static weir_status read_buffer(void *self, weir_host *host) {
    struct receiver *receiver = self;
    weir_state(host);
    if (!receiver->has_announced) {
        relay_mark(receiver, context_of(host)->out);
        receiver->has_announced = true;
        return WEIR_OK;
    }
    bool ended = true;
    EACH_CHANNEL(channel, receiver) {
        size_t size = bale_size(unread(channel));
        if (size)
            return relay_bale(receiver, host, channel, size);
        ended &= has_ended(channel);
    }
    return ended ? WEIR_DONE : fetch(receiver, host);
}

static weir_status prepare(void *self, weir_host *host, bool last, weir_value *token) {
    struct receiver *receiver = self;
    bool trims = receiver->untrimmed >= LEAST_TRIM || last;
    *token = weir_int(trims ? (int64_t)receiver->next : 0);
    receiver->untrimmed = trims ? 0 : receiver->untrimmed;
    return WEIR_OK;
}

/* The last message stays, since some servers forget the sequence of an empty stream in a crash. */
static weir_status commit(void *self, weir_host *host, weir_value token) {
    struct receiver *receiver = self;
    struct request request = {VERB_TRIM, receiver->address.stream,
                              .sequence = (uint64_t)token.integer - 1};
    while (token.integer > 2 && !caller_demand(&receiver->caller, &request)) {
        if (!receiver->caller.is_unheard)
            return weir_fail(host, "%s", receiver->caller.problem.text);
        if (weir_stopping(host)) /* the task's next holder repeats it */
            break;
    }
    return WEIR_OK;
}

static weir_value save(void *self, weir_host *host, void *state) {
    struct receiver *receiver = self;
    struct arena *arena = context_of(host)->scratch;
    weir_value *channels = ARENA_NEW(arena, weir_value, receiver->count), *next = channels;
    EACH_CHANNEL(channel, receiver)
    *next++ = RECORD(
        arena, {"round", weir_int((int64_t)channel->round)},
        {"index", weir_int((int64_t)channel->index)}, {"bytes", weir_string(unread(channel))},
        {"watermark", weir_int(channel->mark.watermark)}, {"idle", weir_bool(channel->mark.idle)},
        {"their_clock", weir_int(channel->their_clock)},
        {"our_clock", weir_int(channel->our_clock)});
    return RECORD(arena, {"next", weir_int((int64_t)receiver->next)},
                  {"watermark", weir_int(receiver->passed.watermark)},
                  {"channels", weir_array(channels, receiver->count)});
}

static weir_status load(void *self, weir_host *host, void *state, weir_value saved) {
    struct receiver *receiver = self;
    prepare_channels(receiver, host);
    weir_value channels = value_member(saved, "channels");
    if (channels.size != receiver->count)
        return weir_fail(host, "it was saved for another number of shards");
    receiver->next = (uint64_t)value_member(saved, "next").integer;
    receiver->passed.watermark = value_member(saved, "watermark").integer;
    EACH_CHANNEL(channel, receiver) {
        weir_value item = channels.items[channel - receiver->channels];
        channel->round = (uint64_t)value_member(item, "round").integer;
        channel->index = (uint64_t)value_member(item, "index").integer;
        channel->bytes.size = 0;
        buffer_add(&channel->bytes, weir_bytes(value_member(item, "bytes")));
        channel->mark = (struct mark){value_member(item, "watermark").integer,
                                      .idle = value_member(item, "idle").integer};
        channel->their_clock = value_member(item, "their_clock").integer;
        channel->our_clock = value_member(item, "our_clock").integer;
    }
    return WEIR_OK;
}

static weir_status open_receiver(void *self, weir_host *host) {
    struct receiver *receiver = self;
    prepare_channels(receiver, host);
    struct engine *engine = receiver->engine;
    pthread_mutex_lock(&engine->lock);
    engine->quiet.is_driven = true;
    EACH_CHANNEL(channel, receiver)
    channel->our_clock = GREATER(channel->our_clock, engine->quiet.time);
    /* One that had ended by the checkpoint is not read again. */
    receiver->task->clocks[receiver->clock_place] = own_clock(receiver);
    pthread_mutex_unlock(&engine->lock);
    board_watch(receiver->task->site->board, receiver->crossing, host);
    return WEIR_OK;
}

static void close_receiver(void *self, weir_host *host) {
    struct receiver *receiver = self;
    if (!receiver->channels)
        return;
    board_leave(receiver->task->site->board, host);
    EACH_CHANNEL(channel, receiver)
    free(channel->bytes.data);
    free(receiver->channels);
    free(receiver->message.data);
}

const weir_plugin receiver_plugin = {
    WEIR_DESCRIPTOR,
    .kind = WEIR_SOURCE,
    .traits = WEIR_REPLAYS | WEIR_ENDLESS | WEIR_BLOCKS,
    .name = "buffer",
    .options = (const weir_option[]){{0}},
    .self_size = sizeof(struct receiver),
    .open = open_receiver,
    .close = close_receiver,
    .state = {1, save, load},
    .read = read_buffer,
    .prepare = prepare,
    .commit = commit,
};
