#include "cluster/verdict.h"

#include "base/units.h"
#include "record/value.h"

static uint64_t count_of(weir_value record, const char *name) {
    return (uint64_t)value_member(record, name).integer;
}

static weir_value counted(weir_value census, const struct stage *stage) {
    weir_value stages = value_member(census, "stages");
    for (size_t i = 0; i < stages.size; i++)
        if (text_is(weir_bytes(value_member(stages.items[i], "name")), stage->name))
            return stages.items[i];
    return weir_null();
}

static bool check_fields(const struct stage *stage, weir_value missed, struct problem *problem) {
    struct arena arena = {0};
    bool sound = true;
    for (size_t i = 0; i < missed.size; i++) {
        struct sighting sighting = sighting_from_value(&arena, missed.items[i]);
        sound = sighting_report(&sighting, stage, sound, problem);
    }
    arena_free(&arena);
    return sound;
}

enum outcome verdict_give(struct run *host, weir_value census) {
    const struct plan *plan = host->plan;
    struct counts *counts = NEW_ARRAY(struct counts, plan->stages.count);
    bool sound = true;
    for (size_t i = 0; i < plan->stages.count; i++) {
        weir_value stage = counted(census, plan->stages.items[i]);
        uint64_t unread = count_of(stage, "unread");
        counts[i] = (struct counts){count_of(stage, "in"), count_of(stage, "out") + unread,
                                    count_of(stage, "errors"), unread};
        sound = sound &&
                check_fields(plan->stages.items[i], value_member(stage, "missed"), &host->failure);
    }
    counts_log(plan, counts);
    free(counts);
    uint64_t set_aside = count_of(census, "set_aside");
    if (set_aside)
        plan_log(plan, LOG_WARNING, NULL, "%s %s set aside; `weir cluster rejected` prints %s",
                 figure(set_aside).text, set_aside == 1 ? "record was" : "records were",
                 set_aside == 1 ? "it" : "them");
    host->rejects.count += set_aside;
    if (sound)
        plan_log(plan, LOG_INFO, NULL,
                 "the pipeline has run to its end; `weir cluster reset` lets it run again");
    return sound ? OUTCOME_ENDED : OUTCOME_MISTAKEN;
}
