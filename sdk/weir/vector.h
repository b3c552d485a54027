/* Scanning text 16 bytes at a time, for formats. Include it by itself; weir.h does not.
 *
 * Comparing a vector with a byte gives matches, and weir_bits() makes a bit of each:
 *
 *     weir_bits(weir_vector_at(text) == ',')
 *
 * Any thread may call these functions. They keep nothing and cannot fail.
 */
#ifndef WEIR_VECTOR_H
#define WEIR_VECTOR_H

#include <stdint.h>
#include <string.h>

#if defined __SSE2__ && !defined WEIR_PORTABLE
#include <emmintrin.h>
#endif

typedef uint8_t weir_vector __attribute__((vector_size(16)));
typedef int8_t weir_matches __attribute__((vector_size(16)));

/* Copies 16 bytes, which need no alignment but must all be readable; see WEIR_PADDING. */
static inline weir_vector weir_vector_at(const char *bytes) {
    weir_vector vector;
    memcpy(&vector, bytes, sizeof vector);
    return vector;
}

/* Bit i is the top bit of byte i. */
static inline uint64_t weir_bits(weir_matches matches) {
#if defined __SSE2__ && !defined WEIR_PORTABLE
    return (uint32_t)_mm_movemask_epi8((__m128i)matches);
#else
    const weir_matches weights = {1, 2, 4, 8, 16, 32, 64, -128, 1, 2, 4, 8, 16, 32, 64, -128};
    const uint64_t each_byte = UINT64_C(0x0101010101010101); /* adds all bytes up in the top one */
    uint64_t halves[2];
    matches = (matches < 0) & weights;
    memcpy(halves, &matches, sizeof halves);
    return halves[0] * each_byte >> 56 | halves[1] * each_byte >> 56 << 8;
#endif
}

#endif
