/* The sources in this process that are reading a database. Each holds a lock until the pipeline has
 * taken its rows, so a sink that waits for that lock must not hold the pipeline up. */
#ifndef SQL_READERS_H
#define SQL_READERS_H

#include <stdbool.h>
#include <sys/queue.h>

struct reader {
    const char *database; /* a name that must last until reader_leave() */
    LIST_ENTRY(reader) others;
};

void reader_enter(struct reader *reader, const char *database);
void reader_leave(struct reader *reader);
bool has_reader(const char *database);

#endif
