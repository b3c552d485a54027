/* Places on the globe, in degrees. Include this by name, and link with -lm.
 *
 * Threads: the functions take no host and keep nothing, so any thread may call them.
 *
 * Ownership: all is passed by value, apart from the caller's room for a geohash.
 *
 * Errors: none can fail, and none checks its arguments. A `length` is at most WEIR_GEOHASH_MAX, and
 * a `zoom` at most WEIR_ZOOM_MAX.
 */
#ifndef WEIR_GEO_H
#define WEIR_GEO_H

#include <math.h>
#include <stdbool.h>
#include <stdint.h>

#define WEIR_EARTH_RADIUS 6371008.8 /* metres */
#define WEIR_GEOHASH_MAX 12
#define WEIR_ZOOM_MAX 30
#define WEIR_PI 3.14159265358979323846

/* The fields in which a position is looked for, in order. */
#define WEIR_LATITUDE_NAMES "lat", "latitude"
#define WEIR_LONGITUDE_NAMES "lon", "lng", "long", "longitude"

typedef struct weir_point {
    double lat, lon;
} weir_point;

/* A cell of a grid: x counts from the west; y from the south for a geohash, the north for a tile.
 */
typedef struct weir_cell {
    uint32_t x, y;
} weir_cell;

/* The other functions take only points for which this holds. */
static inline bool weir_point_valid(weir_point point) {
    return fabs(point.lat) <= 90 && fabs(point.lon) <= 180;
}

/* Great-circle distance in metres. */
static inline double weir_distance(weir_point a, weir_point b) {
    const double radian = WEIR_PI / 180;
    double north = sin((b.lat - a.lat) * radian / 2), east = sin((b.lon - a.lon) * radian / 2);
    double haversine = north * north + cos(a.lat * radian) * cos(b.lat * radian) * east * east;
    return 2 * WEIR_EARTH_RADIUS * asin(sqrt(haversine < 1 ? haversine : 1));
}

/* Which of 2^bits equal steps `fraction` falls in. `bits` is at most 31. */
static inline uint32_t weir_grid_step(double fraction, unsigned bits) {
    double steps = (double)(UINT32_C(1) << bits), step = fraction * steps;
    return step <= 0 ? 0 : (uint32_t)(step < steps ? step : steps - 1);
}

/* The cell that a geohash of `length` characters names. */
static inline weir_cell weir_geohash_cell(weir_point point, unsigned length) {
    return (weir_cell){weir_grid_step((point.lon + 180) / 360, (5 * length + 1) / 2),
                       weir_grid_step((point.lat + 90) / 180, 5 * length / 2)};
}

/* Writes `length` characters and no NUL. */
static inline void weir_geohash_text(weir_cell cell, unsigned length, char *text) {
    unsigned x_bits = (5 * length + 1) / 2, y_bits = 5 * length / 2;
    for (unsigned i = 0; i < length; i++) {
        unsigned digit = 0;
        for (unsigned bit = 5 * i; bit < 5 * i + 5; bit++)
            digit = digit << 1 | ((bit % 2 ? cell.y >> --y_bits : cell.x >> --x_bits) & 1);
        text[i] = "0123456789bcdefghjkmnpqrstuvwxyz"[digit];
    }
}

/* The Web Mercator map tile. */
static inline weir_cell weir_tile(weir_point point, unsigned zoom) {
    double from_north = (1 - asinh(tan(point.lat * WEIR_PI / 180)) / WEIR_PI) / 2;
    return (weir_cell){weir_grid_step((point.lon + 180) / 360, zoom),
                       weir_grid_step(from_north, zoom)};
}

#endif
