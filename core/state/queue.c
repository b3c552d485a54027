#include "state/queue.h"

#include "base/heap.h"
#include "state/store.h"

enum {
    SHORTEST_RUN = 64,
    SMALLEST_SHARE = 16, /* of the heap, all of which is gone through to make a run */
    FEW = 24,            /* to sort by insertion */
    WORD_COUNT = 3,
    DIGIT_BITS = 8,
    DIGIT_COUNT = 1 << DIGIT_BITS,
};

static inline bool before(const struct appointment *a, const struct appointment *b) {
    if (a->time != b->time)
        return a->time < b->time;
    if (a->rank[0] != b->rank[0])
        return a->rank[0] < b->rank[0];
    if (a->rank[1] != b->rank[1])
        return a->rank[1] < b->rank[1];
    return text_compare(entry_key(a->entry), entry_key(b->entry)) < 0;
}

DEFINE_HEAP(heap, struct appointment, before)

static int compare(const void *a, const void *b) {
    return before(b, a) - before(a, b);
}

static void insertion_sort(struct appointment *items, size_t count) {
    for (size_t i = 1; i < count; i++) {
        struct appointment item = items[i];
        size_t at = i;
        for (; at && before(&item, &items[at - 1]); at--)
            items[at] = items[at - 1];
        items[at] = item;
    }
}

/* The time and then the rank, as words that sort without a sign. */
static inline uint64_t word_of(const struct appointment *item, size_t word) {
    return word ? item->rank[word - 1] : (uint64_t)item->time ^ UINT64_C(1) << 63;
}

static uint64_t differing_bits(const struct appointment *items, size_t count, size_t word) {
    uint64_t bits = 0;
    for (size_t i = 1; i < count; i++)
        bits |= word_of(&items[i], word) ^ word_of(items, word);
    return bits;
}

/* A radix sort, by the highest bits that differ. The words before `word` are all alike. */
static void sort(struct appointment *items, struct appointment *spare, size_t count, size_t word) {
    if (count <= FEW) {
        insertion_sort(items, count);
        return;
    }
    uint64_t bits = 0;
    while (word < WORD_COUNT && !(bits = differing_bits(items, count, word)))
        word++;
    if (!bits) {
        qsort(items, count, sizeof *items, compare);
        return;
    }
    int shift = GREATER(64 - __builtin_clzll(bits) - DIGIT_BITS, 0);
    size_t ends[DIGIT_COUNT + 1] = {0};
    for (size_t i = 0; i < count; i++)
        ends[(word_of(&items[i], word) >> shift) % DIGIT_COUNT + 1]++;
    for (size_t digit = 1; digit < DIGIT_COUNT; digit++)
        ends[digit] += ends[digit - 1];
    for (size_t i = 0; i < count; i++)
        spare[ends[(word_of(&items[i], word) >> shift) % DIGIT_COUNT]++] = items[i];
    memcpy(items, spare, count * sizeof *items);
    for (size_t digit = 0, start = 0; start < count; start = ends[digit++])
        if (ends[digit] - start > 1)
            sort(items + start, spare, ends[digit] - start, word);
}

static void find_first(struct queue *queue) {
    const struct appointment *top = queue->heap.count ? queue->heap.items : NULL;
    const struct appointment *next = queue_ahead(queue, 0);
    queue->first = next && !(top && before(top, next)) ? next : top;
}

void queue_add(struct queue *queue, struct appointment appointment) {
    VECTOR_PUSH(queue->heap) = appointment;
    heap_rise(queue->heap.items, queue->heap.count);
    find_first(queue);
}

void queue_drop_first(struct queue *queue) {
    if (queue->first == queue->heap.items) {
        *queue->heap.items = queue->heap.items[--queue->heap.count];
        heap_sink(queue->heap.items, queue->heap.count);
        queue->counted -= queue->counted > 0;
    } else if (++queue->taken == queue->run.count) {
        free(queue->run.items);
        memset(&queue->run, 0, sizeof queue->run);
        queue->taken = 0;
    }
    find_first(queue);
}

static size_t count_due(const struct queue *queue, size_t at, int64_t time) {
    if (at >= queue->heap.count || queue->heap.items[at].time > time)
        return 0;
    return 1 + count_due(queue, 2 * at + 1, time) + count_due(queue, 2 * at + 2, time);
}

static void make_run(struct queue *queue, int64_t time, size_t due) {
    struct appointment *heap = queue->heap.items;
    size_t kept = 0;
    VECTOR_RESERVE(queue->run, due);
    for (size_t i = 0; i < queue->heap.count; i++) {
        if (heap[i].time <= time) {
            queue->run.items[queue->run.count++] = heap[i];
        } else {
            heap[kept++] = heap[i];
            heap_rise(heap, kept);
        }
    }
    queue->heap.count = kept;
    sort(queue->run.items, heap + kept, due, 0);
    find_first(queue);
}

void queue_expect(struct queue *queue, int64_t time) {
    if (queue->run.count || queue->counted || queue->heap.count < SHORTEST_RUN)
        return;
    size_t due = count_due(queue, 0, time);
    if (due >= SHORTEST_RUN && due >= queue->heap.count / SMALLEST_SHARE)
        make_run(queue, time, due);
    else
        queue->counted = due;
}

void queue_free(struct queue *queue) {
    free(queue->heap.items);
    free(queue->run.items);
}
