#include "engine/monitor.h"

#include "base/text.h"
#include "base/time_text.h"
#include "engine/batch.h"
#include "io/clock.h"

/* How many are kept. */
enum {
    LOG_ENTRIES = 200,
    CHECKPOINTS = 60,
    PLACES = 5000,
    SAMPLED = 20,
    TAPPED = 8192,
    LONGEST_MESSAGE = 2000, /* bytes of each */
};

/* How many are taken in a second. */
enum {
    SAMPLE_RATE = 5,
    TAP_RATE = 20000,
    PLACE_RATE = 1000,
    NOTE_RATE = 200,
};

#define TAP_LEASE (3 * NANOS_PER_SECOND)

static size_t ration_take(struct ration *ration, size_t wanted, double rate, double burst,
                          int64_t now) {
    double earned = rate * (double)(now - ration->filled) / NANOS_PER_SECOND;
    ration->left = ration->filled ? LESSER(ration->left + GREATER(earned, 0), burst) : burst;
    ration->filled = now;
    size_t taken = LESSER(wanted, (size_t)ration->left);
    ration->left -= (double)taken;
    return taken;
}

weir_value time_value(struct arena *arena, int64_t time) {
    if (time == WEIR_TIME_START || time >= WEIR_TIME_END - 1)
        return weir_null();
    return weir_string(arena_text(arena, weir_str(time_text(time).text)));
}

weir_value text_value(struct arena *arena, const char *string) {
    return string ? weir_string(text_made_utf8(arena, weir_str(string))) : weir_null();
}

weir_value log_value(struct arena *arena, const struct log_entry *entry) {
    static const char *const levels[] = {LOG_LEVEL_NAMES};
    return RECORD(arena, {"time", time_value(arena, clock_wall())},
                  {"level", value_string(levels[entry->level])},
                  {"pipeline", text_value(arena, entry->pipeline)},
                  {"stage", text_value(arena, entry->stage)},
                  {"message", text_value(arena, entry->message)});
}

/* Frees the arena. */
static void add(struct monitor *monitor, struct ring *ring, size_t most, struct arena *arena,
                weir_value value) {
    pthread_mutex_lock(&monitor->lock);
    ring_add(ring, value, most);
    pthread_mutex_unlock(&monitor->lock);
    arena_free(arena);
}

static void take_entry(struct log_book *book, const struct log_entry *entry) {
    struct monitor *monitor = CONTAINER_OF(book, struct monitor, book);
    struct arena arena = {0};
    struct log_entry kept = *entry;
    kept.message = arena_printf(&arena, "%.*s", LONGEST_MESSAGE, entry->message);
    add(monitor, &monitor->log, LOG_ENTRIES, &arena, log_value(&arena, &kept));
}

void monitor_init(struct monitor *monitor, struct log_book book, bool watched) {
    *monitor = (struct monitor){book, watched};
    monitor->book.take = take_entry;
    pthread_mutex_init(&monitor->lock, NULL);
}

void monitor_free(struct monitor *monitor) {
    log_sum_up(&monitor->book, true);
    for (size_t i = 0; i < monitor->probes.count; i++) {
        struct probe *probe = monitor->probes.items[i];
        ring_free(&probe->sample);
        ring_free(&probe->rejected);
        free(probe->name);
        free(probe);
    }
    free(monitor->probes.items);
    ring_free(&monitor->log);
    ring_free(&monitor->checkpoints);
    ring_free(&monitor->places);
}

struct probe *monitor_probe(struct monitor *monitor, const char *stage, const char *port) {
    char *name = port ? formatted("%s.%s", stage, port) : formatted("%s", stage);
    pthread_mutex_lock(&monitor->lock);
    size_t i = 0;
    while (i < monitor->probes.count && strcmp(monitor->probes.items[i]->name, name) != 0)
        i++;
    if (i == monitor->probes.count)
        *(VECTOR_PUSH(monitor->probes) = NEW(struct probe)) = (struct probe){name, port != NULL};
    else
        free(name);
    struct probe *probe = monitor->probes.items[i];
    pthread_mutex_unlock(&monitor->lock);
    return probe;
}

void monitor_tap(struct monitor *monitor, struct probe *probe) {
    int64_t now = clock_nanos();
    pthread_mutex_lock(&monitor->lock);
    if (atomic_exchange(&probe->tapped_until, now + TAP_LEASE) <= now)
        probe->sampling = (struct ration){0};
    pthread_mutex_unlock(&monitor->lock);
}

void monitor_sample(struct monitor *monitor, struct probe *probe, const weir_row *rows,
                    size_t count, uint32_t port, const char *const *ports, int64_t now) {
    bool is_tap = probe->is_tap;
    int64_t until = probe->tapped_until;
    if (is_tap ? !until : !monitor->watched)
        return;
    struct arena arena = {0};
    pthread_mutex_lock(&monitor->lock);
    size_t kept = is_tap ? TAPPED : SAMPLED;
    size_t room = ration_take(&probe->sampling, is_tap && until <= now ? 0 : count,
                              is_tap ? TAP_RATE : SAMPLE_RATE, (double)kept, now);
    size_t i = 0;
    for (; i < count && (room || is_tap); i++) {
        if (port != ANY_PORT && rows[i].port != port)
            continue;
        if (!room) {
            probe->sample.next++;
            continue;
        }
        room--;
        ring_add(&probe->sample,
                 RECORD(&arena, {"port", value_string(ports ? ports[rows[i].port] : "")},
                        {"time", time_value(&arena, rows[i].time)},
                        {"record", weir_nested(rows[i].record)}),
                 kept);
    }
    probe->sample.next += port == ANY_PORT || port == WEIR_MAIN_PORT ? count - i : 0;
    probe->sampling.left += (double)room;
    pthread_mutex_unlock(&monitor->lock);
    arena_free(&arena);
}

void monitor_reject(struct monitor *monitor, struct probe *probe, const weir_record *error) {
    pthread_mutex_lock(&monitor->lock);
    bool wanted = ration_take(&probe->rejecting, 1, SAMPLED, SAMPLED, clock_nanos());
    pthread_mutex_unlock(&monitor->lock);
    if (!wanted)
        return;
    struct arena arena = {0};
    const weir_text *names = error->shape->names;
    add(monitor, &probe->rejected, SAMPLED, &arena,
        RECORD(&arena, {"time", time_value(&arena, clock_wall())}, {"error", error->values[1]},
               {"where", error->values[2]}, {arena_string(&arena, names[3]), error->values[3]}));
}

void monitor_checkpoint(struct monitor *monitor, uint64_t number, int64_t nanoseconds,
                        uint64_t size) {
    struct arena arena = {0};
    add(monitor, &monitor->checkpoints, CHECKPOINTS, &arena,
        RECORD(&arena, {"number", weir_int((int64_t)number)},
               {"time", time_value(&arena, clock_wall())},
               {"duration", weir_float((double)nanoseconds / NANOS_PER_SECOND)},
               {"bytes", weir_int((int64_t)size)}));
}

size_t monitor_wants_places(struct monitor *monitor, size_t count, int64_t now) {
    pthread_mutex_lock(&monitor->lock);
    count = ration_take(&monitor->tracking, count, PLACE_RATE, PLACES / 2.0, now);
    size_t lacking = (size_t)GREATER(PLACES / 10 - monitor->notes_wanted, 0);
    monitor->notes_wanted +=
        (int)ration_take(&monitor->noting, lacking, NOTE_RATE, PLACES / 10.0, now);
    pthread_mutex_unlock(&monitor->lock);
    return count;
}

void monitor_place(struct monitor *monitor, const struct place_seen *place) {
    struct arena arena = {0};
    monitor->notes_wanted -= place->fired;
    add(monitor, &monitor->places, PLACES, &arena,
        RECORD(&arena, {"key", weir_string(place->key)}, {"lat", weir_float(place->lat)},
               {"lon", weir_float(place->lon)}, {"time", time_value(&arena, place->time)},
               {"fired", weir_bool(place->fired)}));
}

weir_value monitor_read(struct monitor *monitor, const struct ring *ring, struct arena *arena,
                        uint64_t first, size_t most, uint64_t *next) {
    pthread_mutex_lock(&monitor->lock);
    weir_value values = ring_read(ring, arena, first, most);
    if (next)
        *next = ring->next;
    pthread_mutex_unlock(&monitor->lock);
    return values;
}
