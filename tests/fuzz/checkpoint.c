/* A checkpoint file of the pipeline: it is exported, loaded into the stages, and saved again. Most
 * mutations keep the checksums right, so that they reach the values and entries behind them. */
#include <unistd.h>

#include "engine/engine.h"
#include "fuzz.h"
#include "state/export.h"
#include "state/snapshot.h"
#include "store/frame.h"

enum {
    FIRST_BODY = 2 * FRAME_HEADER
};

static const struct plan *plan;
static FILE *nowhere;

/* Where a frame, chosen by `seed`, has its body; 0 if none is whole. */
static size_t choose_body(const char *file, size_t size, unsigned seed) {
    size_t chosen = 0, count = 0;
    for (size_t at = FIRST_BODY; at <= size && frame_size(file + at - FRAME_HEADER) <= size - at;
         at += frame_size(file + at - FRAME_HEADER) + FRAME_HEADER)
        if ((unsigned)rand_r(&seed) % ++count == 0)
            chosen = at;
    return chosen;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed) {
    size_t start = choose_body((char *)data, size, seed);
    if (!start || size >= most || seed % 16 == 0)
        return LLVMFuzzerMutate(data, size, most);
    size_t body = frame_size((char *)data + start - FRAME_HEADER), rest = size - start - body;
    memmove(data + most - rest, data + start + body, rest);
    body = LLVMFuzzerMutate(data + start, body, most - rest - start);
    memmove(data + start + body, data + most - rest, rest);
    frame_end(&(weir_buffer){.data = (char *)data, .size = start + body}, start);
    return start + body + rest;
}

static void save(struct store *store) {
    block_list blocks = {0};
    snapshot_loaded(store);
    snapshot_write(store, weir_str("stage"), 1, &blocks);
    for (size_t i = 0; i < blocks.count; i++)
        free((char *)blocks.items[i].bytes.data);
    free(blocks.items);
}

static bool load(void *notes, const struct block *block, struct problem *problem) {
    if (!snapshot_needs(*(weir_value *)notes, block))
        return true;
    for (size_t i = 0; i < plan->stages.count; i++) {
        const struct stage *stage = plan->stages.items[i];
        if (stage->kind != WEIR_TRANSFORM || !text_is(block->space, stage->name))
            continue;
        struct context *context = stage_instantiate(stage, PART_MAIN);
        struct store *store = store_new(context, true, stage->rules.ttl);
        context->shaper.lavish = false;
        if (snapshot_load(store, block))
            save(store);
        store_free(store);
        context_free(context);
    }
    return true;
}

int LLVMFuzzerInitialize(int *argc, char ***argv) {
    plan = fuzz_plan(engine_api());
    nowhere = fopen("/dev/null", "w");
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *path = formatted("checkpoint-%08d", size > FIRST_BODY ? data[FIRST_BODY] : 1);
    fuzz_write_file(path, (weir_text){(const char *)data, size});
    struct vault vault;
    struct problem problem;
    if (vault_open(&vault, ".", VAULT_READ, &problem)) {
        state_export(&vault, NULL, nowhere, &problem);
        vault_read(&vault, load, &vault.notes, &problem);
    }
    vault_close(&vault);
    unlink(path);
    free(path);
    return 0;
}
