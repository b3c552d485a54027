#include "io/loop.h"

#include <errno.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "base/log.h"
#include "base/memory.h"
#include "io/clock.h"

struct task {
    void (*run)(uv_loop_t *, void *);
    void *data;
};

typedef VECTOR(struct task) task_list;

struct loop {
    uv_loop_t uv;
    uv_async_t posted;
    pthread_t thread;
    pthread_mutex_t task_lock;
    task_list tasks;
    /* libuv's handles belong to one thread, and it would make a watched pipe non-blocking for every
     * process that shares it. So watches have an epoll set of their own, which libuv watches. */
    int watches;
    uv_poll_t watches_ready;
    pthread_mutex_t wake_lock;
    struct watch *oldest; /* under that lock */
};

struct watch {
    struct loop *loop;
    void (*wake)(void *);
    void *data;
    int timer, descriptor;
    _Atomic int64_t due; /* in place of the timer, while the clock is driven */
    struct watch *newer;
};

/* These calls fail only when the process is out of descriptors, threads or memory. */
static int granted(int result) {
    if (result >= 0)
        return result;
    log_line(LOG_ERROR, "the system has run out of resources: %s",
             strerror(result == -1 ? errno : -result));
    _exit(1);
}

pthread_t thread_start(void *(*run)(void *), void *data) {
    pthread_t thread;
    granted(-pthread_create(&thread, NULL, run, data));
    return thread;
}

static void run_tasks(uv_async_t *posted) {
    struct loop *loop = CONTAINER_OF(posted, struct loop, posted);
    pthread_mutex_lock(&loop->task_lock);
    task_list tasks = loop->tasks;
    loop->tasks = (task_list){0};
    pthread_mutex_unlock(&loop->task_lock);
    for (size_t i = 0; i < tasks.count; i++)
        tasks.items[i].run(&loop->uv, tasks.items[i].data);
    free(tasks.items);
}

static void wake_watches(uv_poll_t *ready, int status, int flags) {
    struct loop *loop = CONTAINER_OF(ready, struct loop, watches_ready);
    struct epoll_event events[16];
    pthread_mutex_lock(&loop->wake_lock);
    int count = epoll_wait(loop->watches, events, COUNT_OF(events), 0);
    for (int i = 0; i < count; i++) {
        const struct watch *watch = events[i].data.ptr;
        watch->wake(watch->data);
    }
    pthread_mutex_unlock(&loop->wake_lock);
}

static void *run_loop(void *uv) {
    uv_run(uv, UV_RUN_DEFAULT);
    return NULL;
}

struct loop *loop_start(void) {
    struct loop *loop = NEW(struct loop);
    pthread_mutex_init(&loop->task_lock, NULL);
    pthread_mutex_init(&loop->wake_lock, NULL);
    loop->watches = granted(epoll_create1(EPOLL_CLOEXEC));
    granted(uv_loop_init(&loop->uv));
    granted(uv_async_init(&loop->uv, &loop->posted, run_tasks));
    granted(uv_poll_init(&loop->uv, &loop->watches_ready, loop->watches));
    granted(uv_poll_start(&loop->watches_ready, UV_READABLE, wake_watches));
    loop->thread = thread_start(run_loop, &loop->uv);
    return loop;
}

static void close_handle(uv_handle_t *handle, void *unused) {
    if (!uv_is_closing(handle))
        uv_close(handle, NULL);
}

static void close_handles(uv_loop_t *uv, void *unused) {
    uv_walk(uv, close_handle, NULL);
}

void loop_stop(struct loop *loop) {
    loop_post(loop, close_handles, NULL);
    pthread_join(loop->thread, NULL);
    uv_loop_close(&loop->uv);
    close(loop->watches);
    free(loop);
}

void loop_post(struct loop *loop, void (*task)(uv_loop_t *, void *), void *data) {
    pthread_mutex_lock(&loop->task_lock);
    VECTOR_PUSH(loop->tasks) = (struct task){task, data};
    uv_async_send(&loop->posted);
    pthread_mutex_unlock(&loop->task_lock);
}

static void announce(uv_loop_t *uv, void *done) {
    uv_sem_post(done);
}

void loop_call(struct loop *loop, void (*task)(uv_loop_t *, void *), void *data) {
    uv_sem_t done;
    granted(uv_sem_init(&done, 0));
    loop_post(loop, task, data);
    loop_post(loop, announce, &done);
    uv_sem_wait(&done);
    uv_sem_destroy(&done);
}

static int enlist(struct watch *watch, int descriptor, uint32_t manner) {
    struct epoll_event event = {.events = EPOLLIN | manner, .data.ptr = watch};
    return epoll_ctl(watch->loop->watches, EPOLL_CTL_ADD, descriptor, &event);
}

/* Where the loop's list leads to a watch, or with NULL where it ends. */
static struct watch **link_to(struct loop *loop, const struct watch *watch) {
    struct watch **link = &loop->oldest;
    while (*link != watch)
        link = &(*link)->newer;
    return link;
}

struct watch *watch_new(struct loop *loop, void (*wake)(void *), void *data) {
    struct watch *watch = NEW(struct watch);
    pthread_mutex_lock(&loop->wake_lock);
    *watch = (struct watch){loop, wake, data, .descriptor = -1, .due = NEVER};
    *link_to(loop, NULL) = watch;
    pthread_mutex_unlock(&loop->wake_lock);
    watch->timer = granted(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK));
    granted(enlist(watch, watch->timer, EPOLLET));
    return watch;
}

void watch_free(struct watch *watch) {
    if (!watch)
        return;
    pthread_mutex_lock(&watch->loop->wake_lock);
    watch_readable(watch, -1);
    epoll_ctl(watch->loop->watches, EPOLL_CTL_DEL, watch->timer, NULL);
    *link_to(watch->loop, watch) = watch->newer;
    pthread_mutex_unlock(&watch->loop->wake_lock);
    close(watch->timer);
    free(watch);
}

void watch_after(struct watch *watch, int64_t delay) {
    if (clock_is_driven()) {
        watch->due = time_plus(clock_steady(), delay);
        return;
    }
    struct itimerspec when = {0};
    if (delay != NEVER) {
        delay = GREATER(delay, 0);
        when.it_value.tv_sec = (time_t)LESSER(delay / 1000, INT32_MAX);
        when.it_value.tv_nsec = (long)(delay % 1000 * 1000000 + 1); /* 0 would disarm it */
    }
    timerfd_settime(watch->timer, 0, &when, NULL);
}

void watch_readable(struct watch *watch, int descriptor) {
    if (watch->descriptor >= 0)
        epoll_ctl(watch->loop->watches, EPOLL_CTL_DEL, watch->descriptor, NULL);
    watch->descriptor = descriptor;
    if (descriptor >= 0 && enlist(watch, descriptor, EPOLLONESHOT) != 0) {
        watch->descriptor = -1; /* a regular file, which is always readable */
        watch_after(watch, 0);
    }
}

bool loop_drive(struct loop *loop, int64_t until) {
    pthread_mutex_lock(&loop->wake_lock);
    struct watch *first = NULL;
    for (struct watch *watch = loop->oldest; watch; watch = watch->newer)
        if (watch->due <= until && watch->due < (first ? first->due : NEVER))
            first = watch;
    if (first) {
        int64_t due = atomic_exchange(&first->due, NEVER);
        clock_drive(GREATER(due, clock_steady()));
        first->wake(first->data);
    }
    pthread_mutex_unlock(&loop->wake_lock);
    return first;
}
