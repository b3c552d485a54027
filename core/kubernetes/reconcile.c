#include "kubernetes/reconcile.h"

#include "base/text.h"
#include "base/time_text.h"

weir_value moment(struct arena *arena, int64_t time) {
    return TEXT(arena, "%s", time_text(time).text);
}

weir_value condition(struct arena *arena, const struct observed *observed, const char *type,
                     struct finding finding) {
    weir_value before = condition_of(observed->self, type);
    const char *status = finding.is_good ? "True" : "False";
    weir_text message = text_made_utf8(arena, weir_str(finding.message ? finding.message : ""));
    return JSON(arena,
                "{'type': $, 'status': $, 'reason': $, 'message': $, 'observedGeneration': $,"
                " 'lastTransitionTime': $}",
                value_string(type), value_string(status), value_string(finding.reason),
                weir_string(message), AT(observed->self, "metadata", "generation"),
                reads(AT(before, "status"), status) ? AT(before, "lastTransitionTime")
                                                    : moment(arena, observed->now));
}
