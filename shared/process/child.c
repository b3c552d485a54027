#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "keeping.h"
#include "shared/bytes.h"
#include "shared/disk.h"
#include "shared/steady_time.h"

enum {
    MOST_WATCHED = 4,
    GLANCE_INTERVAL = 100, /* at whether the run has been abandoned */
    LONGEST_GLANCE = 50,   /* at whether a pipe is empty */
    /* A child that drops its connection is often dying, and about to say why. */
    TIME_FOR_LAST_WORDS = 200,
    READ_SIZE = 65536,
};

bool child_start(struct child *child, struct program *program, const struct launch *launch) {
    *child = (struct child){program, .running = true, .input = -1, .output = -1,
                            .keeping = reallocate(NULL, sizeof(struct keeping))};
    int error = keeping_start(child->keeping, child, launch);
    if (error) {
        child_blame(child, "could not be started: %s", strerror(error));
        child_stop(child, 0);
    }
    return !error;
}

enum child_event child_wait(struct child *child, struct pollfd *watched, size_t count,
                            int64_t timeout) {
    struct pollfd all[1 + MOST_WATCHED] = {{child->ended, POLLIN}};
    for (size_t i = 0; i < count; i++)
        all[1 + i] = (struct pollfd){watched[i].fd, watched[i].events};
    for (int64_t start = steady_time(), left = timeout;;) {
        int ready = poll(all, 1 + count,
                         timeout < 0 || left > GLANCE_INTERVAL ? GLANCE_INTERVAL : (int)left);
        for (size_t i = 0; i < count; i++)
            watched[i].revents = all[1 + i].revents;
        if (weir_abandoned(child->program->host))
            return CHILD_ABANDONED;
        if (ready > 0)
            return ready > !!all->revents ? CHILD_READY : CHILD_ENDED;
        left = timeout - (steady_time() - start);
        if (timeout >= 0 && left <= 0)
            return CHILD_LATE;
    }
}

enum child_event child_await(struct child *child, struct pollfd *watched, size_t count) {
    int64_t timeout = child->program->timeout;
    enum child_event event;
    size_t unread;
    do {
        unread = child_unread(child);
        event = child_wait(child, watched, count, timeout);
    } while (event == CHILD_LATE && child_unread(child) != unread);
    if (event == CHILD_LATE)
        child_blame_hang(child);
    return event;
}

/* Nothing tells a writer that its pipe has been emptied, so it looks. */
enum child_event child_await_reading(struct child *child, struct pollfd *watched, size_t count) {
    int64_t glance = 1, since = steady_time();
    for (size_t unread = child_unread(child), before; unread; glance += glance < LONGEST_GLANCE) {
        enum child_event event = child_wait(child, watched, count, glance);
        if (event != CHILD_LATE)
            return event;
        before = unread;
        unread = child_unread(child);
        if (unread != before) {
            since = steady_time();
        } else if (steady_time() - since >= child->program->timeout) {
            child_blame_hang(child);
            return CHILD_LATE;
        }
    }
    return CHILD_READY;
}

bool child_blame(struct child *child, const char *format, ...) {
    if (!child->running || *child->keeping->fault)
        return false;
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(child->keeping->fault, sizeof child->keeping->fault, format, arguments);
    va_end(arguments);
    return false;
}

bool child_blame_hang(struct child *child) {
    int64_t timeout = child->program->timeout;
    return child_blame(child, "hung for %" PRId64 "%s, its timeout",
                       timeout % 1000 ? timeout : timeout / 1000, timeout % 1000 ? "ms" : "s");
}

size_t child_write(struct child *child, weir_text bytes) {
    ssize_t size = write(child->input, bytes.data, bytes.size);
    if (size < 0)
        return 0;
    child->written += (size_t)size;
    return (size_t)size;
}

bool child_send(struct child *child, weir_text bytes) {
    for (;;) {
        size_t size = child_write(child, bytes);
        bytes = (weir_text){bytes.data + size, bytes.size - size};
        if (!bytes.size)
            return true;
        if (child_await(child, &(struct pollfd){child->input, POLLOUT}, 1) != CHILD_READY)
            return false;
    }
}

bool child_read(struct child *child, weir_buffer *buffer) {
    ssize_t size = read(child->output, bytes_room(buffer, READ_SIZE), READ_SIZE);
    if (size > 0)
        buffer->size += (size_t)size;
    return size > 0 || (size < 0 && errno == EAGAIN);
}

size_t child_unread(const struct child *child) {
    int size = 0;
    if (!child->running)
        return child->unread;
    if (child->written)
        ioctl(child->keeping->input_reader, FIONREAD, &size);
    return (size_t)size;
}

void child_close_input(struct child *child) {
    close_descriptor(&child->input);
}

static bool ends_within(const struct child *child, int64_t milliseconds) {
    return poll(&(struct pollfd){child->ended, POLLIN}, 1, (int)milliseconds) > 0;
}

bool child_has_ended(const struct child *child) {
    return !child->running || ends_within(child, 0);
}

/* True if it ended before it was sent any signal. */
static bool ask_to_end(struct child *child, int64_t grace) {
    const struct keeping *keeping = child->keeping;
    if (!keeping->keeper)
        return false;
    if (ends_within(child, *keeping->fault ? TIME_FOR_LAST_WORDS : 0))
        return true;
    if (grace && child->input >= 0) {
        child_close_input(child);
        grace /= 2;
        if (ends_within(child, grace))
            return true;
    }
    if (grace) {
        kill(-keeping->keeper, SIGTERM);
        ends_within(child, grace);
    }
    return false;
}

static void tell_fate(struct child *child) {
    const struct keeping *keeping = child->keeping;
    int status = child->status;
    char what[LONGEST_FAULT];
    if (status <= 0 && *keeping->fault)
        (void)snprintf(what, sizeof what, "%s", keeping->fault);
    else if (status < 0)
        (void)snprintf(what, sizeof what, "stopped answering");
    else if (WIFSIGNALED(status))
        (void)snprintf(what, sizeof what, "died of signal %d (%s)", WTERMSIG(status),
                       sigdescr_np(WTERMSIG(status)) ? sigdescr_np(WTERMSIG(status)) : "unknown");
    else
        (void)snprintf(what, sizeof what, "exited with status %d", WEXITSTATUS(status));
    (void)snprintf(child->fate, sizeof child->fate, "%.100s %s%s%s", program_name(child->program),
                   what, *keeping->last_words ? ": " : "", keeping->last_words);
}

void child_stop(struct child *child, int64_t grace) {
    if (!child->running)
        return;
    struct keeping *keeping = child->keeping;
    bool by_itself = ask_to_end(child, grace);
    keeping_end(keeping);
    child->status = by_itself ? keeping->status : -1;
    child->unread = child_unread(child);
    tell_fate(child);
    close_descriptor(&keeping->input_reader);
    close_descriptor(&child->input);
    close_descriptor(&child->output);
    free(keeping);
    child->keeping = NULL;
    child->ended = -1;
    child->running = false;
}
