/* Between a NATS message's headers and packed ones. */
#ifndef NATS_HEADERS_H
#define NATS_HEADERS_H

#include <nats/nats.h>
#include <weir.h>

/* Appends a message's headers, sorted by name. False if the library cannot read them. */
bool headers_read(natsMsg *message, weir_buffer *packed);

/* Why these cannot be sent as the text that they are; NULL if they can. */
const char *headers_fault(weir_text packed);
/* Adds headers that have no fault. Leaves out blank ones, which the library would misread, and
 * those named Nats-*, which are orders to the server. */
natsStatus headers_write(weir_text packed, natsMsg *message, weir_buffer *scratch);

#endif
