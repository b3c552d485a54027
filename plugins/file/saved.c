#include "saved.h"

weir_value entry_save(weir_host *host, const char *name, const void *numbers, size_t size) {
    size_t count = size / sizeof(int64_t);
    weir_value *items = weir_scratch(host, (1 + count) * sizeof *items);
    items[0] = weir_copy(host, weir_string(weir_str(name)));
    for (size_t i = 0; i < count; i++) {
        items[1 + i] = weir_int(0);
        memcpy(&items[1 + i].integer, (const char *)numbers + i * sizeof(int64_t), sizeof(int64_t));
    }
    return weir_array(items, 1 + count);
}

const char *entry_load(weir_host *host, weir_value entry, void *numbers, size_t size) {
    size_t count = size / sizeof(int64_t);
    if (entry.type != WEIR_ARRAY || entry.size != 1 + count || entry.items[0].type != WEIR_TEXT) {
        weir_fail(host, "it is not a file source's or sink's");
        return NULL;
    }
    for (size_t i = 0; i < count; i++)
        memcpy((char *)numbers + i * sizeof(int64_t), &entry.items[1 + i].integer, sizeof(int64_t));
    weir_text text = weir_bytes(entry.items[0]);
    char *name = memset(weir_scratch(host, text.size + 1), 0, text.size + 1);
    return text.size ? memcpy(name, text.data, text.size) : name;
}

char *string_keep(weir_host *host, const char *string) {
    size_t size = strlen(string) + 1;
    return memcpy(weir_allocate(host, size), string, size);
}

void string_free(weir_host *host, char *string) {
    weir_free(host, string, strlen(string) + 1);
}

void *array_grow(weir_host *host, void *items, size_t count, size_t *capacity, size_t size) {
    if (count < *capacity)
        return items;
    *capacity = count ? 2 * count : 4;
    return weir_resize(host, items, count * size, *capacity * size);
}
