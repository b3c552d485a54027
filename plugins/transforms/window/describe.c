/* Tells a person which windows of a key are open, and what each is waiting for. */
#include <stdio.h>

#include "window.h"

enum {
    MOST_WINDOWS = 50,
    LONGEST_SENTENCE = 256,
};

struct telling {
    const struct stage *stage;
    weir_host *host;
    weir_value windows[MOST_WINDOWS];
    size_t count;
};

WEIR_PRINTF(2) static weir_value sentence(weir_host *host, const char *format, ...) {
    char *text = weir_scratch(host, LONGEST_SENTENCE);
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, LONGEST_SENTENCE, format, arguments);
    va_end(arguments);
    return weir_string(weir_str(text));
}

static weir_value record_of(weir_host *host, const char *const *names, const weir_value *values,
                            size_t count) {
    weir_text *texts = weir_scratch(host, count * sizeof *texts);
    for (size_t i = 0; i < count; i++)
        texts[i] = weir_str(names[i]);
    weir_record *record = weir_record_new(host, weir_shape_of(host, texts, count));
    memcpy(record->values, values, count * sizeof *values);
    return weir_nested(record);
}

static weir_value awaited_watermark(const struct telling *telling, const struct window *window) {
    weir_host *host = telling->host;
    int64_t watermark = weir_now(host, WEIR_EVENT_CLOCK);
    bool has_fired = window->end - 1 <= watermark;
    int64_t due = window->end + (has_fired ? telling->stage->allowed_lateness : 0);
    weir_text time = weir_bytes(weir_time_text(host, due));
    if (watermark == WEIR_TIME_START)
        return sentence(host,
                        "the watermark to reach %.*s; there is none yet, since a source has sent "
                        "nothing, or ends and has no out_of_order",
                        (int)time.size, time.data);
    return sentence(host, "%s to reach %.*s, which is %.1f s ahead of it",
                    has_fired ? "late records, and the watermark" : "the watermark", (int)time.size,
                    time.data, (double)(due - 1 - watermark) / 1000);
}

static void tell(struct telling *telling, const struct window *window, bool is_live) {
    const struct stage *stage = telling->stage;
    weir_host *host = telling->host;
    if (telling->count++ >= MOST_WINDOWS)
        return;
    bool bounded = stage->kind != UNBOUNDED;
    weir_value *reasons = weir_scratch(host, (stage->triggers.count + 1) * sizeof *reasons);
    size_t count = 0;
    reasons[count++] = bounded && is_live ? awaited_watermark(telling, window)
                                          : sentence(host, "the end of the input");
    for (size_t i = 0; i < stage->triggers.count; i++) {
        const weir_child *trigger = stage->triggers.items[i].child;
        int64_t left = window->heard + stage->patience - weir_now(host, WEIR_QUIET_CLOCK);
        reasons[count++] = trigger->plugin->patience
                               ? sentence(host, "%s: %.1f s more with no record", trigger->use,
                                          (double)greater(left, 0) / 1000)
                               : sentence(host, "the trigger %s", trigger->use);
    }
    int64_t records = window->count + (window->doubts ? (int64_t)window->doubts->rows.count : 0);
    telling->windows[telling->count - 1] =
        record_of(host, (const char *[]){"start", "end", "records", "waiting_for"},
                  (weir_value[]){bounded ? weir_time_text(host, window->start) : weir_null(),
                                 bounded ? weir_time_text(host, window->end) : weir_null(),
                                 weir_int(records), weir_array(reasons, count)},
                  4);
}

/* The windows that the panes make up. Only as many as are shown are counted. */
static void tell_panes(struct telling *telling, const struct window *pane) {
    const struct stage *stage = telling->stage;
    int64_t end = weir_now(telling->host, WEIR_EVENT_CLOCK) + 1;
    while (pane && telling->count <= MOST_WINDOWS) {
        end = end_after(stage, greater(end, pane->start));
        struct window whole = {end - stage->size, end};
        while (pane && pane->end <= whole.start)
            pane = pane->later;
        for (const struct window *part = pane; part && part->end <= end; part = part->later)
            whole.count += part->count;
        if (whole.count)
            tell(telling, &whole, true);
    }
}

weir_value key_describe(void *self, weir_host *host, const void *state) {
    const struct key *key = state;
    struct telling *telling = weir_scratch(host, sizeof *telling);
    *telling = (struct telling){self, host};
    for (const struct window *window = key->backlog ? key->backlog->windows.first : NULL; window;
         window = window->later)
        tell(telling, window, false);
    if (telling->stage->kind == PANES)
        tell_panes(telling, key->live.first);
    else
        for (const struct window *window = key->live.first; window; window = window->later)
            tell(telling, window, true);
    int64_t shown = lesser((int64_t)telling->count, MOST_WINDOWS);
    return record_of(host, (const char *[]){"windows", "more"},
                     (weir_value[]){weir_array(telling->windows, (size_t)shown),
                                    weir_int((int64_t)telling->count - shown)},
                     2);
}
