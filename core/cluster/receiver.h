/* A buffer's far end: a source that reads one shard's messages, takes each once, and relays their
 * rows and marks. Its watermark is the least of its channels'.
 *
 * The task's quiet clock runs only as far as every sender's does. So a key does not seem to fall
 * quiet while a sender is behind, down or cut off.
 */
#ifndef CLUSTER_RECEIVER_H
#define CLUSTER_RECEIVER_H

#include <weir.h>

extern const weir_plugin receiver_plugin;

#endif
