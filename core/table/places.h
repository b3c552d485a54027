/* Rows by position: a k-d tree of points on the unit sphere, where the straight line between two
 * points grows with their distance on the ground, and no pole or date line is special. */
#ifndef TABLE_PLACES_H
#define TABLE_PLACES_H

#include <stddef.h>
#include <weir/geo.h>

struct row;

struct located {
    weir_point point;
    const struct row *row;
};

/* A search, which may go through several indexes. Of rows at one position the first counts. */
struct search {
    double target[3];
    double reach; /* the square of the straight line that a better row must stay under */
    const struct located *best;
    bool (*accepts)(const void *context, const struct row *row); /* NULL accepts all */
    const void *context;
};

/* Leaves out rows with no valid position. The rows must outlast the index. */
struct places *places_new(struct row *const *rows, size_t count);
void places_free(struct places *places);

/* It reaches a hair beyond `meters`, so that rounding loses no row at the limit. */
struct search search_around(weir_point point, double meters);
void places_search(const struct places *places, struct search *search);

#endif
