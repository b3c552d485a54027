/* A table on its way through JetStream, from the machine that can load it to every worker.
 *
 * Its rows are in pieces that never change, and a document lists those. An edition begins with all
 * rows, and each upsert adds pieces to it. A new edition takes the place of the one before.
 */
#ifndef CLUSTER_EDITION_H
#define CLUSTER_EDITION_H

#include "cluster/depot.h"
#include "cluster/version.h"
#include "table/table.h"

struct edition {
    struct caller *caller;
    struct arena arena;
    const char *key, *subject;
    struct version version; /* of the table's settings; rows from others are not taken */

    struct table_version *sent;
    uint64_t revision; /* of the document, after that was sent */

    uint64_t first_piece; /* of the edition that it has received, or 0 */
    size_t piece_count;
};

void edition_init(struct edition *edition, struct caller *caller, const struct stage *source);
void edition_free(struct edition *edition);

/* These do what is still to do, and may be tried again after a failure. */
bool edition_send(struct edition *edition, const weir_table *table);
bool edition_receive(struct edition *edition, weir_table *table);

#endif
