#include "repeats.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

/* Never 0, which is an empty place in the ring. */
uint64_t repeats_print(weir_text offset, weir_text value) {
    return XXH3_64bits_withSeed(value.data, value.size, XXH3_64bits(offset.data, offset.size)) | 1;
}

void repeats_new_connection(struct repeats *repeats) {
    repeats->earlier_count = 0;
    for (size_t i = 0; i < REMEMBERED; i++)
        repeats->earlier_count += repeats->earlier[i] = repeats->prints[i] != 0;
}

bool repeats_see(struct repeats *repeats, uint64_t print) {
    for (size_t i = 0; repeats->earlier_count && i < REMEMBERED; i++) {
        if (repeats->prints[i] == print && repeats->earlier[i]) {
            repeats->earlier[i] = false;
            repeats->earlier_count--;
            return true;
        }
    }
    repeats->earlier_count -= repeats->earlier[repeats->next];
    repeats->earlier[repeats->next] = false;
    repeats->prints[repeats->next] = print;
    repeats->next = (repeats->next + 1) % REMEMBERED;
    return false;
}
