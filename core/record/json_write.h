/* Values as compact JSON. */
#ifndef RECORD_JSON_WRITE_H
#define RECORD_JSON_WRITE_H

#include "base/buffer.h"

void json_write(weir_buffer *out, weir_value value);

/* Null, a boolean, an integer or a double, in NUMBER_ROOM bytes. Returns the end. */
char *json_put_scalar(char *out, weir_value value);
/* Text with its quotes and escapes, in json_string_size() bytes. Returns the end. */
char *json_put_string(char *out, weir_text text);
size_t json_string_size(weir_text text);

#endif
