/* Which of an outbox's messages a stream already has.
 *
 * Each bears its outbox's id and its number as Nats-Msg-Id. The server forgets those after the
 * duplicate window, but the messages keep them, so the stream itself is the record.
 */
#ifndef NATS_LEDGER_H
#define NATS_LEDGER_H

#include "client.h"
#include "shared/outbox.h"

#define MESSAGE_ID_HEADER "Nats-Msg-Id"

struct message_id {
    char text[64];
};

struct message_id message_id(const struct outbox *outbox, uint64_t number);

/* Zero is empty. */
struct ledger {
    weir_buffer numbers; /* uint64_t, rising */
};

/* Adds the outbox's messages from the stream's sequence `from` on; 0 is its beginning. */
bool ledger_read(struct ledger *ledger, struct client *client, const struct outbox *outbox,
                 uint64_t from);
bool ledger_has(const struct ledger *ledger, uint64_t number);
/* Whether it has this number or a greater one. */
bool ledger_reaches(const struct ledger *ledger, uint64_t number);
void ledger_clear(struct ledger *ledger);

#endif
