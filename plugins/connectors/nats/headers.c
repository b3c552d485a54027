#include "headers.h"

#include <stdlib.h>
#include <strings.h>

#include "shared/bytes.h"
#include "shared/message.h"

static const char reserved[] = "Nats-";
enum {
    RESERVED_SIZE = sizeof reserved - 1
};

static int compare_names(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

bool headers_read(natsMsg *message, weir_buffer *packed) {
    const char **names;
    int name_count;
    natsStatus status = natsMsgHeader_Keys(message, &names, &name_count);
    if (status != NATS_OK)
        return status == NATS_NOT_FOUND;
    qsort(names, (size_t)name_count, sizeof *names, compare_names);
    for (int i = 0; i < name_count && status == NATS_OK; i++) {
        const char **values = NULL;
        int count = 0;
        status = natsMsgHeader_Values(message, names[i], &values, &count);
        for (int j = 0; j < count; j++)
            headers_add(packed, (weir_header){weir_str(names[i]), weir_str(values[j])});
        free(values);
    }
    free(names);
    return status == NATS_OK;
}

static bool is_left_out(weir_header header) {
    size_t blanks = 0;
    while (blanks < header.value.size &&
           (header.value.data[blanks] == ' ' || header.value.data[blanks] == '\t'))
        blanks++;
    return blanks == header.value.size ||
           (header.name.size >= RESERVED_SIZE &&
            strncasecmp(header.name.data, reserved, RESERVED_SIZE) == 0);
}

static bool is_name(weir_text name) {
    for (size_t i = 0; i < name.size; i++)
        if (name.data[i] <= ' ' || name.data[i] > '~' || name.data[i] == ':')
            return false;
    return name.size > 0;
}

static bool is_value(weir_text value) {
    for (size_t i = 0; i < value.size; i++)
        if ((unsigned char)value.data[i] < ' ' && value.data[i] != '\t')
            return false;
    return true;
}

/* A server looks for its own headers by their first mention anywhere. */
static bool mentions_reserved(weir_text text) {
    return memmem(text.data, text.size, reserved, RESERVED_SIZE) != NULL;
}

const char *headers_fault(weir_text packed) {
    for (weir_header header; headers_next(&packed, &header);) {
        if (is_left_out(header))
            continue;
        if (!is_name(header.name))
            return "a header's name must be ASCII, with no space or colon";
        if (!is_value(header.value))
            return "a header's value has a line break or another control character";
        if (mentions_reserved(header.name) || mentions_reserved(header.value))
            return "a header contains \"Nats-\", which can hide the server's own headers from it";
    }
    return NULL;
}

natsStatus headers_write(weir_text packed, natsMsg *message, weir_buffer *scratch) {
    natsStatus status = NATS_OK;
    for (weir_header header; status == NATS_OK && headers_next(&packed, &header);) {
        if (is_left_out(header))
            continue;
        scratch->size = 0;
        bytes_add(scratch, header.name);
        bytes_add(scratch, (weir_text){"", 1});
        bytes_add(scratch, header.value);
        bytes_add(scratch, (weir_text){"", 1});
        status = natsMsgHeader_Add(message, scratch->data, scratch->data + header.name.size + 1);
    }
    return status;
}
