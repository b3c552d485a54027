/* What the host calls in lua/, which itself sees only the SDK. */
#ifndef WEIR_LUA_SCRIPT_H
#define WEIR_LUA_SCRIPT_H

#include <weir.h>

/* Is told of each module that the top level asks for, before the file is read. */
typedef struct script_observer {
    void (*will_read)(void *data, const char *path);
    void *data;
} script_observer;

/* Runs a script's top level and presents it as a plugin of `kind`. `host` belongs to no stage: it
 * serves the top level's calls into the weir library, and is gone afterwards. Returns NULL after
 * weir_fail() if the script does not load, and NULL without it if the script is of another kind. */
const weir_plugin *script_load(weir_host *host, const char *path, weir_kind kind, bool trusted,
                               script_observer observer);
void script_unload(const weir_plugin *plugin);

/* Compiles an expression for the instance that `host` belongs to, while that is being configured.
 * On failure, returns NULL and writes the cause to `error`. */
weir_expression *expression_compile(weir_host *host, const char *source, char *error,
                                    size_t error_size);
/* As weir_evaluate(), but writes the cause to `error`. */
bool expression_evaluate(weir_host *host, weir_expression *expression, const weir_record *record,
                         weir_value *result, char *error, size_t error_size);
void expression_free(weir_expression *expression);

#endif
