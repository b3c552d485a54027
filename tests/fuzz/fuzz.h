/* What the fuzz targets share. Each runs in a scratch folder of its own; see ./run. */
#ifndef FUZZ_FUZZ_H
#define FUZZ_FUZZ_H

#include <stdint.h>
#include <stdio.h>
#include <weir/api.h>

#include "base/text.h"

/* libFuzzer calls these, */
int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed);
/* and offers this. */
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t most);

#define REQUIRE(condition)                                                                         \
    ((condition)                                                                                   \
         ? (void)0                                                                                 \
         : (fprintf(stderr, "%s:%d: not so: %s\n", __FILE__, __LINE__, #condition), abort()))

/* Loads the file "pipeline.conf", for as long as the process lasts. Its plugins log nothing. */
const struct plan *fuzz_plan(const weir_api *api);

void fuzz_write_file(const char *path, weir_text contents);

/* The sizes, from 1 to 64, of the pieces in which an input arrives. Start with its hash. */
static inline size_t next_piece(uint64_t *state, size_t left) {
    *state = *state * UINT64_C(6364136223846793005) + 1;
    size_t size = 1 + (*state >> 58 >> (*state >> 40) % 6);
    return LESSER(size, left);
}

#endif
