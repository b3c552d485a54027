/* Which row each of a program's results stems from, and so which event time it has. */
#ifndef PROCESS_TRACE_H
#define PROCESS_TRACE_H

#include <weir.h>

/* What one run of a program was given, which is one row at least, and what it gave. */
struct trace {
    const weir_row *rows;
    size_t row_count;
    const weir_decoded *results;
    size_t result_count;
    weir_row *causes; /* for each result */
};

/* Sets the causes to rows that have the results' values in `field`, which may be NULL. False if a
 * record has no such row; it then shares the cause of the result before. */
bool trace_by_field(struct trace *trace, weir_host *host, weir_field *field);
/* With as many results as rows: sets the causes to the rows in the same places. */
void trace_by_place(struct trace *trace);

/* Emits a result, or rejects it if it could not be read. */
void trace_emit(weir_host *host, const weir_row *cause, const weir_decoded *result);

#endif
