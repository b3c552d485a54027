/* Things in order of time, each operation in logarithmic time whatever order they come in. */
#ifndef TIMELINE_H
#define TIMELINE_H

#include <weir.h>

/* A member of whatever is to be ordered. The timeline allocates nothing. */
struct moment {
    int64_t time;
    uint64_t rank; /* breaks ties; no two in a timeline have the same */
    struct moment *earlier, *later;
};

/* Empty when zeroed. */
struct timeline {
    struct moment *root;
};

#define OWNER_OF(moment, type, member) ((type *)((char *)(moment)-offsetof(type, member)))

void timeline_add(struct timeline *line, struct moment *moment);
/* Does nothing if the moment is not in the timeline. */
void timeline_remove(struct timeline *line, const struct moment *moment);
/* Gives a moment another time, and adds it if it was not in the timeline. */
void timeline_move(struct timeline *line, struct moment *moment, int64_t time);

/* The first that does not come before this time and rank, or NULL. */
struct moment *timeline_from(const struct timeline *line, int64_t time, uint64_t rank);
size_t timeline_count(const struct timeline *line);

static inline struct moment *timeline_first(const struct timeline *line) {
    return timeline_from(line, WEIR_TIME_START, 0);
}

static inline struct moment *timeline_next(const struct timeline *line, const struct moment *at) {
    return timeline_from(line, at->time, at->rank + 1);
}

/* The first one's time, or WEIR_TIME_END. */
static inline int64_t timeline_start(const struct timeline *line) {
    const struct moment *first = timeline_first(line);
    return first ? first->time : WEIR_TIME_END;
}

/* A sum that stops short of WEIR_TIME_START and WEIR_TIME_END. */
static inline int64_t time_plus(int64_t time, int64_t duration) {
    int64_t sum;
    if (__builtin_add_overflow(time, duration, &sum) || sum == WEIR_TIME_END)
        return duration > 0 ? WEIR_TIME_END - 1 : WEIR_TIME_START + 1;
    return sum;
}

#endif
