/* Draws a field as a bar chart on standard output. */
#include <errno.h>
#include <stdio.h>

#include <weir.h>

#define LONGEST_BAR "############################################################"

struct chart {
    weir_field *field;
};

static const weir_option options[] = {
    WEIR_OPTION(struct chart, field, FIELD, .flags = WEIR_REQUIRED, .help = "The field to draw"),
    {0},
};

/* A restart may repeat a bar. For exactly once, add prepare, commit and abort. */
static weir_status process(void *self, weir_host *host, const weir_row *rows, size_t count) {
    const struct chart *chart = self;
    for (const weir_row *row = rows; row < rows + count; row++) {
        weir_value number = weir_number(host, weir_get(host, chart->field, row->record));
        double length = number.type == WEIR_ABSENT ? -1 : weir_real(number);
        if (length >= 0 && length <= sizeof LONGEST_BAR - 1)
            printf("%5g %.*s\n", length, (int)length, LONGEST_BAR);
        else
            weir_reject(host, row, "%s is not a number from 0 to 60", chart->field->name);
    }
    return fflush(stdout) == 0 ? WEIR_OK : weir_fail(host, "cannot write: %s", strerror(errno));
}

static const weir_plugin plugin = {
    WEIR_DESCRIPTOR,
    .kind = WEIR_SINK,
    /* Running the pipeline again does no harm. */
    .traits = WEIR_REPEATABLE,
    .name = "@NAME@",
    .summary = "Draws a field as a bar chart on standard output",
    .options = options,
    .self_size = sizeof(struct chart),
    .process = process,
};

WEIR_EXPORT(&plugin)
