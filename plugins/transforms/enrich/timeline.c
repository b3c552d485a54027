/* A treap: a search tree by time that is also a heap by a hash of the rank, which balances it. */
#include "timeline.h"

static uint64_t priority(const struct moment *moment) {
    uint64_t bits = moment->rank * UINT64_C(0x9E3779B97F4A7C15);
    bits = (bits ^ bits >> 32) * UINT64_C(0xD6E8FEB86659FD93);
    return bits ^ bits >> 32;
}

static bool precedes(const struct moment *a, const struct moment *b) {
    return a->time != b->time ? a->time < b->time : a->rank < b->rank;
}

static struct moment **towards(struct moment *from, const struct moment *goal) {
    return precedes(goal, from) ? &from->earlier : &from->later;
}

void timeline_add(struct timeline *line, struct moment *moment) {
    struct moment **link = &line->root;
    while (*link && priority(*link) > priority(moment))
        link = towards(*link, moment);

    /* What hung there is split between the newcomer's two sides. */
    struct moment *rest = *link, **earlier = &moment->earlier, **later = &moment->later;
    *link = moment;
    while (rest) {
        if (precedes(rest, moment)) {
            *earlier = rest;
            earlier = &rest->later;
            rest = *earlier;
        } else {
            *later = rest;
            later = &rest->earlier;
            rest = *later;
        }
    }
    *earlier = *later = NULL;
}

void timeline_remove(struct timeline *line, const struct moment *moment) {
    struct moment **link = &line->root;
    while (*link && *link != moment)
        link = towards(*link, moment);
    if (!*link)
        return;

    struct moment *earlier = moment->earlier, *later = moment->later;
    while (earlier && later) {
        if (priority(earlier) > priority(later)) {
            *link = earlier;
            link = &earlier->later;
            earlier = *link;
        } else {
            *link = later;
            link = &later->earlier;
            later = *link;
        }
    }
    *link = earlier ? earlier : later;
}

void timeline_move(struct timeline *line, struct moment *moment, int64_t time) {
    timeline_remove(line, moment);
    moment->time = time;
    timeline_add(line, moment);
}

struct moment *timeline_from(const struct timeline *line, int64_t time, uint64_t rank) {
    const struct moment bound = {time, rank};
    struct moment *found = NULL;
    for (struct moment *at = line->root; at;) {
        if (precedes(at, &bound)) {
            at = at->later;
        } else {
            found = at;
            at = at->earlier;
        }
    }
    return found;
}

static size_t count_under(const struct moment *moment) {
    return moment ? 1 + count_under(moment->earlier) + count_under(moment->later) : 0;
}

size_t timeline_count(const struct timeline *line) {
    return count_under(line->root);
}
