#include "courier.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "bytes.h"

enum {
    KEEP_ALIVE_INTERVAL = 1000,
    MOST_RECORD_BYTES = 64 << 20, /* in a delivery, which holds them in memory beside the bodies */
};

/* A delivery as it was read. */
struct load {
    struct delivery delivery;
    weir_buffer parcels;
    uint64_t place; /* of the cursor at its end */
};

/* What a session works with. */
struct round {
    struct outbox *outbox;
    struct receipt receipt;
    struct cursor cursor;
    struct load present, next;
    bool has_next;
    size_t mark; /* of the cursor at the end of the present one */
};

bool outbox_await(struct outbox *outbox, int64_t delay) {
    int64_t until = steady_time() + delay;
    return pthread_cond_clockwait(&outbox->change_came, &outbox->lock, CLOCK_MONOTONIC,
                                  &(struct timespec){until / 1000, until % 1000 * 1000000}) == 0;
}

static void skip_from_now_on(struct outbox *outbox, uint64_t number) {
    bytes_add(&outbox->skipped, (weir_text){(const char *)&number, sizeof number});
    if (outbox->skipped_end <= number)
        outbox->skipped_end = number + 1;
}

bool courier_recall_refusals(struct outbox *outbox, uint64_t reported) {
    struct cursor cursor = {0};
    bool sound = cursor_seek(&cursor, &outbox->refusals, reported);
    while (sound && !outbox->courier->at_once && cursor.next < outbox->refusals.end) {
        const struct message *refusal = cursor_next(&cursor);
        if ((sound = refusal) && refusal->tag >= outbox->delivered)
            skip_from_now_on(outbox, refusal->tag);
        cursor_release(&cursor);
    }
    cursor_close(&cursor);
    outbox->refusal_count = outbox->skipped.size ? reported : outbox->refusals.end;
    return sound;
}

static bool store_refusals(struct outbox *outbox) {
    if (!outbox->refused.bytes.size ||
        (journal_append(&outbox->refusals, &outbox->refused, false) &&
         journal_sync(&outbox->refusals)))
        return true;
    outbox->link.failed = true;
    return false;
}

void outbox_refuse(struct outbox *outbox, struct parcel *parcel, const char *format, ...) {
    if (parcel->refused)
        return;
    char reason[1024];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    struct message refusal = parcel->message;
    refusal.preamble = (weir_text){reason, strcspn(reason, "\r\n")};
    refusal.tag = parcel->number;
    draft_add(&outbox->refused, &refusal);
    skip_from_now_on(outbox, parcel->number);
    parcel->refused = true;
    /* With no transaction, the very next message may move the server's count past this one. */
    if (!outbox->courier->confirm)
        store_refusals(outbox);
}

/* Once the server's count has passed a refused message, only the refusal tells of it. So that must
 * first be where the stage's next holder finds it. False if the link closes meanwhile. */
static bool await_copy(struct outbox *outbox) {
    if (!weir_about(outbox->link.host)->may_move)
        return true;
    pthread_mutex_lock(&outbox->lock);
    outbox->to_copy = outbox->refusals.end;
    bool is_copied = outbox->copied >= outbox->to_copy;
    pthread_cond_broadcast(&outbox->change_came);
    pthread_mutex_unlock(&outbox->lock);
    if (is_copied)
        return true;
    weir_wake(outbox->link.host);
    pthread_mutex_lock(&outbox->lock);
    while (outbox->copied < outbox->to_copy && !outbox->link.closing)
        pthread_cond_wait(&outbox->change_came, &outbox->lock);
    pthread_mutex_unlock(&outbox->lock);
    return !outbox->link.closing;
}

void outbox_lift_limit(struct outbox *outbox) {
    pthread_mutex_lock(&outbox->lock);
    outbox->is_unlimited = true;
    pthread_cond_broadcast(&outbox->change_came);
    pthread_mutex_unlock(&outbox->lock);
}

/* A refusal is reported only once its message is passed, since until then it is needed here. */
static bool pass(struct round *round, uint64_t place) {
    struct outbox *outbox = round->outbox;
    if (!journal_note_passed(&outbox->journal, round->receipt.delivered, round->receipt.note) ||
        (!round->has_next && !journal_trim(&outbox->journal)))
        return false;
    bool has_news = outbox->skipped.size && outbox->skipped_end <= round->receipt.delivered;
    if (has_news) {
        outbox->skipped.size = 0;
        pthread_mutex_lock(&outbox->lock);
        outbox->refusal_count = outbox->refusals.end;
        pthread_mutex_unlock(&outbox->lock);
        weir_wake(outbox->link.host);
    }
    pthread_mutex_lock(&outbox->lock);
    outbox->delivered = round->receipt.delivered;
    outbox->place = place;
    outbox->is_unlimited = false;
    weir_note_backlog(outbox->link.host, outbox->released - outbox->delivered);
    pthread_cond_broadcast(&outbox->change_came);
    pthread_mutex_unlock(&outbox->lock);
    return true;
}

static bool accept_receipt(struct round *round) {
    struct outbox *outbox = round->outbox;
    uint64_t known = outbox->journal.passed, *delivered = &round->receipt.delivered;
    if (*delivered > outbox->sent_end)
        return link_fail(&outbox->link, STATE_IS_BEHIND);
    if (*delivered < known) {
        weir_log(outbox->link.host, WEIR_WARNING,
                 "%s counts %" PRIu64 " of the %" PRIu64 " records that were delivered; going on "
                 "with the next",
                 outbox->link.server, *delivered, known);
        *delivered = known;
    }
    outbox->has_connected = true;
    return cursor_seek(&round->cursor, &outbox->journal, *delivered) &&
           pass(round, round->cursor.place);
}

/* Gives the end of what may be sent, or 0 if the session is over. */
static uint64_t await_messages(struct round *round) {
    struct outbox *outbox = round->outbox;
    bool (*keep_alive)(void *) = outbox->courier->keep_alive;
    for (;;) {
        bool timed_out = false;
        pthread_mutex_lock(&outbox->lock);
        if (outbox->released == round->receipt.delivered && !outbox->link.closing) {
            link_up(&outbox->link);
            if (keep_alive)
                timed_out = !outbox_await(outbox, KEEP_ALIVE_INTERVAL);
            else
                pthread_cond_wait(&outbox->change_came, &outbox->lock);
        }
        uint64_t released = outbox->released;
        pthread_mutex_unlock(&outbox->lock);
        if (outbox->link.closing || (timed_out && !keep_alive(outbox)))
            return 0;
        if (released > round->receipt.delivered)
            return released;
    }
}

static int compare_numbers(const void *a, const void *b) {
    return (*(const uint64_t *)a > *(const uint64_t *)b) -
           (*(const uint64_t *)a < *(const uint64_t *)b);
}

static bool gather(struct round *round, uint64_t released, struct load *load) {
    const struct outbox *outbox = round->outbox;
    struct cursor *cursor = &round->cursor;
    size_t skipped_count = outbox->skipped.size / sizeof(uint64_t);
    if (skipped_count)
        qsort(outbox->skipped.data, skipped_count, sizeof(uint64_t), compare_numbers);
    uint64_t first = cursor->next, size = 0, record_size = 0;
    load->parcels.size = 0;
    do {
        uint64_t number = cursor->next;
        const struct message *message = cursor_next(cursor);
        if (!message)
            return false;
        size += message->body.size + message->key.size + message->headers.size;
        record_size += message->record.size;
        if (skipped_count &&
            bsearch(&number, outbox->skipped.data, skipped_count, sizeof number, compare_numbers))
            continue;
        *(struct parcel *)bytes_room(&load->parcels, sizeof(struct parcel)) =
            (struct parcel){*message, number};
        load->parcels.size += sizeof(struct parcel);
    } while (!cursor->boundary && cursor->next < released &&
             cursor->next - first < (uint64_t)outbox->most_messages &&
             size < (uint64_t)outbox->most_bytes && record_size < MOST_RECORD_BYTES);
    load->delivery =
        (struct delivery){(struct parcel *)load->parcels.data,
                          load->parcels.size / sizeof(struct parcel), first, cursor->next};
    load->place = cursor->place;
    return true;
}

bool outbox_work_ahead(struct outbox *outbox) {
    struct round *round = outbox->round;
    pthread_mutex_lock(&outbox->lock);
    uint64_t released = outbox->released;
    pthread_mutex_unlock(&outbox->lock);
    if (!journal_trim(&outbox->journal))
        return false;
    if (round->has_next || released == round->cursor.next)
        return true;
    round->has_next = gather(round, released, &round->next);
    return round->has_next;
}

/* Makes the next delivery the present one. */
static bool advance(struct round *round, uint64_t released) {
    cursor_release_to(&round->cursor, round->mark);
    if (round->has_next) {
        struct load spare = round->present;
        round->present = round->next;
        round->next = spare;
        round->has_next = false;
    } else if (!gather(round, released, &round->present)) {
        return false;
    }
    round->mark = cursor_mark(&round->cursor);
    return true;
}

static bool deliver(struct round *round) {
    struct outbox *outbox = round->outbox;
    const struct courier *courier = outbox->courier;
    struct delivery *delivery = &round->present.delivery;
    uint64_t released = await_messages(round);
    if (!released || !advance(round, released))
        return false;
    if (outbox->sent_end < delivery->end)
        outbox->sent_end = delivery->end;
    bool sent = courier->send(outbox, delivery, &round->receipt);
    if (!store_refusals(outbox) || !sent || outbox->link.failed ||
        (courier->confirm && !(await_copy(outbox) && courier->confirm(outbox, delivery))))
        return false;
    link_up(&outbox->link);
    round->receipt.delivered = delivery->end;
    return pass(round, round->present.place);
}

void courier_session(void *data) {
    struct outbox *outbox = data;
    struct round round = {outbox, {outbox->journal.passed, outbox->journal.note}};
    const struct courier *courier = outbox->courier;
    outbox->round = &round;
    if ((!courier->connect || courier->connect(outbox, &round.receipt)) && accept_receipt(&round))
        while (deliver(&round))
            continue;
    if (courier->disconnect)
        courier->disconnect(outbox);
    cursor_close(&round.cursor);
    bytes_free(&round.present.parcels);
    bytes_free(&round.next.parcels);
    outbox->round = NULL;
}
