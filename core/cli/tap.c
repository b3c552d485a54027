/* weir tap */
#include <stdio.h>
#include <time.h>

#include "admin/control.h"
#include "cli/commands.h"
#include "cli/report.h"
#include "cli/running.h"
#include "record/json_write.h"

#define PAUSE (NANOS_PER_SECOND / 20)

struct tap {
    const char *folder, *stage, *port;
    weir_value after;
};

static bool print_records(weir_value items) {
    weir_buffer lines = {0};
    for (size_t i = 0; i < items.size; i++) {
        json_write(&lines, value_member(items.items[i], "record"));
        buffer_add_byte(&lines, '\n');
    }
    bool printed = fputs(buffer_string(&lines), stdout) >= 0 && fflush(stdout) == 0;
    free(lines.data);
    return printed;
}

static void announce(const char *stage, weir_value shards) {
    if (weir_is_null(shards))
        log_line(LOG_INFO, "tapping %s", stage);
    else
        log_line(LOG_INFO, "tapping %s on this worker, which has %s of its %s shards", stage,
                 figure((uint64_t)value_number(value_member(shards, "here")).integer).text,
                 figure((uint64_t)value_number(value_member(shards, "all")).integer).text);
}

/* False, with the status, when it is over. */
static bool take_more(struct tap *tap, struct arena *arena, enum exit_status *status) {
    weir_value news = control_ask(
        arena, tap->folder,
        RECORD(arena, {"path", value_string("/api/tap")}, {"after", tap->after},
               {"stage", text_value(arena, tap->stage)}, {"port", text_value(arena, tap->port)}));
    weir_value error = value_member(news, "error");
    *status = error.size ? complain(EXIT_MISTAKE, "%.*s", (int)error.size, error.text) : EXIT_DONE;
    if (weir_is_null(news) || error.size || !print_records(value_member(news, "items")))
        return false;
    if (weir_is_null(tap->after))
        announce(tap->stage, value_member(news, "shards"));
    tap->after = value_number(value_member(news, "next"));
    int64_t skipped = value_number(value_member(news, "skipped")).integer;
    if (skipped)
        log_line(LOG_WARNING, "%s records came too fast to be shown",
                 figure((uint64_t)skipped).text);
    return true;
}

enum exit_status command_tap(const struct arguments *arguments) {
    const char *const *words = arguments->words.items;
    bool has_file = arguments->words.count == 2;
    bool file_is_first = has_file && text_ends_with(words[0], ".conf");
    struct arena lasting = {0};
    char *port = arena_string(&lasting, weir_str(words[file_is_first]));
    enum exit_status status;
    struct tap tap = {
        running_folder(&lasting, arguments, has_file ? words[!file_is_first] : NULL, &status),
        strsep(&port, "."),
        .after = weir_null(),
    };
    tap.port = port ? port : "";
    for (bool goes_on = tap.folder; goes_on;) {
        struct arena arena = {0};
        goes_on = take_more(&tap, &arena, &status);
        arena_free(&arena);
        if (goes_on)
            nanosleep(&(struct timespec){0, PAUSE}, NULL);
    }
    log_sum_up(NULL, true);
    arena_free(&lasting);
    return status;
}
