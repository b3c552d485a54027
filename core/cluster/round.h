/* A sender's rounds on disk, between their staging and their publishing. A failure is the sender's.
 */
#ifndef CLUSTER_ROUND_H
#define CLUSTER_ROUND_H

#include "cluster/bale.h"

/* Closed when zeroed. */
struct round_files {
    weir_host *host;
    const struct exchange_module *module;
    const char *draft_path; /* outside the sender's folder, which a checkpoint takes whole */
    int draft;
    size_t draft_size;
    struct packer frame;
};

/* In the sender's open(). */
void round_files_open(struct round_files *files, weir_host *host,
                      const struct exchange_module *module);
void round_files_close(struct round_files *files);

/* Adds a message to the draft. */
void round_add(struct round_files *files, size_t shard, struct postmark postmark, weir_text body);
/* In prepare(): the draft becomes the round of this number. */
void round_seal(struct round_files *files, uint64_t number);

typedef bool message_publisher(void *data, size_t shard, weir_text message);

/* Publishes each message in turn, and deletes the file. So a round that is not there has been
 * published. False if the publisher gave that. */
bool round_publish(struct round_files *files, uint64_t number, message_publisher *publish,
                   void *data);

#endif
