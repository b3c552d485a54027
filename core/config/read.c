#include "config/read.h"

#include <libconfig.h>

#include "base/number.h"
#include "base/text.h"

static struct place place_of_line(const struct scan *scan, size_t line) {
    return scan->lines.items[LESSER(GREATER(line, 1U), scan->lines.count) - 1];
}

static const char *number_text(struct arena *arena, const config_setting_t *from) {
    char *text = arena_zeroed(arena, NUMBER_ROOM + 1);
    if (config_setting_type(from) == CONFIG_TYPE_FLOAT)
        *number_put_real(text, config_setting_get_float(from)) = '\0';
    else
        *number_put_int(text, config_setting_get_int64(from)) = '\0';
    return text;
}

static struct setting *adopt(const struct scan *scan, struct setting *parent,
                             const config_setting_t *from) {
    struct arena *arena = scan->arena;
    const char *name = config_setting_name(from);
    struct setting *setting =
        setting_add(arena, parent, name ? arena_string(arena, weir_str(name)) : NULL, SETTING_TEXT,
                    place_of_line(scan, config_setting_source_line(from)));
    if (config_setting_is_aggregate(from)) {
        setting->type = config_setting_is_group(from) ? SETTING_GROUP : SETTING_LIST;
        for (int i = 0; i < config_setting_length(from); i++)
            adopt(scan, setting, config_setting_get_elem(from, (unsigned)i));
    } else if (config_setting_is_number(from)) {
        setting->type = SETTING_NUMBER;
        setting->text = number_text(arena, from);
    } else if (config_setting_type(from) == CONFIG_TYPE_BOOL) {
        setting->type = SETTING_BOOL;
        setting->text = config_setting_get_bool(from) ? "true" : "false";
    } else {
        const char *text = config_setting_get_string(from);
        setting->text = arena_string(arena, weir_str(text ? text : ""));
    }
    return setting;
}

static struct setting *parse(struct scan *scan, bool scanned) {
    config_t config;
    config_init(&config);
    struct setting *root = NULL;
    if (scanned && config_read_string(&config, buffer_string(&scan->text)))
        root = adopt(scan, NULL, config_root_setting(&config));
    else if (scanned)
        problem_set(scan->problem, "%s: %s",
                    place_of_line(scan, (size_t)config_error_line(&config)).label,
                    config_error_text(&config));
    config_destroy(&config);
    scan_free(scan);
    return root;
}

struct setting *settings_read(struct arena *arena, const char *path, struct stamps *stamps,
                              struct problem *problem) {
    struct scan scan = {arena, problem, stamps};
    return parse(&scan, scan_file(&scan, path));
}

struct setting *settings_read_by(struct arena *arena, const char *path, struct file_reader reader,
                                 struct problem *problem) {
    struct scan scan = {arena, problem, .reader = reader};
    return parse(&scan, scan_file(&scan, path));
}

struct setting *setting_parse(struct arena *arena, const char *name, const char *text,
                              struct place place, struct problem *problem) {
    if (!*text || !strchr("[({\"", *text)) {
        struct setting *word = setting_add(arena, NULL, name, SETTING_WORD, place);
        word->text = text;
        return word;
    }
    struct scan scan = {.arena = arena, .problem = problem};
    struct setting *root =
        parse(&scan, scan_text(&scan, arena_printf(arena, "value = %s", text), place));
    if (root && root->count == 1) {
        root->first->name = name;
        return root->first;
    }
    /* An expression may begin as a list or a string does. */
    if (*text == '(' && !text_ends_with(text, "})") && !text_ends_with(text, "])")) {
        struct setting *word = setting_parse(arena, name, "", place, problem);
        word->text = text;
        return word;
    }
    if (root)
        setting_mistake(root, problem, "give one value");
    return NULL;
}

struct setting *settings_find_stage(const struct setting *root, const char *name,
                                    struct place place, struct problem *problem) {
    static const char *const sections[] = {"sources", "transforms", "sinks", "tables"};
    struct nearest nearest = {name};
    for (size_t i = 0; i < COUNT_OF(sections); i++) {
        const struct setting *section = setting_member(root, sections[i]);
        struct setting *stage = setting_member(section, name);
        if (stage)
            return stage;
        EACH_SETTING (other, section)
            if (other->name)
                nearest_offer(&nearest, weir_str(other->name));
    }
    problem_set(problem, "%s: there is no stage \"%s\"%s", place.label, name,
                nearest_hint(&nearest).text);
    return NULL;
}

/* The member or item that one step of a path names. A group gains it if need be. */
static struct setting *step_into(struct arena *arena, struct setting *parent, const char *step,
                                 struct place place, struct problem *problem) {
    if (parent->type == SETTING_LIST && is_digit(*step)) {
        unsigned long number = strtoul(step, NULL, 10);
        EACH_SETTING (item, parent)
            if (--number == 0)
                return item;
        problem_set(problem, "%s: the items are numbered from 1 to %zu", place.label,
                    parent->count);
        return NULL;
    }
    if (!setting_make_group(parent, problem)) {
        problem_set(problem, "%s: \"%s\" cannot be set inside what is no group", place.label, step);
        return NULL;
    }
    struct setting *member = setting_member(parent, step);
    return member ? member : setting_add(arena, parent, step, SETTING_GROUP, place);
}

bool settings_override(struct arena *arena, struct setting *root, const char *assignment,
                       struct problem *problem) {
    char *value = arena_string(arena, weir_str(assignment)), *path = strsep(&value, "=");
    struct place place = {arena_printf(arena, "--set %s", path), ""};
    const char *stage = strsep(&path, ".");
    if (!value || !path)
        return FAIL(problem, "%s: write --set STAGE.OPTION=VALUE", place.label);
    struct setting *target = settings_find_stage(root, stage, place, problem);
    while (target && path)
        target = step_into(arena, target, strsep(&path, "."), place, problem);
    struct setting *setting =
        target ? setting_parse(arena, target->name, value, place, problem) : NULL;
    if (!setting)
        return false;
    setting->next = target->next;
    *target = *setting;
    return true;
}

static bool expand(struct arena *arena, const struct setting *setting, weir_buffer *out,
                   struct problem *problem) {
    for (const char *at = setting->text; *at;) {
        if (strncmp(at, "${", 2) != 0) {
            buffer_add_byte(out, *at);
            at += strncmp(at, "$${", 3) == 0 ? 2 : 1;
            continue;
        }
        const char *end = strchr(at, '}');
        if (!end)
            return setting_mistake(setting, problem, "${ is never closed; write $${ for itself");
        const char *name = arena_string(arena, (weir_text){at + 2, (size_t)(end - at - 2)});
        const char *value = getenv(name);
        if (!value)
            return setting_mistake(setting, problem, "the environment variable %s is not set",
                                   name);
        buffer_add(out, weir_str(value));
        at = end + 1;
    }
    return true;
}

bool settings_expand(struct arena *arena, struct setting *setting, struct problem *problem) {
    EACH_SETTING (member, setting)
        if (!settings_expand(arena, member, problem))
            return false;
    if (setting->type != SETTING_TEXT || !strstr(setting->text, "${"))
        return true;
    weir_buffer out = {0};
    bool expanded = expand(arena, setting, &out, problem);
    setting->written = setting->text;
    setting->text = arena_string(arena, buffer_text(&out));
    free(out.data);
    return expanded;
}
