#include "table/places.h"

#include "record/field.h"
#include "record/value.h"
#include "table/layer.h"

enum {
    AXES = 3,
    LEAF_SPOTS = 12
};

/* One position, with the run of `located` that is there. */
struct spot {
    double at[AXES];
    uint32_t first, count;
};

/* Node n halves its spots between nodes 2n and 2n + 1. Along `axis`, the lower half ends at `low`
 * and the upper begins at `high`. */
struct node {
    double low, high;
    unsigned axis;
};

struct box {
    double low[AXES], high[AXES];
};

struct places {
    VECTOR(struct located) located;
    VECTOR(struct spot) spots;
    struct node *nodes;
    struct box bounds;
};

static void to_sphere(weir_point point, double at[AXES]) {
    double lat = point.lat * WEIR_PI / 180, lon = point.lon * WEIR_PI / 180;
    at[0] = cos(lat) * cos(lon);
    at[1] = cos(lat) * sin(lon);
    at[2] = sin(lat);
}

static double degrees(struct field *field, const struct row *row) {
    weir_value number = value_number(field_get(field, row_record(row)));
    return weir_is_null(number) ? NAN : weir_real(number);
}

static void locate(struct places *places, struct row *const *rows, size_t count) {
    static const char *const lats[] = {WEIR_LATITUDE_NAMES, "stop_lat"};
    static const char *const lons[] = {WEIR_LONGITUDE_NAMES, "stop_lon"};
    struct arena arena = {0};
    struct field *lat = field_new(&arena, lats, COUNT_OF(lats), WEIR_OPTIONAL);
    struct field *lon = field_new(&arena, lons, COUNT_OF(lons), WEIR_OPTIONAL);
    for (size_t i = 0; i < count; i++) {
        weir_point point = {degrees(lat, rows[i]), degrees(lon, rows[i])};
        if (weir_point_valid(point))
            VECTOR_PUSH(places->located) = (struct located){point, rows[i]};
    }
    arena_free(&arena);
}

static int compare_points(weir_point a, weir_point b) {
    return a.lat != b.lat ? ORDER_OF(a.lat, b.lat) : ORDER_OF(a.lon, b.lon);
}

static int compare_located(const void *first, const void *second) {
    const struct located *a = first, *b = second;
    int order = compare_points(a->point, b->point);
    return order ? order : ORDER_OF(a->row->ordinal, b->row->ordinal);
}

/* Rows at one position share a spot, so that a crowd there costs a search nothing. */
static void gather_spots(struct places *places) {
    struct located *located = places->located.items;
    qsort(located, places->located.count, sizeof *located, compare_located);
    for (uint32_t i = 0; i < places->located.count; i++) {
        if (!i || compare_points(located[i - 1].point, located[i].point)) {
            struct spot spot = {.first = i};
            to_sphere(located[i].point, spot.at);
            VECTOR_PUSH(places->spots) = spot;
        }
        places->spots.items[places->spots.count - 1].count++;
    }
}

static struct box box_around(const struct spot *spots, size_t count) {
    struct box box = {{1, 1, 1}, {-1, -1, -1}};
    for (size_t i = 0; i < count; i++) {
        for (unsigned axis = 0; axis < AXES; axis++) {
            box.low[axis] = LESSER(box.low[axis], spots[i].at[axis]);
            box.high[axis] = GREATER(box.high[axis], spots[i].at[axis]);
        }
    }
    return box;
}

/* Quickselect: afterwards no spot of the first half lies beyond one of the second. */
static void halve(struct spot *spots, size_t count, unsigned axis) {
    ptrdiff_t first = 0, last = (ptrdiff_t)count - 1, middle = (ptrdiff_t)count / 2;
    for (unsigned seed = 1; first < last;) {
        double pivot = spots[first + rand_r(&seed) % (last - first + 1)].at[axis];
        ptrdiff_t up = first, down = last;
        while (up <= down) {
            while (spots[up].at[axis] < pivot)
                up++;
            while (spots[down].at[axis] > pivot)
                down--;
            if (up <= down) {
                struct spot lower = spots[down];
                spots[down--] = spots[up];
                spots[up++] = lower;
            }
        }
        if (down < middle)
            first = up;
        if (middle < up)
            last = down;
    }
}

static void build(struct node *nodes, size_t node, struct spot *spots, size_t count,
                  const struct box *box) {
    if (count <= LEAF_SPOTS)
        return;
    unsigned widest = 0;
    for (unsigned axis = 1; axis < AXES; axis++)
        if (box->high[axis] - box->low[axis] > box->high[widest] - box->low[widest])
            widest = axis;
    halve(spots, count, widest);
    size_t half = count / 2;
    struct box lower = box_around(spots, half), upper = box_around(spots + half, count - half);
    nodes[node] = (struct node){lower.high[widest], upper.low[widest], widest};
    build(nodes, 2 * node, spots, half, &lower);
    build(nodes, 2 * node + 1, spots + half, count - half, &upper);
}

struct places *places_new(struct row *const *rows, size_t count) {
    struct places *places = NEW(struct places);
    locate(places, rows, count);
    if (!places->located.count)
        return places;
    gather_spots(places);
    size_t leaves = 1;
    while (leaves * LEAF_SPOTS < places->spots.count)
        leaves *= 2;
    places->nodes = NEW_ARRAY(struct node, leaves);
    places->bounds = box_around(places->spots.items, places->spots.count);
    build(places->nodes, 1, places->spots.items, places->spots.count, &places->bounds);
    return places;
}

void places_free(struct places *places) {
    if (!places)
        return;
    free(places->located.items);
    free(places->spots.items);
    free(places->nodes);
    free(places);
}

static double squared(double x) {
    return x * x;
}

struct search search_around(weir_point point, double meters) {
    /* No straight line is longer than the way over the ground. */
    struct search search = {.reach = squared((meters + 0.001) / WEIR_EARTH_RADIUS)};
    to_sphere(point, search.target);
    return search;
}

struct walk {
    const struct places *places;
    struct search *search;
    double gaps[AXES]; /* from the target to the present node's box, squared */
};

static void consider(const struct walk *walk, const struct spot *spot, double reach) {
    struct search *search = walk->search;
    const struct located *located = walk->places->located.items + spot->first;
    for (const struct located *end = located + spot->count; located < end; located++) {
        if (!search->accepts || search->accepts(search->context, located->row)) {
            search->best = located;
            search->reach = reach;
            return;
        }
    }
}

static void visit(struct walk *walk, size_t index, const struct spot *spots, size_t count) {
    const double *target = walk->search->target;
    if (count <= LEAF_SPOTS) {
        for (const struct spot *spot = spots; spot < spots + count; spot++) {
            double reach = squared(spot->at[0] - target[0]) + squared(spot->at[1] - target[1]) +
                           squared(spot->at[2] - target[2]);
            if (reach < walk->search->reach)
                consider(walk, spot, reach);
        }
        return;
    }
    const struct node *node = &walk->places->nodes[index];
    double to_lower = target[node->axis] - node->low, to_upper = node->high - target[node->axis];
    size_t half = count / 2, near = to_upper < to_lower, far = !near;
    visit(walk, 2 * index + near, spots + near * half, half + (near & count));

    double *gaps = walk->gaps, outer = gaps[node->axis];
    gaps[node->axis] = squared(GREATER(to_lower, to_upper));
    if (gaps[0] + gaps[1] + gaps[2] < walk->search->reach)
        visit(walk, 2 * index + far, spots + far * half, half + (far & count));
    gaps[node->axis] = outer;
}

void places_search(const struct places *places, struct search *search) {
    if (!places->spots.count)
        return;
    struct walk walk = {places, search};
    for (unsigned axis = 0; axis < AXES; axis++) {
        double outside = GREATER(places->bounds.low[axis] - search->target[axis],
                                 search->target[axis] - places->bounds.high[axis]);
        walk.gaps[axis] = squared(GREATER(outside, 0));
    }
    visit(&walk, 1, places->spots.items, places->spots.count);
}
