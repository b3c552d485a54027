#include "cache.h"

#include <search.h>

enum {
    INDEX_NODE_SIZE = 32
};

struct cached {
    weir_text request; /* first, so that the index can compare an entry with bare text */
    size_t references; /* the index's and the followers' */
    struct follower *followers;
    bool settled, failed;
    weir_value text;
    int64_t made;
    struct cached *newer;
    char bytes[];
};

static int compare(const void *first, const void *second) {
    const weir_text *a = first, *b = second;
    if (a->size != b->size)
        return a->size < b->size ? -1 : 1;
    return memcmp(a->data, b->data, a->size);
}

static size_t weight(const struct cached *entry) {
    return INDEX_NODE_SIZE + sizeof *entry + entry->request.size + entry->text.size;
}

static void release(weir_host *host, struct cached *entry) {
    if (--entry->references)
        return;
    weir_discard(host, entry->text);
    weir_free(host, entry, sizeof *entry + entry->request.size);
}

static void withdraw(struct cache *cache, weir_host *host, struct cached *entry) {
    tdelete(entry, &cache->index, compare);
    release(host, entry);
}

static void trim(struct cache *cache, weir_host *host) {
    int64_t now = weir_now(host, WEIR_WALL_CLOCK);
    for (struct cached *entry;
         (entry = cache->oldest) &&
         (now - entry->made >= cache->lifetime || cache->bytes > (uint64_t)cache->most_bytes);) {
        cache->oldest = entry->newer;
        cache->bytes -= weight(entry);
        withdraw(cache, host, entry);
    }
}

struct cached *cache_enter(struct cache *cache, weir_host *host, weir_text request, bool *is_new) {
    trim(cache, host);
    struct cached **found = tfind(&request, &cache->index, compare);
    *is_new = !found;
    if (found)
        return *found;
    struct cached *entry = weir_allocate(host, sizeof *entry + request.size);
    entry->request = (weir_text){memcpy(entry->bytes, request.data, request.size), request.size};
    entry->references = 1;
    if (!tsearch(entry, &cache->index, compare))
        weir_fail(host, "out of memory");
    return entry;
}

void cache_settle(struct cache *cache, weir_host *host, struct cached *entry,
                  struct outcome outcome) {
    entry->settled = true;
    entry->failed = outcome.failed;
    entry->text = weir_keep(host, weir_string(outcome.text));
    entry->made = weir_now(host, WEIR_WALL_CLOCK);
    for (const struct follower *follower = entry->followers; follower; follower = follower->next)
        weir_complete(host, follower->call);
    if (outcome.failed || weight(entry) > (uint64_t)cache->most_bytes) {
        withdraw(cache, host, entry);
        return;
    }
    *(cache->oldest ? &cache->newest->newer : &cache->oldest) = entry;
    cache->newest = entry;
    cache->bytes += weight(entry);
    trim(cache, host);
}

bool cached_is_settled(const struct cached *entry) {
    return entry->settled;
}

struct outcome cached_outcome(weir_host *host, const struct cached *entry) {
    return (struct outcome){entry->failed, weir_bytes(weir_copy(host, entry->text))};
}

void cached_follow(struct cached *entry, struct follower *follower) {
    follower->entry = entry;
    follower->next = entry->followers;
    entry->followers = follower;
    entry->references++;
}

struct outcome follower_finish(weir_host *host, struct follower *follower) {
    struct outcome outcome = cached_outcome(host, follower->entry);
    release(host, follower->entry);
    return outcome;
}

/* The host frees the entries with the instance. */
static void leave_entry(void *entry) {
}

void cache_free(struct cache *cache) {
    tdestroy(cache->index, leave_entry);
}
