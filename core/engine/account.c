#include "engine/account.h"

#include "base/log.h"
#include "base/units.h"
#include "io/clock.h"
#include "record/value.h"

/* How long an endless run looks for a field before it warns. */
#define PATIENCE SECOND

void account_init(struct account *account, struct engine *engine, const struct stage *stage) {
    *account = (struct account){stage, engine};
    pthread_mutex_init(&account->lock, NULL);
}

void account_free(struct account *account) {
    gauge_free(&account->gauge);
    free(account->keepers.items);
    free(account->sightings.items);
    arena_free(&account->arena);
}

void account_count(struct account *account, const struct batch *batch) {
    struct counts *counts = &account->counts;
    bool sink = account->stage->kind == WEIR_SINK;
    counts->in += batch->rows_taken;
    counts->out += (sink ? batch->rows_taken : batch->rows.count) - batch->error_count;
    counts->errors += batch->error_count;
    if (batch->wave.barrier && !batch->partial)
        account->counts_at_barrier = *counts;
}

void counts_log(const struct plan *plan, const struct counts *all) {
    int width = (int)strlen("stage");
    for (size_t i = 0; i < plan->stages.count; i++)
        width = GREATER(width, (int)strlen(plan->stages.items[i]->name));
    plan_log(plan, LOG_INFO, NULL, "%-*s %13s %13s %10s %10s", width, "stage", "in", "out",
             "errors", "unread");
    for (size_t i = 0; i < plan->stages.count; i++) {
        const struct counts *counts = &all[i];
        plan_log(plan, LOG_INFO, NULL, "%-*s %13s %13s %10s %10s", width,
                 plan->stages.items[i]->name, figure(counts->in).text,
                 figure(counts->out - counts->unread).text, figure(counts->errors).text,
                 figure(counts->unread).text);
    }
}

void account_error(struct account *account, uint64_t origin, const char *where, const char *error) {
    pthread_mutex_lock(&account->lock);
    if (!*account->first_error.text || (origin && origin < account->first_error_origin)) {
        problem_set(&account->first_error, "%s%s%s", where, *where ? ": " : "", error);
        account->first_error_origin = origin;
    }
    pthread_mutex_unlock(&account->lock);
}

static struct sighting *sighting_of(struct account *account, weir_text name) {
    for (size_t i = 0; i < account->sightings.count; i++)
        if (text_is(name, account->sightings.items[i].name))
            return &account->sightings.items[i];
    VECTOR_PUSH(account->sightings) =
        (struct sighting){arena_string(&account->arena, name), WEIR_OPTIONAL};
    return &account->sightings.items[account->sightings.count - 1];
}

static void note_search(struct sighting *sighting, const struct field *field) {
    sighting->found |= field->found;
    sighting->need = LESSER(sighting->need, field->need);
    if (!sighting->missed_since)
        sighting->missed_since = clock_steady();
}

void account_recall(struct account *account, const struct context *context) {
    pthread_mutex_lock(&account->lock);
    for (size_t i = 0; i < context->fields.count; i++) {
        const struct field *field = context->fields.items[i];
        struct sighting *sighting = sighting_of(account, field->names[0]);
        if (sighting->missed_before && field->need != WEIR_OPTIONAL)
            note_search(sighting, field);
    }
    pthread_mutex_unlock(&account->lock);
}

void account_survey(struct account *account, const struct context *context) {
    for (size_t i = 0; i < context->fields.count; i++) {
        struct field *field = context->fields.items[i];
        if (!field_take_news(field))
            continue;
        pthread_mutex_lock(&account->lock);
        struct sighting *sighting = sighting_of(account, field->names[0]);
        note_search(sighting, field);
        if (!*sighting->nearest.name || field->nearest.distance < sighting->nearest.distance)
            sighting->nearest = field->nearest;
        pthread_mutex_unlock(&account->lock);
    }
}

bool sighting_report(const struct sighting *sighting, const struct stage *stage, bool sound,
                     struct problem *problem) {
    bool endless = stage->plan->endless;
    struct problem complaint;
    problem_set(&complaint, "%s: %s: no record %s the field \"%s\"%s", stage->settings->place.label,
                stage->name, endless ? "has had" : "has", sighting->name,
                nearest_hint(&sighting->nearest).text);
    if (sighting->need == WEIR_NEEDED && !endless && sound)
        return FAIL(problem, "%s", complaint.text);
    plan_log(stage->plan, LOG_WARNING, NULL, "%s", complaint.text);
    return sound;
}

struct sighting sighting_from_value(struct arena *arena, weir_value missed) {
    struct sighting sighting = {arena_string(arena, weir_bytes(value_member(missed, "name"))),
                                value_member(missed, "needed").integer ? WEIR_NEEDED
                                                                       : WEIR_EXPECTED};
    sighting.nearest.wanted = sighting.name;
    nearest_offer(&sighting.nearest, weir_bytes(value_member(missed, "nearest")));
    return sighting;
}

bool account_check_fields(struct account *account, bool end, struct problem *problem) {
    bool sound = true, endless = account->stage->plan->endless;
    /* Another shard may have the field, so that is settled once all have ended. */
    if (!endless && account->stage->facts.shard_count > 1)
        return true;
    pthread_mutex_lock(&account->lock);
    for (size_t i = 0; i < account->sightings.count; i++) {
        struct sighting *sighting = &account->sightings.items[i];
        if (sighting->found || sighting->warned || !sighting->missed_since ||
            !(end || (endless && clock_steady() - sighting->missed_since >= PATIENCE)))
            continue;
        sighting->warned = true;
        sound = sighting_report(sighting, account->stage, sound, problem);
    }
    pthread_mutex_unlock(&account->lock);
    return sound;
}

weir_value account_save(struct account *account, struct arena *arena) {
    const struct counts *counts = &account->counts_at_barrier;
    pthread_mutex_lock(&account->lock);
    weir_value *names = ARENA_NEW(arena, weir_value, account->sightings.count);
    weir_value *missed = ARENA_NEW(arena, weir_value, account->sightings.count);
    size_t count = 0, missed_count = 0;
    for (size_t i = 0; i < account->sightings.count; i++) {
        const struct sighting *sighting = &account->sightings.items[i];
        if (sighting->found)
            names[count++] = value_string(sighting->name);
        else if (sighting->missed_since && !account->stage->plan->endless)
            missed[missed_count++] = RECORD(
                arena, {"name", value_string(sighting->name)},
                {"nearest", weir_string(arena_text(arena, weir_str(sighting->nearest.name)))},
                {"needed", weir_bool(sighting->need == WEIR_NEEDED)});
    }
    const char *error = counts->errors || counts->unread ? account->first_error.text : "";
    weir_value first_error = weir_string(text_made_utf8(arena, weir_str(error)));
    pthread_mutex_unlock(&account->lock);
    return RECORD(
        arena, {"in", weir_int((int64_t)counts->in)}, {"out", weir_int((int64_t)counts->out)},
        {"errors", weir_int((int64_t)counts->errors)},
        {"unread", weir_int((int64_t)counts->unread)}, {"first_error", first_error},
        {"fields", weir_array(names, count)}, {"missed", weir_array(missed, missed_count)});
}

void account_restore(struct account *account, weir_value saved) {
    account->counts = (struct counts){(uint64_t)value_member(saved, "in").integer,
                                      (uint64_t)value_member(saved, "out").integer,
                                      (uint64_t)value_member(saved, "errors").integer,
                                      (uint64_t)value_member(saved, "unread").integer};
    weir_value error = value_member(saved, "first_error"), names = value_member(saved, "fields");
    if (error.size)
        problem_set(&account->first_error, "%.*s", (int)error.size, error.text);
    for (size_t i = 0; i < names.size; i++)
        sighting_of(account, weir_bytes(names.items[i]))->found = true;
    weir_value missed = value_member(saved, "missed");
    for (size_t i = 0; i < missed.size; i++) {
        struct sighting was = sighting_from_value(&account->arena, missed.items[i]);
        struct sighting *sighting = sighting_of(account, weir_str(was.name));
        sighting->missed_before = true;
        sighting->nearest = was.nearest;
    }
}
