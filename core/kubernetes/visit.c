#include "kubernetes/visit.h"

#include <gnutls/gnutls.h>
#include <sys/mman.h>

#include "base/text.h"
#include "cluster/census.h"
#include "cluster/charter.h"
#include "io/disk.h"
#include "kubernetes/reconcile.h"

#define PATIENCE (5 * SECOND)

static weir_text text_of(struct arena *arena, weir_value source) {
    weir_text coded = text_in(AT(source, "base64"));
    gnutls_datum_t from = {(unsigned char *)coded.data, (unsigned)coded.size}, plain;
    if (!coded.size || gnutls_base64_decode2(&from, &plain) != 0)
        return text_in(source);
    weir_text text = arena_text(arena, (weir_text){(const char *)plain.data, plain.size});
    gnutls_free(plain.data);
    return text;
}

/* The files are in memory, and go with the process. */
static bool set_login_files(struct arena *arena, const weir_record *login,
                            struct problem *problem) {
    for (size_t i = 0; i < login->shape->count; i++) {
        const char *variable = arena_string(arena, login->shape->names[i]);
        if (strcmp(variable, URL_VARIABLE) == 0)
            continue;
        int file = memfd_create(variable, 0);
        if (!disk_write(file, text_of(arena, login->values[i]), variable, problem))
            return false;
        setenv(variable, arena_printf(arena, "/proc/self/fd/%d", file), 1);
    }
    return true;
}

static bool transact(struct caller *caller, struct arena *arena, weir_value request,
                     weir_value *answer) {
    weir_value census;
    bool pauses = is_true(AT(request, "pauses"));
    if (!census_take(caller, arena, &census))
        return false;
    if (is_there(census) && is_true(AT(census, "paused")) != pauses &&
        !(charter_pause(caller, pauses) && census_take(caller, arena, &census)))
        return false;
    bool destroys = is_true(AT(request, "destroys")) && !count_in(AT(census, "workers")) &&
                    (is_true(AT(request, "discards")) || is_drained(census));
    *answer = JSON(arena, "{'census': $, 'destroyed': $}", census, weir_bool(destroys));
    return !destroys || depot_destroy(caller);
}

weir_value visit(struct arena *arena, weir_value request, weir_value login) {
    struct depot depot = {0};
    struct caller caller = {&depot, PATIENCE};
    const char *urls = arena_string(arena, text_trimmed(text_of(arena, AT(login, URL_VARIABLE))));
    weir_value answer;
    bool is_done = set_login_files(arena, login.record, &caller.problem) &&
                   depot_open(&depot, urls, string_in(arena, AT(request, "name")),
                              (struct listener){0}, &caller.problem) &&
                   transact(&caller, arena, request, &answer);
    depot_close(&depot);
    return is_done ? answer
                   : JSON(arena, "{'error': $}",
                          weir_string(text_made_utf8(arena, weir_str(caller.problem.text))));
}
