/* weir plugins */
#include <stdio.h>

#include "base/log.h"
#include "cli/commands.h"
#include "engine/engine.h"
#include "plugin/catalog.h"

static const char *const type_names[] = {
    [WEIR_OPTION_BOOL] = "bool",       [WEIR_OPTION_INT] = "int",
    [WEIR_OPTION_FLOAT] = "number",    [WEIR_OPTION_DURATION] = "duration",
    [WEIR_OPTION_SIZE] = "size",       [WEIR_OPTION_CHOICE] = "choice",
    [WEIR_OPTION_TEXT] = "text",       [WEIR_OPTION_PATH] = "path",
    [WEIR_OPTION_PATTERN] = "glob",    [WEIR_OPTION_FIELD] = "field",
    [WEIR_OPTION_MODEL] = "model",     [WEIR_OPTION_EXPRESSION] = "expression",
    [WEIR_OPTION_VALUE] = "value",     [WEIR_OPTION_TRIGGER] = "trigger",
    [WEIR_OPTION_REDUCER] = "reducer",
};

/* In a Markdown table a bar would end the cell. */
static void print_cell(const char *text, bool markdown) {
    for (; *text; text++)
        printf(markdown && *text == '|' ? "\\%c" : "%c", *text);
}

static void print_option(const weir_option *option, bool markdown) {
    printf(markdown ? "| `%s` | " : "  %s: ", option->name);
    if (option->flags & (WEIR_LIST | WEIR_GROUP))
        printf("%s of ", option->flags & WEIR_LIST ? "list" : "group");
    print_cell(option->choices ? option->choices : type_names[option->type], markdown);
    const char *gap = markdown ? " | " : ", ";
    if (option->flags & WEIR_REQUIRED)
        printf("%srequired", gap);
    else if (option->fallback && !(option->flags & WEIR_SECRET))
        printf(markdown ? "%s`%s`" : "%sdefault %s", gap, option->fallback);
    else if (markdown)
        printf(" |");
    printf(markdown ? " | " : "\n      ");
    print_cell(option->help ? option->help : "", markdown);
    printf(markdown ? " |\n" : "\n");
}

static void print_plugin(const char *name, const weir_plugin *plugin, bool markdown) {
    printf(markdown ? "\n## `%s` (%s)\n\n%s.\n" : "%s (%s): %s\n", name, kind_name(plugin->kind),
           plugin->summary);
    struct vocabulary vocabulary = {{plugin->options}, 1};
    rules_for(&vocabulary, plugin, false);
    const char *heading =
        markdown ? "\n| Option | Type | Default | Meaning |\n|---|---|---|---|\n" : "\n";
    for (size_t i = 0; i < vocabulary.count; i++) {
        for (const weir_option *option = vocabulary.tables[i]; option->name; option++) {
            printf("%s", heading);
            heading = "";
            print_option(option, markdown);
        }
    }
    if (!markdown)
        putchar('\n');
}

static enum exit_status describe(struct catalog *catalog, const char *name) {
    struct problem problem = {""};
    bool found = false;
    for (int kind = 0; kind < KIND_COUNT && !*problem.text; kind++) {
        const weir_plugin *plugin = catalog_try(catalog, &(struct wish){kind, name, ""}, &problem);
        if (plugin)
            print_plugin(name, plugin, false);
        found |= plugin != NULL;
    }
    if (*problem.text)
        return complain(EXIT_MISTAKE, "%s", problem.text);
    struct nearest nearest = {name};
    for (const char **other = catalog_names(catalog); !found && *other; other++)
        nearest_offer(&nearest, weir_str(*other));
    return found ? EXIT_DONE
                 : complain(EXIT_MISTAKE, "there is no plugin \"%s\"%s%s", name,
                            nearest_hint(&nearest).text, catalog_install_hint(&nearest));
}

static void list(struct catalog *catalog, bool markdown) {
    const char **names = catalog_names(catalog);
    if (markdown)
        printf("# Plugin reference\n\nThis page is the output of `weir plugins --markdown`.\n");
    for (int kind = 0; kind < KIND_COUNT; kind++) {
        for (const char **name = names; *name; name++) {
            struct problem problem;
            const weir_plugin *plugin =
                catalog_try(catalog, &(struct wish){kind, *name, ""}, &problem);
            if (plugin && markdown)
                print_plugin(*name, plugin, true);
            else if (plugin)
                printf("%-10s %-12s %s\n", kind_name(kind), *name, plugin->summary);
            else if (*problem.text && kind == WEIR_TRANSFORM)
                log_line(LOG_WARNING, "%s", problem.text);
        }
    }
}

enum exit_status command_plugins(const struct arguments *arguments) {
    struct catalog *catalog = catalog_new(engine_api(), arguments->plugin_folders.items,
                                          arguments->plugin_folders.count, "");
    enum exit_status status = EXIT_DONE;
    if (arguments->words.count)
        status = describe(catalog, arguments->words.items[0]);
    else
        list(catalog, arguments->flags & FLAG_MARKDOWN);
    catalog_free(catalog);
    return status;
}
