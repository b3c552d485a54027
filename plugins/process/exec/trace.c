#include "trace.h"

static weir_text mark_of(weir_host *host, weir_field *field, const weir_record *record) {
    weir_value value = field && record ? weir_get(host, field, record) : weir_absent();
    return weir_is_null(value) ? (weir_text){0} : weir_to_text(host, value);
}

/* Looks from `start` on, and then before it. Gives `count` if no row has the mark. */
static size_t find(const weir_text *marks, size_t count, size_t start, weir_text mark) {
    for (size_t i = 0, at = start; mark.data && i < count; i++, at = at + 1 < count ? at + 1 : 0)
        if (marks[at].data && weir_text_equal(marks[at], mark))
            return at;
    return count;
}

bool trace_by_field(struct trace *trace, weir_host *host, weir_field *field) {
    size_t count = trace->row_count, last = 0;
    weir_text *marks = weir_scratch(host, count * sizeof *marks);
    for (size_t i = 0; i < count; i++)
        marks[i] = mark_of(host, field, trace->rows[i].record);
    bool all_found = true, alike = trace->result_count == count;
    for (size_t i = 0; i < trace->result_count; i++) {
        const weir_record *record = trace->results[i].record;
        size_t found = find(marks, count, alike ? i : last, mark_of(host, field, record));
        all_found &= found < count || !record;
        last = found < count ? found : alike ? i : last;
        trace->causes[i] = trace->rows[last];
    }
    /* If the program has changed the order, no result may fall behind a later watermark. */
    for (size_t i = trace->result_count; i-- > 1;)
        if (trace->causes[i - 1].position > trace->causes[i].position)
            trace->causes[i - 1].position = trace->causes[i].position;
    return all_found;
}

void trace_by_place(struct trace *trace) {
    memcpy(trace->causes, trace->rows, trace->row_count * sizeof *trace->rows);
}

void trace_emit(weir_host *host, const weir_row *cause, const weir_decoded *result) {
    if (result->record)
        weir_emit(host, cause, result->record);
    else
        weir_reject_raw(host, cause->origin, result->raw, "in the program's output: %s",
                        result->error);
}
