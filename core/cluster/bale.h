/* What goes through a buffer. docs/cluster-format.md has the format.
 *
 * A channel leads from one task of a part to one of the next, and is a stream of bales. A bale
 * has rows and marks in their order, and one reading of the quiet clock. The stream is cut into
 * messages anywhere. Those of one checkpoint are a round, and each round reaches every shard.
 */
#ifndef CLUSTER_BALE_H
#define CLUSTER_BALE_H

#include "cluster/depot.h"
#include "cluster/layout.h"
#include "engine/batch.h"
#include "engine/labels.h"
#include "record/pack.h"

/* Heads a message. */
struct postmark {
    uint64_t channel, round, index;
    bool is_last; /* of its round */
};

void postmark_write(struct packer *packer, struct postmark postmark);
struct postmark postmark_read(struct unpacker *unpacker);

/* The stream that holds one shard's messages, and their subject. */
struct buffer_address {
    const char *stream, *subject;
};

struct buffer_address buffer_address(struct arena *arena, const struct depot *depot,
                                     const struct crossing *crossing, size_t shard);
/* Makes the layout's buffers where they are missing, and sets their size. */
bool buffers_create(struct caller *caller, const struct layout *layout);

/* Adds bales to the bytes of `packer`. Ready when zeroed. */
struct bale_writer {
    struct packer packer;
    bool is_open;
    size_t start;
    int64_t quiet, time, watermark; /* of the open bale */
    uint64_t origin;
};

void bale_open(struct bale_writer *writer, int64_t quiet);
void bale_add_row(struct bale_writer *writer, const weir_row *row, struct labels *labels);
void bale_add_mark(struct bale_writer *writer, struct mark mark);
/* `ends` says that nothing follows in the channel. */
void bale_close(struct bale_writer *writer, int64_t horizon, bool ends);

/* The size of the bale that the bytes begin with, or 0 if it is not all there. */
size_t bale_size(weir_text bytes);

/* Set `unpacker` to one whole bale, and `labels`; zero the rest. */
struct bale_reader {
    struct unpacker unpacker;
    struct labels *labels;
    int64_t quiet;
    weir_row row; /* these three as far as it has read */
    struct mark mark;
    int64_t horizon;
};

enum bale_item {
    BALE_ROW,
    BALE_MARK,
    BALE_CLOSED,
    BALE_ENDED,
    BALE_DAMAGED,
};

/* Sets `quiet`. */
void bale_begin_reading(struct bale_reader *reader);
enum bale_item bale_read(struct bale_reader *reader);

#endif
