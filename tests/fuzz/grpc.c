/* gRPC's framing. The messages in bytes that arrive in pieces, framed again, must be those bytes.
 */
#include "fuzz.h"
#include "plugins/process/numaflow/frames.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    weir_text input = {(const char *)data, size}, message;
    uint64_t pieces = text_hash(input);
    struct frames in = {0}, out = {0};
    size_t fed = 0, sent = 0;
    enum frame_status status = FRAME_INCOMPLETE;
    while ((fed < size && status == FRAME_INCOMPLETE) || frames_left(&out)) {
        weir_text piece = {input.data + fed, next_piece(&pieces, size - fed)};
        frames_feed(&in, piece);
        fed += piece.size;
        while ((status = frames_next(&in, &message)) == FRAME_WHOLE)
            memcpy(frames_add(&out, (uint32_t)message.size), message.data, message.size);
        piece = frames_take(&out, next_piece(&pieces, SIZE_MAX));
        REQUIRE(weir_text_equal(piece, (weir_text){input.data + sent, piece.size}));
        sent += piece.size;
    }
    REQUIRE(sent + frames_left(&in) == fed);
    REQUIRE((status == FRAME_COMPRESSED) == (fed - sent >= 5 && data[sent]));
    free(in.bytes.data);
    free(out.bytes.data);
    return 0;
}
