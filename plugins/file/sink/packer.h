/* Compresses pieces one by one. Each is a whole gzip member or zstd frame, so a file is valid
 * after any piece and can be added to by a later run. */
#ifndef FILE_SINK_PACKER_H
#define FILE_SINK_PACKER_H

#include <zlib.h>
#include <zstd.h>

#include "../path.h"

struct packer {
    enum packing packing;
    z_stream gzip;
    ZSTD_CCtx *zstd;
    char *room;
    size_t capacity;
};

/* Replaces `bytes` by their packed form, which is valid until the next call. */
weir_status packer_pack(struct packer *packer, weir_host *host, weir_text *bytes);

void packer_close(struct packer *packer);

#endif
