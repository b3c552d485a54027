#include "config/setting.h"

#include "base/number.h"
#include "base/text.h"
#include "record/value.h"

struct setting *setting_add(struct arena *arena, struct setting *parent, const char *name,
                            enum setting_type type, struct place place) {
    struct setting *setting = ARENA_NEW(arena, struct setting, 1);
    *setting = (struct setting){.name = name, .type = type, .place = place};
    if (parent) {
        *(parent->last ? &parent->last->next : &parent->first) = setting;
        parent->last = setting;
        parent->count++;
    }
    return setting;
}

static struct setting *member_named(const struct setting *group, weir_text name) {
    if (group && group->type == SETTING_GROUP)
        EACH_SETTING (member, group)
            if (text_is(name, member->name))
                return member;
    return NULL;
}

struct setting *setting_member(const struct setting *group, const char *name) {
    return member_named(group, weir_str(name));
}

void setting_remove(struct setting *group, const char *name) {
    struct setting *member = setting_member(group, name), *before = NULL;
    if (!member)
        return;
    for (struct setting *other = group->first; other != member; other = other->next)
        before = other;
    *(before ? &before->next : &group->first) = member->next;
    if (group->last == member)
        group->last = before;
    group->count--;
}

struct setting *setting_put(struct arena *arena, struct setting *parent, const char *name,
                            const struct setting *original) {
    if (name)
        setting_remove(parent, name);
    struct setting *copy = setting_add(arena, parent, name, original->type, original->place);
    copy->text = original->text;
    EACH_SETTING (member, original)
        setting_put(arena, copy, member->name, member);
    return copy;
}

void setting_put_text(struct arena *arena, struct setting *group, const char *name,
                      const char *text) {
    setting_remove(group, name);
    setting_add(arena, group, name, SETTING_TEXT, group->place)->text =
        arena_string(arena, weir_str(text));
}

const struct setting *setting_nearest(const struct setting *group, const char *path) {
    const char *point = strchrnul(path, '.');
    const struct setting *option = member_named(group, (weir_text){path, (size_t)(point - path)});
    const struct setting *member = *point ? setting_member(option, point + 1) : NULL;
    return member ? member : option ? option : group;
}

bool setting_make_group(struct setting *setting, struct problem *problem) {
    if (setting->type == SETTING_GROUP)
        return true;
    if (setting->type != SETTING_LIST)
        return setting_mistake(setting, problem, "\"%s\" must be a group: { name = value; }",
                               setting->name);
    EACH_SETTING (pair, setting) {
        if (pair->type != SETTING_LIST || pair->count != 2 || !pair->first->text)
            return setting_mistake(pair, problem,
                                   "\"%s\" must be a group, or pairs: ( [\"name\", value] )",
                                   setting->name);
        struct setting *next = pair->next;
        const char *name = pair->first->text;
        for (const struct setting *other = setting->first; other != pair; other = other->next)
            if (strcmp(other->name, name) == 0)
                return setting_mistake(pair, problem, "\"%s\" is named twice", name);
        *pair = *pair->last;
        pair->name = name;
        pair->next = next;
    }
    setting->type = SETTING_GROUP;
    return true;
}

const struct setting *setting_use(struct arena *arena, struct setting *setting,
                                  struct problem *problem) {
    if (setting->text) {
        setting_add(arena, setting, "use", SETTING_TEXT, setting->place)->text = setting->text;
        setting->type = SETTING_GROUP;
        setting->text = NULL;
    }
    const struct setting *use = setting_member(setting, "use");
    if (use && use->text)
        return use;
    setting_mistake(use ? use : setting, problem, "say which plugin this is: { use = \"NAME\"; }");
    return NULL;
}

static weir_value single_value(const struct setting *setting) {
    weir_value value = value_string(setting->text);
    if (setting->type == SETTING_TEXT)
        return value;
    if (is_number(weir_bytes(value)))
        return number_parse(weir_bytes(value));
    bool truth = strcmp(setting->text, "true") == 0;
    return truth || strcmp(setting->text, "false") == 0 ? weir_bool(truth) : value;
}

weir_value setting_value(struct arena *arena, const struct setting *setting) {
    if (setting->text)
        return single_value(setting);
    struct member *members = ARENA_NEW(arena, struct member, setting->count);
    weir_value *items = ARENA_NEW(arena, weir_value, setting->count);
    size_t count = 0;
    EACH_SETTING (item, setting) {
        items[count] = setting_value(arena, item);
        members[count] = (struct member){item->name, items[count]};
        count++;
    }
    return setting->type == SETTING_GROUP ? value_record(arena, members, count)
                                          : weir_array(items, count);
}

bool setting_mistake(const struct setting *setting, struct problem *problem, const char *format,
                     ...) {
    va_list arguments;
    va_start(arguments, format);
    problem_vset(problem, format, arguments);
    va_end(arguments);
    return FAIL(problem, "%s: %s", setting->place.label, problem->text);
}
