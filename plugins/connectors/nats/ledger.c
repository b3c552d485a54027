#include "ledger.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "consumer.h"
#include "shared/bytes.h"

struct message_id message_id(const struct outbox *outbox, uint64_t number) {
    struct message_id id;
    snprintf(id.text, sizeof id.text, "%s-%" PRIu64, outbox->id, number);
    return id;
}

static void enter(struct ledger *ledger, const struct outbox *outbox, natsMsg *message) {
    const char *id;
    size_t prefix = strlen(outbox->id);
    if (natsMsgHeader_Get(message, MESSAGE_ID_HEADER, &id) != NATS_OK ||
        strncmp(id, outbox->id, prefix) != 0 || id[prefix] != '-')
        return;
    uint64_t number = strtoull(id + prefix + 1, NULL, 10);
    bytes_add(&ledger->numbers, (weir_text){(const char *)&number, sizeof number});
}

static size_t count_of(const struct ledger *ledger) {
    return ledger->numbers.size / sizeof(uint64_t);
}

static int compare_numbers(const void *left, const void *right) {
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

bool ledger_read(struct ledger *ledger, struct client *client, const struct outbox *outbox,
                 uint64_t from) {
    const jsStreamState *state = &client->info->State;
    if (!state->Msgs || from > state->LastSeq)
        return true;
    struct consumer consumer;
    bool well = consumer_open(&consumer, client, (struct reading){from, .headers_only = true});
    for (bool done = false; well && !done;) {
        struct arrival arrival;
        well = consumer_next(&consumer, &arrival);
        if (well && arrival.message) {
            enter(ledger, outbox, arrival.message);
            natsMsg_Destroy(arrival.message);
            arrival.sequence++;
        }
        done = arrival.sequence > state->LastSeq;
    }
    consumer_close(&consumer);
    if (count_of(ledger))
        qsort(ledger->numbers.data, count_of(ledger), sizeof(uint64_t), compare_numbers);
    return well;
}

bool ledger_has(const struct ledger *ledger, uint64_t number) {
    return ledger_reaches(ledger, number) &&
           bsearch(&number, ledger->numbers.data, count_of(ledger), sizeof number, compare_numbers);
}

bool ledger_reaches(const struct ledger *ledger, uint64_t number) {
    const uint64_t *numbers = (const void *)ledger->numbers.data;
    return count_of(ledger) && numbers[count_of(ledger) - 1] >= number;
}

void ledger_clear(struct ledger *ledger) {
    bytes_free(&ledger->numbers);
}
