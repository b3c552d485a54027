#include "packer.h"

enum {
    GZIP_WINDOW = 16 + MAX_WBITS,
    GZIP_MEMORY_LEVEL = 8,
};

static void make_room(struct packer *packer, weir_host *host, size_t size) {
    if (size <= packer->capacity)
        return;
    packer->room = weir_resize(host, packer->room, packer->capacity, size);
    packer->capacity = size;
}

/* This and the next return the packed size, or 0 for lack of memory. */
static size_t gzip(struct packer *packer, weir_host *host, weir_text bytes) {
    z_stream *stream = &packer->gzip;
    int result = stream->state ? deflateReset(stream)
                               : deflateInit2(stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED,
                                              GZIP_WINDOW, GZIP_MEMORY_LEVEL, Z_DEFAULT_STRATEGY);
    if (result != Z_OK)
        return 0;
    make_room(packer, host, deflateBound(stream, bytes.size));
    stream->next_in = (Bytef *)bytes.data;
    stream->avail_in = (uInt)bytes.size;
    stream->next_out = (Bytef *)packer->room;
    stream->avail_out = (uInt)packer->capacity;
    return deflate(stream, Z_FINISH) == Z_STREAM_END ? stream->total_out : 0;
}

static size_t zstd(struct packer *packer, weir_host *host, weir_text bytes) {
    if (!packer->zstd && !(packer->zstd = ZSTD_createCCtx()))
        return 0;
    make_room(packer, host, ZSTD_compressBound(bytes.size));
    ZSTD_CCtx_setParameter(packer->zstd, ZSTD_c_checksumFlag, 1);
    size_t size =
        ZSTD_compress2(packer->zstd, packer->room, packer->capacity, bytes.data, bytes.size);
    return ZSTD_isError(size) ? 0 : size;
}

weir_status packer_pack(struct packer *packer, weir_host *host, weir_text *bytes) {
    if (packer->packing == UNPACKED)
        return WEIR_OK;
    size_t size = (packer->packing == GZIP ? gzip : zstd)(packer, host, *bytes);
    *bytes = (weir_text){packer->room, size};
    return size ? WEIR_OK : weir_fail(host, "there is no memory left to compress with");
}

void packer_close(struct packer *packer) {
    if (packer->gzip.state)
        deflateEnd(&packer->gzip);
    ZSTD_freeCCtx(packer->zstd);
}
