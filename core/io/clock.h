/* The one way to the time, in milliseconds, so that tests can drive it. For any thread. */
#ifndef IO_CLOCK_H
#define IO_CLOCK_H

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

#define NEVER INT64_MAX
#define NANOS_PER_SECOND INT64_C(1000000000)

int64_t clock_wall(void);
/* Never jumps, and starts anywhere. */
int64_t clock_steady(void);
/* For measuring, in nanoseconds. It is never driven. */
int64_t clock_nanos(void);
/* Stops the other two clocks at `time`, until the next call. 0 lets them run again. */
void clock_drive(int64_t time);
bool clock_is_driven(void);

/* A condition for clock_wait(). */
void clock_init_condition(pthread_cond_t *condition);
/* Waits for a signal, for `delay` of real time at most. It may be NEVER. */
void clock_wait(pthread_cond_t *condition, pthread_mutex_t *lock, int64_t delay);

/* A sum of times and durations that stops at the ends of time. */
static inline int64_t time_plus(int64_t time, int64_t duration) {
    int64_t sum;
    if (__builtin_add_overflow(time, duration, &sum))
        return duration > 0 ? INT64_MAX : INT64_MIN;
    return sum;
}

#endif
