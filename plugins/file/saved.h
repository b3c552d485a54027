/* What the connector keeps in checkpoints and tokens: entries of a name and some numbers.
 *
 * Both ends hold their state in the instance, next to the descriptors that belong to it, and call
 * weir_state() only to say that it has changed.
 */
#ifndef FILE_SAVED_H
#define FILE_SAVED_H

#include <weir.h>

/* An entry in scratch memory. `numbers` is a struct of `size` bytes whose members are int64_t. */
weir_value entry_save(weir_host *host, const char *name, const void *numbers, size_t size);

/* Fills `numbers`, and returns the name in scratch memory. NULL, having failed the run, if the
 * value is no such entry. */
const char *entry_load(weir_host *host, weir_value entry, void *numbers, size_t size);

/* A copy that lasts until string_free(), or as long as the instance. */
char *string_keep(weir_host *host, const char *string);
void string_free(weir_host *host, char *string);

/* `items`, which holds `count` of `size` bytes each, with room for one more. */
void *array_grow(weir_host *host, void *items, size_t count, size_t *capacity, size_t size);

#endif
