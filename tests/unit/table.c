/* Tables, against a plain array of what they should hold. */
#include "table/table.h"

#include "record/value.h"
#include "unit.h"

enum {
    KEYS = 3000
};

struct place {
    bool present;
    weir_point point;
    int64_t edition;
};

static weir_table *table_by_id(void) {
    return table_new("places", (const char *[]){"id"}, 1);
}

static double between(double low, double high) {
    return low + (high - low) * (double)random_below(1000001) / 1000000;
}

/* Anywhere, but mostly around a pole or astride the date line. */
static weir_point random_point(void) {
    switch (random_below(3)) {
    case 0:
        return (weir_point){between(89.9, 90), between(-180, 180)};
    case 1:
        return (weir_point){between(-0.1, 0.1), between(179.9, 180) * (random_below(2) ? 1 : -1)};
    default:
        return (weir_point){between(-90, 90), between(-180, 180)};
    }
}

static void put_place(weir_table *table, struct place *places, int64_t id, int64_t edition) {
    struct place *place = &places[id];
    *place = (struct place){true, random_point(), edition};
    weir_value key = weir_int(id);
    weir_value row =
        RECORD(&arena, {"id", key}, {"edition", weir_int(edition)},
               {"lat", weir_float(place->point.lat)}, {"lon", weir_float(place->point.lon)});
    CU_ASSERT(table_put(table, &key, row.record));
}

static bool check_keys(struct table_version *version, const struct place *places) {
    weir_value keys[KEYS];
    const weir_record *rows[KEYS];
    size_t present = 0, listed;
    for (int64_t id = 0; id < KEYS; id++)
        keys[id] = weir_int(id);
    table_get(version, keys, KEYS, rows);
    for (size_t id = 0; id < KEYS; id++) {
        int64_t edition = rows[id] ? record_get(rows[id], "edition").integer : 0;
        if (!CHECK(edition == places[id].edition, "key %zu has the wrong row", id))
            return false;
        present += places[id].present;
    }
    const weir_record *const *all = table_rows(version, &listed);
    for (size_t i = 0; i < listed; i++)
        if (!CHECK(all[i] == rows[record_get(all[i], "id").integer], "a hidden row is listed"))
            return false;
    return CHECK(listed == present, "%zu rows are listed, not %zu", listed, present);
}

static bool check_nearest(const struct table_version *version, const struct place *places) {
    weir_point point = random_point();
    double limit = pow(10, between(1, 8)), meters = limit, least = INFINITY;
    for (size_t id = 0; id < KEYS; id++)
        if (places[id].present)
            least = fmin(least, weir_distance(point, places[id].point));
    const weir_record *row = table_nearest(version, point, &meters);
    if (least > limit)
        return CHECK(!row, "found a row beyond the limit");
    return CHECK(row && fabs(meters - least) < 1e-3, "found %f m, not %f m", meters, least);
}

static void upserts_match_a_plain_array_and_spare_pinned_versions(void) {
    static struct place places[KEYS], before[KEYS];
    weir_table *table = table_by_id();
    bool good = true;
    for (int64_t round = 0, edition = 0; good && round < 150; round++) {
        struct table_version *old = table_pin(table);
        memcpy(before, places, sizeof places);
        for (size_t left = random_below((size_t)1 << random_below(10)); left; left--)
            put_place(table, places, (int64_t)random_below(KEYS), ++edition);
        table_upsert(table);
        struct table_version *version = table_pin(table);
        good = check_keys(version, places) && check_keys(old, before);
        for (size_t i = 0; good && i < 20; i++)
            good = check_nearest(version, places);
        table_unpin(version);
        table_unpin(old);
    }
    table_free(table);
}

static const char *row_for(const weir_table *table, const char *key) {
    struct table_version *version = table_pin(table);
    const weir_record *row;
    table_get(version, value_from(key).items, 1, &row);
    const char *shown = row ? record_shown(row) : "none";
    table_unpin(version);
    return shown;
}

static bool put(weir_table *table, const char *key, const char *record) {
    return table_put(table, value_from(key).items, record_from(record));
}

static void a_draft_shows_whole_or_not_at_all(void) {
    weir_table *table = table_by_id();
    put(table, "[1]", "{'v':'first'}");
    CHECK_TEXT(row_for(table, "[1]"), "none");
    table_replace(table);
    put(table, "[1]", "{'v':'abandoned'}");
    table_abandon(table);
    table_upsert(table);
    CHECK_TEXT(row_for(table, "['1']"), "{'v':'first'}");
    put(table, "[2]", "{'v':'second'}");
    table_replace(table);
    CHECK_TEXT(row_for(table, "[1]"), "none");
    CHECK_TEXT(row_for(table, "[2]"), "{'v':'second'}");
    table_free(table);
}

static void the_parts_of_a_key_stay_apart(void) {
    weir_table *table = table_new("pairs", (const char *[]){"a", "b"}, 2);
    CU_ASSERT(put(table, "['ab','']", "{'v':1}"));
    CU_ASSERT(put(table, "['null',1]", "{'v':2}"));
    CU_ASSERT(!put(table, "[null,1]", "{'v':3}"));
    table_replace(table);
    CHECK_TEXT(row_for(table, "['ab','']"), "{'v':1}");
    CHECK_TEXT(row_for(table, "['a','b']"), "none");
    CHECK_TEXT(row_for(table, "[null,1]"), "none");
    table_free(table);
}

CU_TestInfo table_tests[] = {
    TEST(upserts_match_a_plain_array_and_spare_pinned_versions),
    TEST(a_draft_shows_whole_or_not_at_all),
    TEST(the_parts_of_a_key_stay_apart),
    CU_TEST_INFO_NULL,
};
