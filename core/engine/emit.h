/* Records on their way out of a plugin, and records that are set aside. */
#ifndef ENGINE_EMIT_H
#define ENGINE_EMIT_H

#include "engine/engine.h"

void emit_offer(weir_api *api);

/* As weir_reject() and weir_reject_raw(), for the host's own complaints. */
__attribute__((format(printf, 4, 5))) void emit_error(struct context *context, const weir_row *row,
                                                      weir_text raw, const char *format, ...);

/* Makes an error of the context's failure, and lets it go on. What would fail the run for a file,
 * such as the wrong encoding, must cost only the message or connection that has it. */
void emit_failure(struct context *context, const weir_row *row, weir_text raw);

/* {stage, error, where, record}, or with `raw` if that has data. Tells the stage's account. */
const weir_record *error_record(struct account *account, struct arena *arena, const weir_row *row,
                                weir_text raw, const char *error);

#endif
