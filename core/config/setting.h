/* A pipeline file as a tree, in which each setting knows where it was written. */
#ifndef CONFIG_SETTING_H
#define CONFIG_SETTING_H

#include "base/arena.h"
#include "base/problem.h"

enum setting_type {
    SETTING_BOOL,
    SETTING_NUMBER,
    SETTING_TEXT,
    SETTING_WORD, /* from the command line or a default: whichever of those its option needs */
    SETTING_LIST,
    SETTING_GROUP,
};

struct place {
    const char *label;  /* "pipeline.conf:6" */
    const char *folder; /* where relative paths start */
};

struct setting {
    const char *name; /* in a group */
    enum setting_type type;
    const char *text; /* of any single value; a number as JSON has it */
    struct setting *first, *last, *next;
    size_t count;
    struct place place;
    const char *written; /* the text before the environment was put in, if any was */
    bool secret;
};

#define EACH_SETTING(member, parent)                                                               \
    for (struct setting * (member) = (parent) ? (parent)->first : NULL; (member);                  \
         (member) = (member)->next)

/* Adds a setting at the end of `parent`, which may be NULL. */
struct setting *setting_add(struct arena *arena, struct setting *parent, const char *name,
                            enum setting_type type, struct place place);
/* Adds a deep copy under a name, at the end of `parent` and in place of any member of that name. */
struct setting *setting_put(struct arena *arena, struct setting *parent, const char *name,
                            const struct setting *original);
/* The same for a copy of some text, at the group's own place. */
void setting_put_text(struct arena *arena, struct setting *group, const char *name,
                      const char *text);
/* A loop over the members may remove the one that it is at. */
void setting_remove(struct setting *group, const char *name);
/* NULL if there is none, or `group` is NULL or no group. */
struct setting *setting_member(const struct setting *group, const char *name);
/* Where "option" or "option.member" was written, or else the nearest thing around it. */
const struct setting *setting_nearest(const struct setting *group, const char *path);

/* Turns ( ["name", value], ... ) into the group that it stands for. False if it is neither. */
bool setting_make_group(struct setting *setting, struct problem *problem);
/* Turns "name" into { use = "name"; }, and returns `use`. NULL if there is none. */
const struct setting *setting_use(struct arena *arena, struct setting *setting,
                                  struct problem *problem);

weir_value setting_value(struct arena *arena, const struct setting *setting);

/* Sets a problem that begins with the setting's place, and gives false. */
__attribute__((format(printf, 3, 4))) bool
setting_mistake(const struct setting *setting, struct problem *problem, const char *format, ...);

#endif
