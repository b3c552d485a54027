#include "cluster/durability.h"

#include "record/json_read.h"

#define RISK "a power cut on most of the servers at once can lose or repeat records"

/* The first that has `sync_interval`. */
enum {
    LEAST_MAJOR = 2,
    LEAST_MINOR = 10,
};

static bool is_too_old(const char *version) {
    char *end;
    long major = strtol(version, &end, 10), minor = *end ? strtol(end + 1, NULL, 10) : 0;
    return major < LEAST_MAJOR || (major == LEAST_MAJOR && minor < LEAST_MINOR);
}

/* False if the server does not sync, or may not. */
static bool check_server(weir_value answer, bool shows_settings, struct arena *arena,
                         struct problem *finding) {
    weir_value server = value_member(answer, "server"), data = value_member(answer, "data");
    if (server.type != WEIR_RECORD)
        return FAIL(finding, "a server's answer cannot be read");
    const char *name = arena_string(arena, value_text(arena, value_member(server, "name")));
    const char *version = arena_string(arena, value_text(arena, value_member(server, "ver")));
    if (is_too_old(version))
        return FAIL(finding,
                    "the server %s has version %s, and acknowledges before it syncs; from %d.%d "
                    "on, set `sync_interval: always`",
                    name, version, LEAST_MAJOR, LEAST_MINOR);
    if (!shows_settings)
        return FAIL(finding, "without " SYSTEM_URL_VARIABLE
                             ", weir cannot see whether the servers have `sync_interval: always`");
    return value_member(data, "disabled").integer ||
           value_member(value_member(data, "config"), "sync_always").integer ||
           FAIL(finding, "the server %s lacks `sync_interval: always`", name);
}

static bool check_servers(const struct depot *depot, struct exchange *exchange, bool shows_settings,
                          struct problem *finding) {
    struct arena arena = {0};
    weir_buffer answers = {0};
    /* Every account may ask for its own connections, and each answer names its server. */
    const char *subject =
        shows_settings ? "$SYS.REQ.SERVER.PING.JSZ" : "$SYS.REQ.SERVER.PING.CONNZ";
    bool syncs = depot->module->poll(exchange, subject, &answers, finding) == REPLY_DONE &&
                 (answers.size || FAIL(finding, "no server tells of its settings"));
    char *rest = arena_string(&arena, buffer_text(&answers));
    for (const char *line; syncs && *(line = strsep(&rest, "\n"));)
        syncs = check_server(json_value(&arena, weir_str(line)), shows_settings, &arena, finding);
    free(answers.data);
    arena_free(&arena);
    return syncs;
}

void durability_check(const struct depot *depot, struct log_book *book) {
    const char *url = getenv(SYSTEM_URL_VARIABLE);
    struct problem finding;
    struct exchange *exchange = url ? depot->module->open(url, NULL, &finding) : depot->exchange;
    if (exchange && check_servers(depot, exchange, url, &finding))
        log_in(book, LOG_INFO, NULL, "every server syncs before it acknowledges");
    else
        log_in(book, LOG_WARNING, NULL, RISK ": %s", finding.text);
    if (url && exchange)
        depot->module->close(exchange);
}
