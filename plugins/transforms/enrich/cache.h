/* Replies by request, for a lifetime and up to a size. A request that is on its way is in the cache
 * too, so that equal ones wait for it and are not sent. */
#ifndef CACHE_H
#define CACHE_H

#include <weir.h>

/* A reply's body, or why there is none. */
struct outcome {
    bool failed;
    weir_text text;
};

/* A deferred call that waits for another's request. Its memory is the caller's. */
struct follower {
    struct follower *next;
    weir_call *call;
    struct cached *entry;
};

/* Set the first two and zero the rest. */
struct cache {
    int64_t lifetime, most_bytes;
    void *index;
    struct cached *oldest, *newest; /* of those that have their reply */
    size_t bytes;
};

/* The entry for a request. If it is new, the caller must send the request and settle it. */
struct cached *cache_enter(struct cache *cache, weir_host *host, weir_text request, bool *is_new);
/* Completes the entry's followers, and keeps the outcome unless it is a failure. */
void cache_settle(struct cache *cache, weir_host *host, struct cached *entry,
                  struct outcome outcome);

bool cached_is_settled(const struct cached *entry);
/* A copy in scratch memory. */
struct outcome cached_outcome(weir_host *host, const struct cached *entry);

/* Has the follower's call completed when the entry is settled. */
void cached_follow(struct cached *entry, struct follower *follower);
/* Once it has been: the outcome, as above. */
struct outcome follower_finish(weir_host *host, struct follower *follower);

/* For close(). */
void cache_free(struct cache *cache);

#endif
