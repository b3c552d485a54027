/* Fires before the first record at another place. */
#include <inttypes.h>
#include <stdio.h>

#include <weir.h>
#include <weir/geo.h>

enum measure {
    BY_METERS,
    BY_GEOHASH,
    BY_TILE,
    BY_FIELD,
    MEASURE_COUNT
};

struct geo_change {
    double meters;
    int64_t geohash, tile, confirm;
    weir_field *field, *lat, *lon;

    enum measure measure;
    double degrees; /* `meters` along a meridian */
    const weir_shape *point_shape;
    bool warned;
};

/* Where a result is. */
struct stay {
    weir_value name;  /* by field: its value; WEIR_ABSENT until a record has one */
    weir_point point; /* otherwise: the first position */
    weir_cell cell;
    bool known;
    int64_t away; /* how many records in a row have been elsewhere */
};

enum whereabouts {
    UNKNOWN,
    HERE,
    ELSEWHERE
};

static const weir_option options[] = {
    WEIR_OPTION(struct geo_change, meters, FLOAT, .fallback = "50",
                .help = "A place reaches this far from the result's first position"),
    WEIR_OPTION(struct geo_change, geohash, INT, .flags = WEIR_DEFINES_STATE, .min = 1,
                .max = WEIR_GEOHASH_MAX, .help = "A place is a geohash of this length"),
    WEIR_OPTION(struct geo_change, tile, INT, .flags = WEIR_DEFINES_STATE, .max = WEIR_ZOOM_MAX,
                .help = "A place is a map tile at this zoom"),
    WEIR_OPTION(struct geo_change, field, FIELD, .flags = WEIR_DEFINES_STATE,
                .help = "A place is a value of this field"),
    WEIR_OPTION(struct geo_change, lat, FIELD,
                .help = "The latitude; by default `lat` or `latitude`"),
    WEIR_OPTION(struct geo_change, lon, FIELD,
                .help = "The longitude; by default `lon`, `lng`, `long` or `longitude`"),
    WEIR_OPTION(struct geo_change, confirm, INT, .min = 1, .max = 1000, .fallback = "1",
                .help = "How many records in a row must be elsewhere"),
    {0},
};

static weir_status configure(void *self, weir_host *host, weir_setup *setup) {
    static const char *const measures[MEASURE_COUNT] = {"meters", "geohash", "tile", "field"};
    static const char *const latitudes[] = {WEIR_LATITUDE_NAMES};
    static const char *const longitudes[] = {WEIR_LONGITUDE_NAMES};
    struct geo_change *geo = self;
    for (enum measure measure = 0; measure < MEASURE_COUNT; measure++) {
        if (!weir_given(host, measures[measure]))
            continue;
        if (measure != geo->measure && weir_given(host, measures[geo->measure]))
            return weir_mistake(host, measures[measure],
                                "a place is told by `%s` or `%s`, not both", measures[geo->measure],
                                measures[measure]);
        geo->measure = measure;
    }
    if (geo->meters < 0)
        return weir_mistake(host, "meters", "`meters` cannot be negative");
    if (geo->measure == BY_FIELD)
        return WEIR_OK;
    if (!geo->lat)
        geo->lat = weir_field_among(host, latitudes, 2, WEIR_NEEDED);
    if (!geo->lon)
        geo->lon = weir_field_among(host, longitudes, 4, WEIR_NEEDED);
    geo->degrees = geo->meters / WEIR_EARTH_RADIUS * 180 / WEIR_PI;
    geo->point_shape = weir_shape_of(host, (weir_text[]){weir_str("lat"), weir_str("lon")}, 2);
    return WEIR_OK;
}

/* A position that makes no sense counts as none, since the rest of its record may well be right. */
static bool read_point(struct geo_change *geo, weir_host *host, const weir_record *record,
                       weir_point *point) {
    weir_value lat = weir_get(host, geo->lat, record), lon = weir_get(host, geo->lon, record);
    if (weir_is_null(lat) || weir_is_null(lon))
        return false;
    weir_value north = weir_number(host, lat), east = weir_number(host, lon);
    *point = (weir_point){weir_real(north), weir_real(east)};
    if (north.type != WEIR_ABSENT && east.type != WEIR_ABSENT && weir_point_valid(*point))
        return true;
    if (!geo->warned)
        weir_log(host, WEIR_WARNING,
                 "a record's `%s` and `%s` are no position in degrees; it stays where it is",
                 geo->lat->name, geo->lon->name);
    geo->warned = true;
    return false;
}

/* Most positions are settled without trigonometry: the way is no shorter than its northward part,
 * and no longer than it would be if degrees of longitude were as wide as at the equator. */
static bool is_near(const struct geo_change *geo, weir_point a, weir_point b) {
    const double margin = 1e-6; /* for rounding */
    double north = a.lat - b.lat, east = a.lon - b.lon, reach = geo->degrees * geo->degrees;
    if (north * north > reach * (1 + margin))
        return false;
    return north * north + east * east < reach * (1 - margin) || weir_distance(a, b) <= geo->meters;
}

static inline weir_cell cell_of(const struct geo_change *geo, weir_point point) {
    if (geo->measure == BY_GEOHASH)
        return weir_geohash_cell(point, (unsigned)geo->geohash);
    return geo->measure == BY_TILE ? weir_tile(point, (unsigned)geo->tile) : (weir_cell){0};
}

static enum whereabouts locate_point(struct geo_change *geo, weir_host *host, struct stay *stay,
                                     const weir_record *record) {
    weir_point point;
    if (!read_point(geo, host, record, &point))
        return UNKNOWN;
    weir_cell cell = cell_of(geo, point);
    if (!stay->known) {
        *stay = (struct stay){.point = point, .cell = cell, .known = true};
        return HERE;
    }
    if (geo->measure == BY_METERS)
        return is_near(geo, stay->point, point) ? HERE : ELSEWHERE;
    return cell.x == stay->cell.x && cell.y == stay->cell.y ? HERE : ELSEWHERE;
}

static enum whereabouts locate_name(const struct geo_change *geo, weir_host *host,
                                    struct stay *stay, const weir_record *record) {
    weir_value name = weir_get(host, geo->field, record);
    if (weir_is_null(name))
        return UNKNOWN;
    if (!stay->known)
        *stay = (struct stay){.name = weir_keep(host, name), .known = true};
    bool same = weir_text_equal(weir_to_text(host, name), weir_to_text(host, stay->name));
    return same ? HERE : ELSEWHERE;
}

static weir_verdict on_record(void *self, weir_host *host, void *state, const weir_row *row) {
    struct geo_change *geo = self;
    struct stay *stay = state;
    enum whereabouts whereabouts = geo->measure == BY_FIELD
                                       ? locate_name(geo, host, stay, row->record)
                                       : locate_point(geo, host, stay, row->record);
    if (whereabouts == HERE)
        stay->away = 0;
    if (whereabouts == ELSEWHERE && ++stay->away >= geo->confirm) {
        if (geo->measure != BY_FIELD)
            weir_note_place(host, stay->point.lat, stay->point.lon, row->time);
        return WEIR_CUT;
    }
    return stay->away ? WEIR_DOUBT : WEIR_PASS;
}

static weir_value place(void *self, weir_host *host, const void *state) {
    const struct geo_change *geo = self;
    const struct stay *stay = state;
    if (!stay->known)
        return weir_null();
    if (geo->measure == BY_FIELD)
        return stay->name;
    if (geo->measure == BY_METERS) {
        weir_record *point = weir_record_new(host, geo->point_shape);
        point->values[0] = weir_float(stay->point.lat);
        point->values[1] = weir_float(stay->point.lon);
        return weir_nested(point);
    }
    const size_t room = sizeof "30/1073741823/1073741823";
    char *text = weir_scratch(host, room);
    int64_t size = geo->geohash;
    if (geo->measure == BY_GEOHASH)
        weir_geohash_text(stay->cell, (unsigned)geo->geohash, text);
    else
        size = snprintf(text, room, "%" PRId64 "/%" PRIu32 "/%" PRIu32, geo->tile, stay->cell.x,
                        stay->cell.y);
    return weir_string((weir_text){text, (size_t)size});
}

static weir_status merge(void *self, weir_host *host, void *into, void *from) {
    struct stay *stay = into;
    if (!stay->known) {
        *stay = *(struct stay *)from;
        stay->name = weir_keep(host, stay->name);
    }
    stay->away = 0;
    return WEIR_OK;
}

enum saved_item {
    SAVED_NAME,
    SAVED_LAT,
    SAVED_LON,
    SAVED_AWAY,
    SAVED_COUNT
};

static weir_value save(void *self, weir_host *host, void *state) {
    const struct stay *stay = state;
    if (!stay->known)
        return weir_null();
    weir_value *items = weir_scratch(host, SAVED_COUNT * sizeof *items);
    items[SAVED_NAME] = weir_is_null(stay->name) ? weir_null() : stay->name;
    items[SAVED_LAT] = weir_float(stay->point.lat);
    items[SAVED_LON] = weir_float(stay->point.lon);
    items[SAVED_AWAY] = weir_int(stay->away);
    return weir_array(items, SAVED_COUNT);
}

static weir_status load(void *self, weir_host *host, void *state, weir_value saved) {
    struct stay *stay = state;
    if (saved.type != WEIR_ARRAY)
        return WEIR_OK;
    if (saved.size != SAVED_COUNT)
        return weir_fail(host, "its saved place cannot be read");
    weir_point point = {saved.items[SAVED_LAT].real, saved.items[SAVED_LON].real};
    *stay = (struct stay){weir_keep(host, saved.items[SAVED_NAME]), point, cell_of(self, point),
                          true, saved.items[SAVED_AWAY].integer};
    return WEIR_OK;
}

static void drop(void *self, weir_host *host, void *state) {
    weir_discard(host, ((struct stay *)state)->name);
}

static const weir_plugin plugin = {
    WEIR_DESCRIPTOR,
    .kind = WEIR_TRIGGER,
    .traits = WEIR_ORDERED | WEIR_READS_FIELDS,
    .name = "geo_change",
    .summary = "Fires before the first record at another place",
    .options = options,
    .self_size = sizeof(struct geo_change),
    .configure = configure,
    .window_state = {sizeof(struct stay), save, load, drop},
    .on_record = on_record,
    .place = place,
    .merge = merge,
};

WEIR_EXPORT(&plugin)
