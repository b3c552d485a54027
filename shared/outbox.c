/* The outbox's side in the sink's callbacks. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/random.h>

#include "bytes.h"
#include "courier.h"

enum {
    DRAFT_SIZE = 1024 * 1024,
    LONGEST_MESSAGE = 1 << 30,
    HEAD_START = 8 * 1024 * 1024, /* over a courier that sends at once */
    MOST_REPORTS = 16384,         /* in one callback */
    /* How often a wait looks whether the run is stopping, and how long a stop waits for a server
     * that works. */
    GLANCE = 50,
    GRACE = 10000,
};

weir_status outbox_configure(struct outbox *outbox, weir_host *host, weir_setup *setup,
                             const struct courier *courier) {
    outbox->courier = courier;
    outbox->most_messages = outbox->most_messages ? outbox->most_messages : 65536;
    outbox->most_bytes = outbox->most_bytes ? outbox->most_bytes : 8 * 1024 * 1024;
    const char *format = weir_about(host)->format;
    bool is_pipe = courier->streams && courier->at_once; /* which refuses nothing */
    outbox->keeps_records =
        !is_pipe && (weir_given(host, "omit") || (format && strcmp(format, "json") != 0));
    if (courier->streams)
        setup->traits |= WEIR_APPENDS;
    return envelope_configure(&outbox->envelope, host);
}

static bool start_afresh(struct outbox *outbox, weir_host *host, struct outbox_state *state) {
    uint64_t bits[2];
    if (getentropy(bits, sizeof bits) != 0)
        return weir_fail(host, "cannot get random numbers: %s", strerror(errno)) == WEIR_OK;
    (void)snprintf(state->id, sizeof state->id, "%016" PRIx64 "%016" PRIx64, bits[0], bits[1]);
    return journal_restart(&outbox->journal, 0) && journal_restart(&outbox->refusals, 0);
}

/* The checkpoint and the journals disagree if one of them is from a backup. */
static bool resume(struct outbox *outbox, weir_host *host, const struct outbox_state *state) {
    struct journal *journal = &outbox->journal, *refusals = &outbox->refusals;
    if (journal->passed > state->end && !outbox->courier->at_once)
        return weir_fail(host, STATE_IS_BEHIND) == WEIR_OK;
    if (journal->passed > state->end && !journal_restart(journal, state->end))
        return false;
    if (journal->end < state->end && state->delivered < state->end)
        weir_log(host, WEIR_WARNING,
                 "%s lacks up to %" PRIu64 " records that waited for delivery at this checkpoint",
                 weir_about(host)->folder, state->end - state->delivered);
    if (journal->end != state->end &&
        !(journal->end < state->end ? journal_restart : journal_cut)(journal, state->end))
        return false;
    return (refusals->passed <= state->reported && state->reported <= refusals->end) ||
           journal_restart(refusals, state->reported);
}

weir_status outbox_open(struct outbox *outbox, weir_host *host, const char *server) {
    struct outbox_state *state = weir_state(host);
    pthread_mutex_init(&outbox->lock, NULL);
    pthread_cond_init(&outbox->change_came, NULL);
    if (link_open(&outbox->link, host, server) != WEIR_OK ||
        !journal_open(&outbox->journal, host, "outbox") ||
        !journal_open(&outbox->refusals, host, "refused") ||
        !(*state->id ? resume(outbox, host, state) : start_afresh(outbox, host, state)))
        return WEIR_FATAL;
    outbox->journal.is_fleeting = outbox->courier->at_once;
    memcpy(outbox->id, state->id, sizeof outbox->id);
    outbox->released = outbox->sent_end = state->end;
    outbox->delivered = outbox->journal.passed;
    outbox->copied = outbox->being_copied = state->reported;
    outbox->place = outbox->journal.segments->start;
    if (!courier_recall_refusals(outbox, state->reported) ||
        !cursor_seek(&outbox->reporter, &outbox->refusals, state->reported))
        return WEIR_FATAL;
    if (outbox->refusal_count > state->reported)
        weir_wake(host);
    link_start(&outbox->link, courier_session, outbox);
    return WEIR_OK;
}

static void warn_of_rest(const struct outbox *outbox, weir_host *host) {
    uint64_t count = outbox->released - outbox->delivered;
    if (weir_about(host)->can_resume)
        weir_log(host, WEIR_WARNING, "%" PRIu64 " %s in %s for the next run to send to %s", count,
                 count == 1 ? "record waits" : "records wait", weir_about(host)->folder,
                 outbox->link.server);
    else
        weir_log(host, WEIR_WARNING,
                 "%" PRIu64 " %s not reached %s, and the next run starts afresh, since a source "
                 "cannot be read again",
                 count, count == 1 ? "record has" : "records have", outbox->link.server);
}

void outbox_close(struct outbox *outbox) {
    weir_host *host = outbox->link.host;
    if (!host)
        return;
    link_interrupt(&outbox->link);
    pthread_mutex_lock(&outbox->lock);
    pthread_cond_broadcast(&outbox->change_came);
    pthread_mutex_unlock(&outbox->lock);
    link_close(&outbox->link);
    if (outbox->delivered < outbox->released)
        warn_of_rest(outbox, host);
    cursor_close(&outbox->reporter);
    journal_close(&outbox->journal);
    journal_close(&outbox->refusals);
    bytes_free(&outbox->draft.bytes);
    bytes_free(&outbox->refused.bytes);
    bytes_free(&outbox->skipped);
    bytes_free(&outbox->body);
}

/* The draft is appended before an addition, so that prepare() always has a message to mark. */
bool outbox_add(struct outbox *outbox, weir_host *host, const struct message *message) {
    if (message->body.size + message->topic.size + message->key.size + message->headers.size +
            message->record.size >
        LONGEST_MESSAGE) {
        weir_reject(host, &(weir_row){.origin = message->origin}, "the record is over 1 GB");
        return true;
    }
    if (outbox->draft.bytes.size >= DRAFT_SIZE &&
        !journal_append(&outbox->journal, &outbox->draft, false))
        return false;
    draft_add(&outbox->draft, message);
    return true;
}

static const weir_record *recall_json(void *self, weir_host *host, const struct message *message) {
    weir_value value;
    weir_text json = message->record.data ? message->record : message->body;
    json = weir_bytes(weir_copy(host, weir_string(json)));
    return json.size && weir_json_parse(host, json, &value) == json.size &&
                   value.type == WEIR_RECORD
               ? value.record
               : NULL;
}

static bool report_refusals(struct outbox *outbox, weir_host *host) {
    struct cursor *reporter = &outbox->reporter;
    pthread_mutex_lock(&outbox->lock);
    uint64_t count = outbox->refusal_count - reporter->next;
    pthread_mutex_unlock(&outbox->lock);
    if (count > MOST_REPORTS) {
        count = MOST_REPORTS;
        weir_wake(host);
    }
    for (; count; count--) {
        const struct message *refusal = cursor_next(reporter);
        if (!refusal)
            return false;
        const weir_record *record = (outbox->courier->recall ? outbox->courier->recall
                                                             : recall_json)(outbox, host, refusal);
        int size = (int)refusal->preamble.size;
        if (record)
            weir_reject(host, &(weir_row){record, weir_now(host, WEIR_WALL_CLOCK), refusal->origin},
                        "%.*s", size, refusal->preamble.data);
        else
            weir_reject_raw(host, refusal->origin,
                            refusal->body.data ? refusal->body : weir_str(""), "%.*s", size,
                            refusal->preamble.data);
        cursor_release(reporter);
    }
    return true;
}

/* A message that stands alone. */
static weir_text complete_body(struct outbox *outbox, weir_text header, weir_text row,
                               bool ends_line) {
    row.size -= ends_line && row.size && row.data[row.size - 1] == '\n';
    if (!header.size)
        return row;
    bytes_string(&outbox->body, header);
    bytes_add(&outbox->body, row);
    return bytes_text(&outbox->body);
}

static bool address(struct outbox *outbox, weir_host *host, const weir_row *row,
                    struct message *message) {
    return outbox->courier->address ? outbox->courier->address(outbox, host, row, message)
                                    : message_address(&outbox->envelope, host, row, message);
}

/* Under the lock. */
static void release(struct outbox *outbox, weir_host *host, uint64_t end) {
    if (outbox->released < end)
        outbox->released = end;
    weir_note_backlog(host, outbox->released - outbox->delivered);
    pthread_cond_broadcast(&outbox->change_came);
}

/* Keeps in step with a courier that is at work, so that little is left for a checkpoint to sync. */
static bool release_at_once(struct outbox *outbox, weir_host *host) {
    struct journal *journal = &outbox->journal;
    if (!journal_append(journal, &outbox->draft, false))
        return false;
    pthread_mutex_lock(&outbox->lock);
    release(outbox, host, journal->end);
    if (journal->size - outbox->place > HEAD_START && outbox->place != outbox->stalled_at &&
        !outbox_await(outbox, GLANCE))
        outbox->stalled_at = outbox->place;
    pthread_mutex_unlock(&outbox->lock);
    return true;
}

weir_status outbox_write(void *self, weir_host *host, const weir_encoded *encoded) {
    struct outbox *outbox = self;
    weir_text header = weir_format_header(host);
    bool streams = outbox->courier->streams;
    bool ends_lines = weir_about(host)->format_traits & WEIR_ENDS_LINES;
    struct message message = {.preamble = streams && header.size ? header : (weir_text){0}};
    for (size_t i = 0, start = 0; i < encoded->count; start = encoded->ends[i++]) {
        weir_text row = {encoded->data + start, encoded->ends[i] - start};
        message.body = streams ? row : complete_body(outbox, header, row, ends_lines);
        if (outbox->keeps_records)
            message.record = weir_to_text(host, weir_nested(encoded->rows[i].record));
        if (address(outbox, host, &encoded->rows[i], &message) &&
            !outbox_add(outbox, host, &message))
            return WEIR_FATAL;
    }
    if (outbox->courier->at_once && !release_at_once(outbox, host))
        return WEIR_FATAL;
    return report_refusals(outbox, host) ? WEIR_OK : WEIR_FATAL;
}

weir_status outbox_prepare(void *self, weir_host *host, bool last, weir_value *token) {
    struct outbox *outbox = self;
    struct outbox_state *state = weir_state(host);
    struct journal *journal = &outbox->journal;
    if (!report_refusals(outbox, host) || !journal_append(journal, &outbox->draft, true) ||
        (journal->end != state->end && !journal_sync_later(journal)))
        return WEIR_FATAL;
    state->end = journal->end;
    state->reported = outbox->reporter.next;
    pthread_mutex_lock(&outbox->lock);
    state->delivered = outbox->delivered;
    if (outbox->being_copied < outbox->to_copy)
        outbox->being_copied = outbox->to_copy;
    pthread_mutex_unlock(&outbox->lock);
    *token = weir_bool(true); /* the state says the rest, and only prepare() changes that */
    return WEIR_OK;
}

/* Under the lock. */
static bool courier_needs_checkpoint(const struct outbox *outbox) {
    return outbox->copied < outbox->to_copy;
}

/* Waiting here holds the sink up, and with it the pipeline. A server that works gets one
 * checkpoint's worth beyond `max_backlog`, so that it has work until the next. */
weir_status outbox_commit(void *self, weir_host *host, weir_value token) {
    struct outbox *outbox = self;
    const struct outbox_state *state = weir_state(host);
    uint64_t size = journal_size(&outbox->journal);
    pthread_mutex_lock(&outbox->lock);
    uint64_t earlier = outbox->released;
    outbox->copied = outbox->being_copied;
    release(outbox, host, state->end);
    while (outbox->delivered < (outbox->link.down ? outbox->released : earlier) &&
           !outbox->is_unlimited && size - outbox->place > (uint64_t)outbox->max_backlog &&
           !courier_needs_checkpoint(outbox) && !weir_stopping(host))
        outbox_await(outbox, GLANCE);
    pthread_mutex_unlock(&outbox->lock);
    return state->reported == outbox->refusals.passed ||
                   journal_pass(&outbox->refusals, state->reported, 0)
               ? WEIR_OK
               : WEIR_FATAL;
}

static bool gives_up(struct outbox *outbox, weir_host *host) {
    if (!weir_stopping(host))
        return false;
    if (!outbox->stop_time)
        outbox->stop_time = steady_time();
    return outbox->link.down || outbox->link.failed || steady_time() - outbox->stop_time >= GRACE;
}

/* Even with nothing to send, connecting may make a table or a stream, or show a wrong password. */
static bool is_first_connecting(const struct outbox *outbox, weir_host *host) {
    return !outbox->has_connected && !outbox->link.down && !weir_stopping(host);
}

weir_status outbox_flush(void *self, weir_host *host) {
    struct outbox *outbox = self;
    pthread_mutex_lock(&outbox->lock);
    while (is_first_connecting(outbox, host) ||
           (outbox->delivered < outbox->released && !courier_needs_checkpoint(outbox) &&
            !gives_up(outbox, host)))
        outbox_await(outbox, GLANCE);
    bool is_empty = outbox->delivered == outbox->released;
    bool goes_on = courier_needs_checkpoint(outbox) && !gives_up(outbox, host);
    pthread_mutex_unlock(&outbox->lock);
    if (goes_on)
        weir_wake(host);
    return is_empty || goes_on ? WEIR_OK : WEIR_WAIT;
}
