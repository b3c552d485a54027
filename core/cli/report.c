#include "cli/report.h"

#include "record/json_write.h"

void report_progress(struct engine *engine, int64_t elapsed) {
    uint64_t read = 0, written = 0, errors = 0, done = 0, total = 0;
    pthread_mutex_lock(&engine->lock);
    for (size_t i = 0; i < engine->setup.plan->stages.count; i++) {
        const struct account *account = &engine->accounts[i];
        read += account->stage->kind == WEIR_SOURCE ? account->counts.in : 0;
        written += account->stage->kind == WEIR_SINK ? account->counts.out : 0;
        errors += account->counts.errors + account->counts.unread;
        done += account->done;
        total += account->total;
    }
    pthread_mutex_unlock(&engine->lock);
    weir_buffer line = {0};
    if (total && !engine->setup.plan->endless)
        buffer_printf(&line, "%3.0f%%  ", 100.0 * (double)LESSER(done, total) / (double)total);
    buffer_printf(&line, "%s read, %s written", figure(read).text, figure(written).text);
    if (errors)
        buffer_printf(&line, ", %s set aside", figure(errors).text);
    buffer_printf(&line, "  %.0f s", (double)elapsed / 1000);
    log_progress(buffer_string(&line));
    free(line.data);
}

void report_as_json(weir_buffer *line, const struct log_entry *entry) {
    struct arena arena = {0};
    json_write(line, log_value(&arena, entry));
    arena_free(&arena);
}

static void show_counts(const struct engine *engine) {
    const struct plan *plan = engine->setup.plan;
    struct counts *counts = NEW_ARRAY(struct counts, plan->stages.count);
    for (size_t i = 0; i < plan->stages.count; i++)
        counts[i] = engine->accounts[i].counts;
    counts_log(plan, counts);
    free(counts);
    for (size_t i = 0; i < plan->stages.count; i++)
        if (*engine->accounts[i].first_error.text)
            plan_log(plan, LOG_INFO, plan->stages.items[i]->name, "first error: %s",
                     engine->accounts[i].first_error.text);
}

void report_summary(const struct run *run, enum outcome outcome, int64_t elapsed) {
    const struct engine *engine = run->pilot.engine;
    const struct plan *plan = run->plan;
    bool failed = outcome >= OUTCOME_RETRY,
         shown = engine && outcome != OUTCOME_REFUSED && (!failed || engine->accounts->counts.in);
    uint64_t count = run->rejects.count;
    if (shown)
        show_counts(engine);
    if (shown && count)
        plan_log(plan, LOG_WARNING, NULL, "%s %s set aside in %s", figure(count).text,
                 count == 1 ? "record was" : "records were", run->rejects.path);
    if (failed)
        plan_log(plan, LOG_ERROR, NULL, "weir: %s", run->failure.text);
    else if (shown)
        plan_log(plan, LOG_INFO, NULL, "%s after %.2f s%s",
                 outcome == OUTCOME_ENDED ? "done" : "stopped", (double)elapsed / 1000,
                 outcome == OUTCOME_ENDED ? "" : "; the same command resumes");
}
