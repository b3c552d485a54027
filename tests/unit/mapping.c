/* Copying fields, and the conversions of models. */
#include "record/mapping.h"
#include "unit.h"

/* The texts of an array, or the names and texts of a record. */
static weir_list list_from(const char *json) {
    weir_value value = value_from(json);
    bool has_names = value.type == WEIR_RECORD;
    size_t count = has_names ? value.record->shape->count : value.size;
    weir_setting *items = ARENA_NEW(&arena, weir_setting, count);
    const char **names = ARENA_NEW(&arena, const char *, count);
    for (size_t i = 0; i < count; i++) {
        items[i].text =
            arena_string(&arena, weir_bytes((has_names ? value.record->values : value.items)[i]));
        names[i] = has_names ? value.record->shape->names[i].data : NULL;
    }
    return (weir_list){count, items, names};
}

/* The second use of a mapping follows what the first one worked out. */
static const char *mapped(weir_mapping_rules rules, const char *target, const char *source) {
    weir_mapping *mapping = mapping_new(&rules, &problem);
    if (!mapping)
        return problem.text;
    const char *results[2];
    for (size_t i = 0; i < COUNT_OF(results); i++)
        results[i] = record_shown(mapping_apply(mapping, &shaper, &arena,
                                                target ? record_from(target) : NULL,
                                                record_from(source), &problem));
    CHECK_TEXT(results[1], results[0]);
    mapping_free(mapping);
    return results[0];
}

#define RULES(...) ((weir_mapping_rules){sizeof(weir_mapping_rules), __VA_ARGS__})

static void ignored_fields_are_left_out(void) {
    CHECK_TEXT(mapped(RULES(.ignore = list_from("['b','gps.alt','none']")), NULL,
                      "{'a':1.0,'b':2,'gps':{'lat':3,'alt':4}}"),
               "{'a':1.0,'gps':{'lat':3}}");
}

static void a_map_renames_in_place(void) {
    static const char *const cases[][2] = {
        {"{'x':'a'}", "{'x':1,'b':2,'c':{'d':3}}"},
        {"{'a':'b','b':'a'}", "{'b':1,'a':2,'c':{'d':3}}"},
        {"{'b':'a'}", "{'b':1,'c':{'d':3}}"},
        {"{'x':'a','y':'a'}", "{'x':1,'y':1,'b':2,'c':{'d':3}}"},
        {"{'x':'c.d'}", "{'a':1,'b':2,'c':{'d':3},'x':3}"},
        {"{'a':'none'}", "{'a':1,'b':2,'c':{'d':3}}"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        CHECK_TEXT(mapped(RULES(.map = list_from(cases[i][0])), NULL, "{'a':1,'b':2,'c':{'d':3}}"),
                   cases[i][1]);
}

static void a_kept_target_yields_only_to_the_map(void) {
    const char *target = "{'a':1,'b':2}", *source = "{'c':3,'b':4,'d':5}";
    CHECK_TEXT(mapped(RULES(.keep_target = false), target, source), "{'a':1,'b':4,'c':3,'d':5}");
    CHECK_TEXT(mapped(RULES(.keep_target = true, .map = list_from("{'a':'d'}")), target, source),
               "{'a':5,'b':2,'c':3}");
}

static void a_model_picks_orders_and_converts(void) {
    const weir_model ride = {"Ride", shape_of_strings((const char *[]){"bus", "n", "note"}, 3),
                             (const weir_field_type[]){WEIR_AS_STRING, WEIR_AS_INT, WEIR_AS_ANY}};
    const char *source = "{'n':'12','extra':true,'bus':7,'door':{'count':3}}";
    CHECK_TEXT(mapped(RULES(.into = &ride), NULL, source), "{'bus':'7','n':12,'note':null}");
    CHECK_TEXT(mapped(RULES(.into = &ride, .ignore = list_from("['bus']"),
                            .map = list_from("{'n':'door.count'}")),
                      NULL, source),
               "{'bus':null,'n':3,'note':null}");
    CHECK_TEXT(mapped(RULES(.into = &ride), NULL, "{'n':1.5}"),
               "field \"n\": 1.5 does not convert to an int without loss");
    CHECK_TEXT(mapped(RULES(.into = &ride, .map = list_from("{'buss':'n'}")), NULL, source),
               "model Ride has no field \"buss\"; did you mean \"bus\"?");
}

static void a_value_converts_only_if_nothing_is_lost(void) {
    static const struct {
        weir_field_type type;
        const char *from, *to;
    } cases[] = {
        {WEIR_AS_STRING, "1.50", "'1.50'"},
        {WEIR_AS_STRING, "true", "'true'"},
        {WEIR_AS_STRING, "[1]", "refused"},
        {WEIR_AS_INT, "null", "null"},
        {WEIR_AS_INT, "'-12'", "-12"},
        {WEIR_AS_INT, "12.0", "12"},
        {WEIR_AS_INT, "1.5e3", "1500"},
        {WEIR_AS_INT, "1200e-2", "12"},
        {WEIR_AS_INT, "-0.0e-5", "0"},
        {WEIR_AS_INT, "'007'", "refused"},
        {WEIR_AS_INT, "2.0000000000000000001", "refused"},
        {WEIR_AS_INT, "2.0000000000000000001e1", "refused"},
        {WEIR_AS_INT, "1e-999", "refused"},
        {WEIR_AS_INT, "9223372036854775808", "refused"},
        {WEIR_AS_INT, "true", "refused"},
        {WEIR_AS_FLOAT, "'52.520000'", "52.520000"},
        {WEIR_AS_FLOAT, "9007199254740993", "refused"},
        {WEIR_AS_FLOAT, "'x'", "refused"},
        {WEIR_AS_BOOL, "'TRUE'", "true"},
        {WEIR_AS_BOOL, "0", "false"},
        {WEIR_AS_BOOL, "2", "refused"},
        {WEIR_AS_TIME, "1714550400", "'2024-05-01T08:00:00.000Z'"},
        {WEIR_AS_TIME, "'soon'", "refused"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        weir_value value = value_from(cases[i].from);
        bool done =
            model_convert(&arena, cases[i].type, &(struct time_style){0}, "f", &value, &problem);
        const char *got = done ? value_shown(value) : "refused";
        CHECK(strcmp(got, cases[i].to) == 0, "%s gave %s", cases[i].from, got);
    }
}

CU_TestInfo mapping_tests[] = {
    TEST(ignored_fields_are_left_out),
    TEST(a_map_renames_in_place),
    TEST(a_kept_target_yields_only_to_the_map),
    TEST(a_model_picks_orders_and_converts),
    TEST(a_value_converts_only_if_nothing_is_lost),
    CU_TEST_INFO_NULL,
};
