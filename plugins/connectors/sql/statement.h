/* Writing SQL. Names enter it only by way of sql_name(), and values never do. */
#ifndef SQL_STATEMENT_H
#define SQL_STATEMENT_H

#include "shared/bytes.h"

/* Each appends to the text, leaves a NUL after it, and gives all of it. */
WEIR_PRINTF(2) const char *sql_add(weir_buffer *sql, const char *format, ...);
/* In quotes. It must hold no NUL. */
const char *sql_name(weir_buffer *sql, weir_text name);

/* The same, in place of what was there. */
#define SQL_BEGIN(sql, ...) ((sql)->size = 0, sql_add(sql, __VA_ARGS__))

/* What goes before item `index` of a list. */
static inline const char *sql_comma(size_t index) {
    return index ? ", " : "";
}

#endif
