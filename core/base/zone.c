#include "base/zone.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <time.h>

#include "base/memory.h"
#include "base/number.h"

/* An offset, and the local time up to which it is used. */
struct period {
    int64_t until;
    int32_t offset;
};

struct zone {
    struct zone *next;
    char *name;
    VECTOR(struct period) periods;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct zone *zones;

static bool read_pair(const char **at, const char *end, int32_t most, int32_t *number) {
    if (end - *at < 2 || !is_digit((*at)[0]) || !is_digit((*at)[1]))
        return false;
    *number = ((*at)[0] - '0') * 10 + (*at)[1] - '0';
    *at += 2;
    return *number <= most;
}

const char *zone_read_offset(const char *at, const char *end, int32_t *offset) {
    *offset = 0;
    if (at < end && (*at | 0x20) == 'z')
        return at + 1;
    if (at == end || (*at != '+' && *at != '-'))
        return NULL;
    int32_t sign = *at++ == '-' ? -1 : 1, hours, minutes = 0;
    if (!read_pair(&at, end, 23, &hours))
        return NULL;
    if (at < end) {
        at += *at == ':';
        if (!read_pair(&at, end, 59, &minutes))
            return NULL;
    }
    *offset = sign * (hours * 60 + minutes) * 60;
    return at;
}

static int32_t offset_at(int64_t instant) {
    struct tm local = {0};
    localtime_r(&(time_t){instant}, &local);
    return (int32_t)local.tm_gmtoff;
}

/* The C library converts only in the process's one zone. So it is set to this one for a moment and
 * asked, week by week, where the offset changes. */
static void survey(struct zone *zone) {
    const int64_t week = INT64_C(7) * 86400, first = -2208988800, last = 4102444800; /* 1900-2100 */
    const char *own = getenv("TZ");
    char *saved = own ? allocated(strdup(own)) : NULL;
    setenv("TZ", zone->name, 1);
    tzset();
    int32_t offset = offset_at(first);
    for (int64_t before = first; before < last; before += week) {
        int64_t after = before + week;
        if (offset_at(after) == offset)
            continue;
        while (after - before > 1) {
            int64_t middle = before + (after - before) / 2;
            *(offset_at(middle) == offset ? &before : &after) = middle;
        }
        int32_t next = offset_at(after);
        VECTOR_PUSH(zone->periods) = (struct period){after + GREATER(offset, next), offset};
        offset = next;
    }
    VECTOR_PUSH(zone->periods) = (struct period){INT64_MAX, offset};
    if (saved)
        setenv("TZ", saved, 1);
    else
        unsetenv("TZ");
    tzset();
    free(saved);
}

/* The C library takes a name that it does not know for UTC. */
static bool in_database(const char *name) {
    const char *folder = getenv("TZDIR");
    char *path = formatted("%s/%s", folder ? folder : "/usr/share/zoneinfo", name);
    FILE *file = strchr(name, '.') ? NULL : fopen(path, "re");
    free(path);
    if (!file)
        return false;
    char magic[4];
    bool found = fread(magic, sizeof magic, 1, file) && memcmp(magic, "TZif", sizeof magic) == 0;
    fclose(file);
    return found;
}

static struct zone *zone_load(const char *name) {
    int32_t offset = 0;
    const char *end = name + strlen(name);
    bool fixed = strcasecmp(name, "UTC") == 0 || zone_read_offset(name, end, &offset) == end;
    if (!fixed && !in_database(name))
        return NULL;
    struct zone *zone = NEW(struct zone);
    zone->name = allocated(strdup(name));
    if (fixed)
        VECTOR_PUSH(zone->periods) = (struct period){INT64_MAX, offset};
    else
        survey(zone);
    zone->next = zones;
    return zones = zone;
}

const struct zone *zone_named(const char *name, struct problem *problem) {
    pthread_mutex_lock(&lock);
    struct zone *zone = zones;
    while (zone && strcmp(zone->name, name) != 0)
        zone = zone->next;
    if (!zone)
        zone = zone_load(name);
    pthread_mutex_unlock(&lock);
    if (!zone)
        problem_set(problem, "\"%s\" is not a time zone such as \"Europe/Berlin\" or \"+02:00\"",
                    name);
    return zone;
}

int64_t zone_to_utc(const struct zone *zone, int64_t local) {
    size_t low = 0, high = zone->periods.count - 1;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (local < zone->periods.items[middle].until)
            high = middle;
        else
            low = middle + 1;
    }
    return local - zone->periods.items[low].offset;
}
