#include "gunzip.h"

#define ZLIB_CONST
#include <zlib.h>

#include "shared/bytes.h"

enum {
    GZIP_WINDOW = 16 + MAX_WBITS,
    STEP = 64 * 1024
};

bool gunzip(weir_text packed, weir_buffer *plain, size_t most) {
    z_stream stream = {.next_in = (const Bytef *)packed.data, .avail_in = (uInt)packed.size};
    int result = inflateInit2(&stream, GZIP_WINDOW);
    while (result == Z_OK && plain->size <= most) {
        stream.next_out = (Bytef *)bytes_room(plain, STEP);
        stream.avail_out = STEP;
        result = inflate(&stream, Z_NO_FLUSH);
        plain->size += STEP - stream.avail_out;
        if (result == Z_STREAM_END && stream.avail_in) /* another member follows */
            result = inflateReset(&stream);
    }
    inflateEnd(&stream);
    return result == Z_OK || result == Z_STREAM_END;
}
