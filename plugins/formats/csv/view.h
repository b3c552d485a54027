/* Finds and tells apart all the cells in 64 bytes at once, with one bit for each byte. */
#ifndef CSV_VIEW_H
#define CSV_VIEW_H

#include <weir/vector.h>

#include "../bytes.h"

enum {
    VIEW_SIZE = 64
};

_Static_assert(VIEW_SIZE <= WEIR_PADDING, "a view may start at a chunk's last byte");

/* A cell's bit is that of the separator or line end behind it. */
struct view {
    const char *start;
    uint64_t cells;
    /* Those with a backslash, a control character, or a quote that does not enclose them. Such a
     * cell may end elsewhere, and then nothing said of later ones holds. */
    uint64_t odd;
    uint64_t numbers; /* integers, and fractions with no exponent */
    uint64_t non_ascii;
};

struct byte_kinds {
    uint64_t ends, quotes, unplain, digits, zeros, points, minuses, non_ascii;
};

static inline struct byte_kinds kinds_at(const char *start, char separator) {
    struct byte_kinds kinds = {0};
#pragma GCC unroll 4
    for (size_t at = 0; at < VIEW_SIZE; at += sizeof(weir_vector)) {
        weir_vector bytes = weir_vector_at(start + at);
        kinds.ends |= weir_bits((bytes == (uint8_t)separator) | (bytes == '\n') | (bytes == '\r'))
                      << at;
        kinds.quotes |= weir_bits(bytes == '"') << at;
        kinds.unplain |= weir_bits((bytes < ' ') | (bytes == '\\')) << at;
        kinds.digits |= weir_bits(bytes - '0' < 10) << at;
        kinds.zeros |= weir_bits(bytes == '0') << at;
        kinds.points |= weir_bits(bytes == '.') << at;
        kinds.minuses |= weir_bits(bytes == '-') << at;
        kinds.non_ascii |= weir_bits((weir_matches)bytes) << at;
    }
    return kinds;
}

/* The bytes from each opening quote up to, but without, the next quote. */
static inline uint64_t within_quotes(uint64_t quotes) {
#pragma GCC unroll 6
    for (unsigned shift = 1; shift < VIEW_SIZE; shift *= 2)
        quotes ^= quotes << shift;
    return quotes;
}

/* The cells that hold any of these bytes: adding one carries through the cell into its end. */
static inline uint64_t cells_with(uint64_t cells, uint64_t bytes) {
    return (~cells + (bytes & ~cells)) & cells;
}

/* The cells that are not numbers, given where the text of each begins. */
static inline uint64_t not_numbers(const struct byte_kinds *kinds, uint64_t cells,
                                   uint64_t starts) {
    uint64_t digits = kinds->digits, points = kinds->points, signs = starts & kinds->minuses;
    uint64_t firsts = (starts & ~signs) | signs << 1;
    uint64_t strangers = ~(digits | points | signs | kinds->quotes);
    uint64_t leading_zeros = firsts & kinds->zeros & digits >> 1;
    uint64_t last_points = points & ~(digits >> 1);
    uint64_t second_points = (digits + (points << 1 & digits)) & points;
    uint64_t no_digit = firsts & ~digits;
    return cells_with(cells, strangers | leading_zeros | last_points | second_points | no_digit) |
           no_digit;
}

/* A cell must begin at `start`. Cells that do not end in the view and before `end` are left out. */
static inline struct view view_from(const char *start, const char *end, char separator,
                                    bool decimal_points) {
    struct byte_kinds kinds = kinds_at(start, separator);
    if (!decimal_points)
        kinds.points = 0;
    uint64_t cells = kinds.ends, quoted = kinds.quotes ? within_quotes(kinds.quotes) : 0;
    if (end - start < VIEW_SIZE)
        cells &= (UINT64_C(1) << (end - start)) - 1;
    cells &= ~quoted;
    uint64_t starts = cells << 1 | 1, opening = kinds.quotes & quoted;
    uint64_t strays = (opening & ~starts) | (kinds.quotes & ~quoted & ~(cells >> 1));
    uint64_t odd = cells_with(cells, kinds.unplain | strays);
    uint64_t others = not_numbers(&kinds, cells, (starts & ~opening) | opening << 1);
    return (struct view){start, cells, odd, cells & ~odd & ~others,
                         cells_with(cells, kinds.non_ascii)};
}

/* Forgets the cells that end before `at`. */
static inline void view_skip_to(struct view *view, const char *at) {
    ptrdiff_t passed = at - view->start;
    view->cells = passed < VIEW_SIZE ? view->cells >> passed << passed : 0;
}

#endif
