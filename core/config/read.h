/* Reading settings from a file, the command line and the environment. They live in the arena. */
#ifndef CONFIG_READ_H
#define CONFIG_READ_H

#include "config/scan.h"

/* The file's top level, or NULL. `stamps`, which may be NULL, gets the files that it reads. */
struct setting *settings_read(struct arena *arena, const char *path, struct stamps *stamps,
                              struct problem *problem);

/* The same, with that file and those that it includes from elsewhere than the disk. */
struct setting *settings_read_by(struct arena *arena, const char *path, struct file_reader reader,
                                 struct problem *problem);

/* One value: libconfig if it begins with a bracket or a quote, and else a SETTING_WORD. */
struct setting *setting_parse(struct arena *arena, const char *name, const char *text,
                              struct place place, struct problem *problem);

/* A stage or a table. NULL if there is none, with a mistake at `place`. */
struct setting *settings_find_stage(const struct setting *root, const char *name,
                                    struct place place, struct problem *problem);

/* Obeys `--set STAGE.OPTION=VALUE`. OPTION may lead on into a group, or by number into a list. */
bool settings_override(struct arena *arena, struct setting *root, const char *assignment,
                       struct problem *problem);

/* Replaces each ${NAME} by the environment variable, and $${ by ${. */
bool settings_expand(struct arena *arena, struct setting *setting, struct problem *problem);

#endif
