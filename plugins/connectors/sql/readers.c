#include "readers.h"

#include <pthread.h>
#include <string.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, reader) readers;

void reader_enter(struct reader *reader, const char *database) {
    reader->database = database;
    pthread_mutex_lock(&lock);
    LIST_INSERT_HEAD(&readers, reader, others);
    pthread_mutex_unlock(&lock);
}

void reader_leave(struct reader *reader) {
    pthread_mutex_lock(&lock);
    LIST_REMOVE(reader, others);
    pthread_mutex_unlock(&lock);
}

bool has_reader(const char *database) {
    pthread_mutex_lock(&lock);
    const struct reader *reader = LIST_FIRST(&readers);
    while (reader && strcmp(reader->database, database) != 0)
        reader = LIST_NEXT(reader, others);
    pthread_mutex_unlock(&lock);
    return reader;
}
