#include "run/stash.h"

#include <dirent.h>

#include "io/disk.h"
#include "table/table.h"

#define SPACE "(rows)" /* which no stage can be called */

enum {
    FILE_WEIGHT = 64 * 1024, /* what a checkpoint counts for beyond its rows, to keep them few */
};

struct recall {
    weir_value notes;
    row_visitor *visit;
    void *data;
    const char *folder;
};

static bool recall_block(void *data, const struct block *block, struct problem *problem) {
    const struct recall *recall = data;
    if (!text_is(block->space, SPACE) || !snapshot_needs(recall->notes, block))
        return true;
    struct arena arena = {0};
    struct unpacker unpacker = {block->bytes, &(struct shaper){0}, &arena};
    while (unpacker.rest.size && !unpacker.damaged) {
        weir_value row = unpack_value(&unpacker);
        unpacker.damaged |= row.type != WEIR_RECORD;
        if (!unpacker.damaged)
            recall->visit(recall->data, row.record);
    }
    arena_free(&arena);
    return !unpacker.damaged || FAIL(problem, "the rows in %s cannot be read", recall->folder);
}

bool stash_open(struct stash *stash, const char *folder, row_visitor *visit, void *data,
                struct problem *problem) {
    struct vault *vault = &stash->vault;
    *stash = (struct stash){0};
    return vault_open(vault, folder, VAULT_WRITE, problem) &&
           vault_read(vault, recall_block, &(struct recall){vault->notes, visit, data, folder},
                      problem);
}

void stash_close(struct stash *stash) {
    vault_close(&stash->vault);
    free(stash->news.out.data);
}

void stash_add(struct stash *stash, const weir_record *row) {
    if (!stash->base)
        return;
    pack_value(&stash->news, weir_nested(row));
    if ((int64_t)stash->news.out.size > stash->allowance)
        stash->base = 0;
}

static void pack_all(struct packer *packer, const weir_table *table) {
    free(packer->out.data);
    *packer = (struct packer){0};
    struct table_version *version = table_pin(table);
    size_t count;
    const weir_record *const *rows = table_rows(version, &count);
    for (size_t i = 0; i < count; i++)
        pack_value(packer, weir_nested(rows[i]));
    table_unpin(version);
}

void stash_save(struct stash *stash, const weir_table *table, struct barrier *barrier) {
    stash->allowance -= FILE_WEIGHT + (int64_t)stash->news.out.size;
    if (!stash->base || stash->allowance < 0) {
        pack_all(&stash->news, table);
        stash->base = barrier->checkpoint;
        stash->allowance = (int64_t)stash->news.out.size;
    }
    weir_text rows = {stash->news.out.data, stash->news.out.size};
    barrier_add_block(barrier, SPACE, stash->base, rows);
    stash->news = (struct packer){0};
}

void stash_list(const char *folder, struct arena *arena, stash_names *names) {
    DIR *listing = opendir(folder);
    if (!listing)
        return;
    for (const struct dirent *entry; (entry = readdir(listing));)
        if (strncmp(entry->d_name, TABLE_FOLDER_PREFIX, strlen(TABLE_FOLDER_PREFIX)) == 0)
            VECTOR_PUSH(*names) = arena_string(arena, weir_str(entry->d_name));
    closedir(listing);
}

bool stash_discard_all(const char *folder, struct problem *problem) {
    struct arena arena = {0};
    stash_names names = {0};
    stash_list(folder, &arena, &names);
    bool done = true;
    for (size_t i = 0; done && i < names.count; i++) {
        struct vault vault;
        done =
            vault_open(&vault, path_from(&arena, folder, names.items[i]), VAULT_REPLACE, problem) &&
            vault_discard(&vault, problem);
        vault_close(&vault);
    }
    free(names.items);
    arena_free(&arena);
    return done;
}
