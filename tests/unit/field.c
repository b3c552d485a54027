/* Fields by name and path. */
#include "record/field.h"
#include "unit.h"

static struct field *named(const char *name) {
    return field_new(&arena, &name, 1, WEIR_NEEDED);
}

static const char *got(struct field *field, const char *json) {
    return value_shown(field_get(field, record_from(json)));
}

static const char *after_set(const char *json, const char *name, weir_value value) {
    const weir_record *record = record_from(json);
    const weir_record *changed = field_set(&shaper, &arena, record, named(name), value);
    CHECK_TEXT(record_shown(record), json);
    return record_shown(changed);
}

static void a_field_is_found_in_any_shape(void) {
    struct field *field = named("b");
    for (int round = 0; round < 2; round++) {
        CHECK_TEXT(got(field, "{'a':1,'b':2}"), "2");
        CHECK_TEXT(got(field, "{'b':null,'a':4}"), "null");
        CHECK_TEXT(got(field, "{'a':5}"), "absent");
        CHECK_TEXT(got(field, "{'b':6,'b':7}"), "7");
    }
}

static void the_very_name_wins_over_the_path(void) {
    struct field *field = named("gps.lat");
    CHECK_TEXT(got(field, "{'gps':{'lat':1}}"), "1");
    CHECK_TEXT(got(field, "{'gps':{'lat':1},'gps.lat':2}"), "2");
    CHECK_TEXT(got(field, "{'gps':7}"), "absent");
    CHECK_TEXT(got(named("a.b.c"), "{'a':{'b.c':3}}"), "3");
    CHECK_TEXT(got(named("a.b.c"), "{'a.b':{'c':4}}"), "4");
}

static void the_first_of_several_names_counts(void) {
    struct field *field = field_new(&arena, (const char *[]){"lon", "lng"}, 2, WEIR_NEEDED);
    CHECK_TEXT(got(field, "{'lng':1,'lon':2}"), "2");
    CHECK_TEXT(got(field, "{'lng':1}"), "1");
}

static void a_missing_field_knows_the_nearest_name(void) {
    struct field *field = named("gps.lta");
    CU_ASSERT_FALSE(field->misses);
    CHECK_TEXT(got(field, "{'bus':1,'gps':{'lon':2,'lat':3}}"), "absent");
    CU_ASSERT(field->misses && !field->found);
    CHECK_TEXT(field->nearest.name, "gps.lat");
    CHECK_TEXT(got(field, "{'gps':{'lta':null}}"), "null");
    CU_ASSERT(field->found);
}

static void setting_keeps_the_place_or_goes_last(void) {
    CHECK_TEXT(after_set("{'a':1,'b':2}", "a", weir_int(9)), "{'a':9,'b':2}");
    CHECK_TEXT(after_set("{'b':2}", "a", weir_null()), "{'b':2,'a':null}");
    CHECK_TEXT(after_set("{'a':{'x':1},'b':2}", "a.y", weir_int(9)), "{'a':{'x':1,'y':9},'b':2}");
    CHECK_TEXT(after_set("{'a':1}", "a.y", weir_int(9)), "{'a':1,'a.y':9}");
}

static void setting_nothing_removes(void) {
    CHECK_TEXT(after_set("{'a':1,'b':2,'a':3}", "a", weir_absent()), "{'b':2}");
    CHECK_TEXT(after_set("{'a':{'x':1}}", "a.x", weir_absent()), "{'a':{}}");
    CHECK_TEXT(after_set("{'b':2}", "a", weir_absent()), "{'b':2}");
}

static void a_path_uses_its_parents(void) {
    struct field *field = named("gps.lat");
    CU_ASSERT(field_may_use(field, weir_str("gps")) && field_may_use(field, weir_str("gps.lat")));
    CU_ASSERT(!field_may_use(field, weir_str("gp")) && !field_may_use(field, weir_str("lat")));
}

CU_TestInfo field_tests[] = {
    TEST(a_field_is_found_in_any_shape),
    TEST(the_very_name_wins_over_the_path),
    TEST(the_first_of_several_names_counts),
    TEST(a_missing_field_knows_the_nearest_name),
    TEST(setting_keeps_the_place_or_goes_last),
    TEST(setting_nothing_removes),
    TEST(a_path_uses_its_parents),
    CU_TEST_INFO_NULL,
};
