/* The files of sdk/templates, built into the program. */
#ifndef CLI_TEMPLATES_H
#define CLI_TEMPLATES_H

struct template_file {
    /* LANGUAGE/KIND/FILE, where the language "any" serves both; or LANGUAGE/FILE, for every kind.
     * NULL ends the table. */
    const char *path;
    const char *text;
};

extern const struct template_file template_files[];

#endif
