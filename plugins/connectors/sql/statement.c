#include "statement.h"

#include <stdio.h>

const char *sql_add(weir_buffer *sql, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    va_start(arguments, format);
    vsnprintf(bytes_room(sql, size + 1), size + 1, format, arguments);
    va_end(arguments);
    sql->size += size;
    return sql->data;
}

const char *sql_name(weir_buffer *sql, weir_text name) {
    char *at = bytes_room(sql, 2 * name.size + sizeof "\"\"");
    *at++ = '"';
    for (size_t i = 0; i < name.size; i++) {
        if (name.data[i] == '"')
            *at++ = '"';
        *at++ = name.data[i];
    }
    *at++ = '"';
    *at = '\0';
    sql->size = (size_t)(at - sql->data);
    return sql->data;
}
