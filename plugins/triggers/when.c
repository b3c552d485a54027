/* Fires after a record for which an expression holds. */
#include <weir.h>

struct when {
    weir_expression *where;
};

static const weir_option options[] = {
    WEIR_OPTION(struct when, where, EXPRESSION, .flags = WEIR_REQUIRED,
                .help = "A Lua expression with fields as variables, such as \"event == 'left'\""),
    {0},
};

static weir_verdict on_record(void *self, weir_host *host, void *state, const weir_row *row) {
    const struct when *when = self;
    weir_value holds;
    if (weir_evaluate(host, when->where, row->record, &holds))
        return weir_is_true(holds) ? WEIR_FIRE : WEIR_PASS;
    weir_reject(host, row, "%s", weir_error(host));
    return WEIR_REFUSED;
}

static const weir_plugin plugin = {
    WEIR_DESCRIPTOR,
    .kind = WEIR_TRIGGER,
    .traits = WEIR_ORDERED,
    .name = "when",
    .summary = "Fires after a record for which an expression holds",
    .options = options,
    .self_size = sizeof(struct when),
    .on_record = on_record,
};

WEIR_EXPORT(&plugin)
