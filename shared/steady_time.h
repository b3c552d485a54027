#ifndef SHARED_STEADY_TIME_H
#define SHARED_STEADY_TIME_H

#include <stdint.h>
#include <time.h>

/* Milliseconds that never jump. */
static inline int64_t steady_time(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

#endif
