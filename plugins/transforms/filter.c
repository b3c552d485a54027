/* Keeps the records for which an expression holds. */
#include <weir.h>

struct filter {
    weir_expression *where;
};

static const weir_option options[] = {
    WEIR_OPTION(struct filter, where, EXPRESSION, .flags = WEIR_REQUIRED,
                .help = "A Lua expression with fields as variables, such as \"speed < 50\""),
    {0},
};

static weir_status process(void *self, weir_host *host, const weir_row *rows, size_t count) {
    const struct filter *filter = self;
    for (const weir_row *row = rows; row < rows + count; row++) {
        weir_value verdict;
        if (!weir_evaluate(host, filter->where, row->record, &verdict))
            weir_reject(host, row, "%s", weir_error(host));
        else if (weir_is_true(verdict))
            weir_emit(host, row, row->record);
    }
    return WEIR_OK;
}

static const weir_plugin plugin = {
    WEIR_DESCRIPTOR,
    .kind = WEIR_TRANSFORM,
    .traits = WEIR_PARALLEL,
    .name = "filter",
    .summary = "Keeps the records for which an expression holds",
    .options = options,
    .self_size = sizeof(struct filter),
    .process = process,
};

WEIR_EXPORT(&plugin)
