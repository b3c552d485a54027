/* GTFS Realtime feeds, as flat records. */
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include <weir.h>

#include "feed.pb-c.h"

enum {
    SHOWN_OF_FEED = 1024,
    /* Unpacking a feed may take this many times its size; real ones need under half of that. */
    MOST_GROWTH = 48,
    LEAST_BUDGET = 1 << 20,
};

enum form {
    VEHICLE,
    TRIP_UPDATE,
    ALERT,
    DELETED,
    PERIOD,
    SUBJECT,
    FORMS
};

#define ENTITY_NAMES "kind entity timestamp"
#define TRIP_NAMES                                                                                 \
    " vehicle label license_plate trip route direction start_date start_time trip_status"

/* In the order in which the functions below put the values. */
static const char *const names[FORMS] = {
    [VEHICLE] = ENTITY_NAMES TRIP_NAMES " lat lon bearing speed odometer stop stop_sequence status "
                                        "congestion occupancy occupancy_percent",
    [TRIP_UPDATE] =
        ENTITY_NAMES TRIP_NAMES " delay stop stop_sequence status arrival arrival_delay "
                                "arrival_uncertainty departure departure_delay "
                                "departure_uncertainty occupancy",
    [ALERT] = ENTITY_NAMES " cause effect severity header description url periods affects",
    [DELETED] = ENTITY_NAMES,
    [PERIOD] = "start end",
    [SUBJECT] = "agency route route_type direction trip start_date start_time stop",
};

static const char *const kinds[] = {"vehicle", "trip_update", "alert", "deleted"};

struct gtfs {
    const char *language;
    const weir_shape *shapes[FORMS];
};

static const weir_option options[] = {
    WEIR_OPTION(struct gtfs, language, TEXT,
                .help = "Which translation of an alert to take, such as \"en\" (default: the one "
                        "with no language, or else the first)"),
    {0},
};

/* One feed on its way to records. */
struct reading {
    const struct gtfs *gtfs;
    weir_host *host;
    size_t budget;
    uint64_t origin, timestamp;
    const Gtfs__Entity *entity;
    bool has_bad_text; /* the record that is being filled */
};

/* Where a record's next value goes. */
struct slots {
    weir_record *record;
    size_t count;
};

static struct slots new_record(const struct reading *reading, enum form form) {
    return (struct slots){weir_record_new(reading->host, reading->gtfs->shapes[form])};
}

static void put(struct slots *slots, weir_value value) {
    slots->record->values[slots->count++] = value;
}

/* Each puts an optional field of a message, which may itself be NULL. */
#define PUT(slots, message, field, value)                                                          \
    put(slots, (message) && (message)->has_##field ? (value) : weir_null())
#define PUT_INT(slots, message, field) PUT(slots, message, field, weir_int((message)->field))
#define PUT_TIME(slots, message, field) PUT(slots, message, field, seconds((message)->field))
#define PUT_FLOAT(slots, message, field) PUT(slots, message, field, shortest((message)->field))
#define PUT_TEXT(reading, slots, message, field)                                                   \
    PUT(slots, message, field, text_of(reading, (message)->field))
#define PUT_ENUM(slots, message, field, type)                                                      \
    PUT(slots, message, field, name_of(&gtfs__##type##__descriptor, (message)->field))

static weir_value seconds(uint64_t time) {
    return time <= INT64_MAX ? weir_int((int64_t)time) : weir_float((double)time);
}

static weir_value finite_or_null(double real) {
    return isfinite(real) ? weir_float(real) : weir_null();
}

/* The double with the fewest digits that is this float: 52.52, and not 52.52000045776367. */
static weir_value shortest(float real) {
    char text[32];
    for (int digits = FLT_DIG; digits <= FLT_DECIMAL_DIG; digits++) {
        (void)snprintf(text, sizeof text, "%.*g", digits, (double)real);
        if (strtof(text, NULL) == real)
            break;
    }
    return finite_or_null(strtod(text, NULL));
}

static weir_value text_of(struct reading *reading, ProtobufCBinaryData bytes) {
    weir_text text = {bytes.len ? (const char *)bytes.data : "", bytes.len};
    if (weir_is_utf8(reading->host, text))
        return weir_string(text);
    reading->has_bad_text = true;
    return weir_null();
}

/* A value that is newer than this code stays a number. */
static weir_value name_of(const ProtobufCEnumDescriptor *type, int number) {
    const ProtobufCEnumValue *value = protobuf_c_enum_descriptor_get_value(type, number);
    return value ? weir_string(weir_str(value->name)) : weir_int(number);
}

/* `timestamp` is the entity's own, or 0. */
static struct slots begin_entity(struct reading *reading, enum form form, uint64_t timestamp) {
    struct slots slots = new_record(reading, form);
    timestamp = timestamp ? timestamp : reading->timestamp;
    reading->has_bad_text = false;
    put(&slots, weir_string(weir_str(kinds[form])));
    PUT_TEXT(reading, &slots, reading->entity, id);
    put(&slots, timestamp ? seconds(timestamp) : weir_null());
    return slots;
}

static void emit(const struct reading *reading, struct slots slots) {
    weir_row row = {slots.record, .origin = reading->origin};
    if (reading->has_bad_text)
        weir_reject(reading->host, &row, "the entity has text that is not UTF-8, shown as null");
    else
        weir_emit(reading->host, &row, slots.record);
}

static void put_trip(struct reading *reading, struct slots *slots, const Gtfs__Vehicle *vehicle,
                     const Gtfs__Trip *trip) {
    PUT_TEXT(reading, slots, vehicle, id);
    PUT_TEXT(reading, slots, vehicle, label);
    PUT_TEXT(reading, slots, vehicle, license_plate);
    PUT_TEXT(reading, slots, trip, id);
    PUT_TEXT(reading, slots, trip, route);
    PUT_INT(slots, trip, direction);
    PUT_TEXT(reading, slots, trip, start_date);
    PUT_TEXT(reading, slots, trip, start_time);
    PUT_ENUM(slots, trip, status, trip__status);
}

static void emit_report(struct reading *reading, const Gtfs__Report *report) {
    struct slots slots = begin_entity(reading, VEHICLE, report->timestamp);
    const Gtfs__Position *position = report->position;
    put_trip(reading, &slots, report->vehicle, report->trip);
    PUT_FLOAT(&slots, position, lat);
    PUT_FLOAT(&slots, position, lon);
    PUT_FLOAT(&slots, position, bearing);
    PUT_FLOAT(&slots, position, speed);
    PUT(&slots, position, odometer, finite_or_null(position->odometer));
    PUT_TEXT(reading, &slots, report, stop);
    PUT_INT(&slots, report, stop_sequence);
    PUT_ENUM(&slots, report, status, report__status);
    PUT_ENUM(&slots, report, congestion, report__congestion);
    PUT_ENUM(&slots, report, occupancy, occupancy);
    PUT_INT(&slots, report, occupancy_percent);
    emit(reading, slots);
}

static void put_event(struct slots *slots, const Gtfs__Event *event) {
    PUT_INT(slots, event, time);
    PUT_INT(slots, event, delay);
    PUT_INT(slots, event, uncertainty);
}

/* `call` is NULL for an update that has none, such as a cancellation. */
static void emit_call(struct reading *reading, const Gtfs__Update *update, const Gtfs__Call *call) {
    struct slots slots = begin_entity(reading, TRIP_UPDATE, update->timestamp);
    put_trip(reading, &slots, update->vehicle, update->trip);
    PUT_INT(&slots, update, delay);
    PUT_TEXT(reading, &slots, call, stop);
    PUT_INT(&slots, call, stop_sequence);
    PUT_ENUM(&slots, call, status, call__status);
    put_event(&slots, call ? call->arrival : NULL);
    put_event(&slots, call ? call->departure : NULL);
    PUT_ENUM(&slots, call, occupancy, occupancy);
    emit(reading, slots);
}

/* "en" is also "EN" and "en-GB". */
static bool is_in(const char *language, ProtobufCBinaryData tag) {
    size_t size = language ? strlen(language) : 0;
    return size && tag.len >= size && strncasecmp((const char *)tag.data, language, size) == 0 &&
           (tag.len == size || tag.data[size] == '-');
}

static void put_wording(struct reading *reading, struct slots *slots,
                        const Gtfs__Wording *wording) {
    const Gtfs__Translation *best = NULL;
    int best_rank = -1;
    for (size_t i = 0; wording && i < wording->n_translations; i++) {
        const Gtfs__Translation *translation = wording->translations[i];
        int rank =
            is_in(reading->gtfs->language, translation->language) ? 2 : !translation->language.len;
        if (rank > best_rank) {
            best = translation;
            best_rank = rank;
        }
    }
    PUT_TEXT(reading, slots, best, text);
}

static weir_value periods_of(const struct reading *reading, const Gtfs__Alert *alert) {
    weir_value *items = weir_scratch(reading->host, alert->n_periods * sizeof *items);
    for (size_t i = 0; i < alert->n_periods; i++) {
        struct slots slots = new_record(reading, PERIOD);
        PUT_TIME(&slots, alert->periods[i], start);
        PUT_TIME(&slots, alert->periods[i], end);
        items[i] = weir_nested(slots.record);
    }
    return weir_array(items, alert->n_periods);
}

static weir_value subjects_of(struct reading *reading, const Gtfs__Alert *alert) {
    weir_value *items = weir_scratch(reading->host, alert->n_subjects * sizeof *items);
    for (size_t i = 0; i < alert->n_subjects; i++) {
        const Gtfs__Subject *subject = alert->subjects[i];
        const Gtfs__Trip *trip = subject->trip;
        struct slots slots = new_record(reading, SUBJECT);
        PUT_TEXT(reading, &slots, subject, agency);
        if (subject->has_route)
            PUT_TEXT(reading, &slots, subject, route);
        else
            PUT_TEXT(reading, &slots, trip, route);
        PUT_INT(&slots, subject, route_type);
        if (subject->has_direction)
            PUT_INT(&slots, subject, direction);
        else
            PUT_INT(&slots, trip, direction);
        PUT_TEXT(reading, &slots, trip, id);
        PUT_TEXT(reading, &slots, trip, start_date);
        PUT_TEXT(reading, &slots, trip, start_time);
        PUT_TEXT(reading, &slots, subject, stop);
        items[i] = weir_nested(slots.record);
    }
    return weir_array(items, alert->n_subjects);
}

static void emit_alert(struct reading *reading, const Gtfs__Alert *alert) {
    struct slots slots = begin_entity(reading, ALERT, 0);
    PUT_ENUM(&slots, alert, cause, alert__cause);
    PUT_ENUM(&slots, alert, effect, alert__effect);
    PUT_ENUM(&slots, alert, severity, alert__severity);
    put_wording(reading, &slots, alert->header);
    put_wording(reading, &slots, alert->description);
    put_wording(reading, &slots, alert->url);
    put(&slots, periods_of(reading, alert));
    put(&slots, subjects_of(reading, alert));
    emit(reading, slots);
}

static void emit_entity(struct reading *reading, const Gtfs__Entity *entity) {
    const Gtfs__Update *update = entity->update;
    reading->entity = entity;
    if (entity->deleted) {
        emit(reading, begin_entity(reading, DELETED, 0));
        return;
    }
    if (entity->report)
        emit_report(reading, entity->report);
    if (update && !update->n_calls)
        emit_call(reading, update, NULL);
    for (size_t i = 0; update && i < update->n_calls; i++)
        emit_call(reading, update, update->calls[i]);
    if (entity->alert)
        emit_alert(reading, entity->alert);
}

/* The feed is unpacked into scratch memory, so that records can point to its text. */
static void *allocate(void *data, size_t size) {
    struct reading *reading = data;
    reading->budget = size < reading->budget ? reading->budget - size : 0;
    return reading->budget ? weir_scratch(reading->host, size) : NULL;
}

static void release(void *data, void *memory) {
}

static weir_status decode(void *self, weir_host *host, const weir_chunk *chunk) {
    weir_text bytes = chunk->bytes;
    weir_text start = {bytes.data, bytes.size < SHOWN_OF_FEED ? bytes.size : SHOWN_OF_FEED};
    if (bytes.size > chunk->max_record) {
        weir_reject_raw(host, chunk->origin, start,
                        "the feed is longer than %zu bytes; raise the source's `max_record`",
                        chunk->max_record);
        return WEIR_OK;
    }
    struct reading reading = {self, host, LEAST_BUDGET + MOST_GROWTH * bytes.size, chunk->origin};
    const Gtfs__Feed *feed = gtfs__feed__unpack(&(ProtobufCAllocator){allocate, release, &reading},
                                                bytes.size, (const uint8_t *)bytes.data);
    if (!feed || !feed->header) {
        weir_reject_raw(host, chunk->origin, start, "%s; this is its start",
                        reading.budget ? "the input is no GTFS Realtime feed, or is cut short"
                                       : "the feed is made of far too many empty parts");
        return WEIR_OK;
    }
    reading.timestamp = feed->header->timestamp;
    for (size_t i = 0; i < feed->n_entities; i++)
        emit_entity(&reading, feed->entities[i]);
    return WEIR_OK;
}

/* Nothing marks the end of a feed but the end of its input. */
static weir_status frame(void *self, weir_host *host, weir_cut *cut) {
    cut->skip = cut->lost ? cut->bytes.size : 0;
    cut->length = cut->last ? cut->bytes.size - cut->skip : 0;
    return WEIR_OK;
}

static weir_status configure(void *self, weir_host *host, weir_setup *setup) {
    struct gtfs *gtfs = self;
    for (size_t form = 0; form < FORMS; form++) {
        weir_text *words = weir_scratch(host, strlen(names[form]) * sizeof *words);
        size_t count = 0;
        for (const char *at = names[form]; *at; at += strspn(at, " ")) {
            words[count] = (weir_text){at, strcspn(at, " ")};
            at += words[count++].size;
        }
        gtfs->shapes[form] = weir_shape_of(host, words, count);
    }
    return WEIR_OK;
}

static const weir_plugin plugin = {
    WEIR_DESCRIPTOR,
    .kind = WEIR_FORMAT,
    .name = "gtfs_realtime",
    .summary = "Reads the vehicle positions, trip updates and alerts of a GTFS Realtime feed",
    .options = options,
    .self_size = sizeof(struct gtfs),
    .configure = configure,
    .frame = frame,
    .decode = decode,
};

WEIR_EXPORT(&plugin)
