#include "trial/samples.h"

#include "base/text.h"
#include "record/json_read.h"
#include "record/value.h"

static bool add_objects(sample_list *samples, weir_value value, const char *where,
                        struct problem *problem) {
    bool many = value.type == WEIR_ARRAY;
    for (size_t i = 0; i < (many ? value.size : 1); i++) {
        weir_value record = many ? value.items[i] : value;
        if (record.type != WEIR_RECORD)
            return FAIL(problem, "a record must be a JSON object, such as {\"n\": 1}");
        VECTOR_PUSH(*samples) = (struct sample){record, where};
    }
    return true;
}

bool samples_of_json(sample_list *samples, struct arena *arena, weir_text json, const char *path,
                     struct problem *problem) {
    struct json_reader reader = {&(struct shaper){0}, problem};
    if (path && !text_is_utf8(json))
        return FAIL(problem, "%s is not UTF-8 text; save it as UTF-8", path);
    json = text_without_bom(json);
    const char *at = arena_string(arena, json), *end = at + json.size, *counted = at;
    bool sound = true;
    for (size_t line = 1; sound && (at += strspn(at, " \t\r\n")) < end;) {
        line += text_count_lines((weir_text){counted, (size_t)(at - counted)});
        counted = at;
        const char *where = path ? arena_printf(arena, "%s:%zu", path, line) : NULL;
        weir_value value;
        size_t taken = json_read(&reader, arena, (weir_text){at, (size_t)(end - at)}, &value);
        sound = taken ? add_objects(samples, value, where, problem)
                      : FAIL(problem, "invalid JSON: %s", problem->text);
        if (!sound && where)
            problem_set(problem, "%s: %s", where, problem->text);
        at += taken;
    }
    json_reader_free(&reader);
    return sound;
}

bool samples_of_setting(sample_list *samples, struct arena *arena, const struct setting *setting,
                        struct problem *problem) {
    if (setting->type == SETTING_LIST) {
        EACH_SETTING (item, setting)
            if (!samples_of_setting(samples, arena, item, problem))
                return false;
        return true;
    }
    size_t first = samples->count;
    weir_text json = value_text(arena, setting_value(arena, setting));
    if (!samples_of_json(samples, arena, json, NULL, problem))
        return setting_mistake(setting, problem, "%s", problem->text);
    for (size_t i = first; i < samples->count; i++)
        samples->items[i].where = setting->place.label;
    return true;
}
