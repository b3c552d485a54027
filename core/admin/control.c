#include "admin/control.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "admin/api.h"
#include "record/json_write.h"

enum {
    LONGEST_QUESTION = 64 * 1024,
    READ_SIZE = 64 * 1024,
    BACKLOG = 16,
    /* Seconds that each end waits for the other. */
    SERVER_PATIENCE = 2,
    CLIENT_PATIENCE = 20,
};

struct control {
    struct tenant *tenant;
    int folder, listener;
    pthread_t thread;
};

/* By way of the folder's descriptor, since a socket's path may have only 107 bytes. */
static struct sockaddr_un address_in(int folder) {
    struct sockaddr_un address = {AF_UNIX};
    (void)snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/" CONTROL_FILE,
                   folder);
    return address;
}

static void set_patience(int connection, int seconds) {
    setsockopt(connection, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){seconds},
               sizeof(struct timeval));
    setsockopt(connection, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){seconds},
               sizeof(struct timeval));
}

/* Frees the line. */
static void send_line(int connection, weir_buffer line) {
    ssize_t size = 0;
    for (size_t done = 0; done < line.size && size >= 0; done += (size_t)size)
        size = send(connection, line.data + done, line.size - done, MSG_NOSIGNAL);
    free(line.data);
}

/* WEIR_ABSENT if no line of JSON comes. */
static weir_value receive(int connection, struct arena *arena, size_t longest) {
    weir_buffer line = {0};
    ssize_t size;
    do {
        size = recv(connection, buffer_room(&line, READ_SIZE), READ_SIZE, 0);
        line.size += (size_t)GREATER(size, 0);
    } while (size > 0 && line.data[line.size - 1] != '\n' && line.size < longest);
    weir_value value = json_value(arena, buffer_text(&line));
    free(line.data);
    return value;
}

struct asked {
    struct arena arena;
    weir_value members;
};

static const char *parameter(const struct question *question, const char *name) {
    struct asked *asked = question->data;
    weir_value value = value_member(asked->members, name);
    return weir_is_null(value) ? NULL
                               : arena_string(&asked->arena, value_text(&asked->arena, value));
}

static void converse(struct tenant *tenant, int connection) {
    struct asked asked = {0};
    set_patience(connection, SERVER_PATIENCE);
    asked.members = receive(connection, &asked.arena, LONGEST_QUESTION);
    struct question question = {NULL, parameter, &asked};
    if ((question.path = parameter(&question, "path")))
        send_line(connection, api_answer_for(&tenant, 1, &question).body);
    arena_free(&asked.arena);
}

static void *serve(void *data) {
    const struct control *control = data;
    for (;;) {
        int connection = accept4(control->listener, NULL, NULL, SOCK_CLOEXEC);
        if (connection >= 0) {
            converse(control->tenant, connection);
            close(connection);
        } else if (errno == EINVAL) { /* it has been shut down */
            return NULL;
        } else if (errno != EINTR && errno != ECONNABORTED) {
            sleep(1);
        }
    }
}

static void close_control(struct control *control) {
    if (control->listener >= 0)
        close(control->listener);
    if (control->folder >= 0) {
        unlinkat(control->folder, CONTROL_FILE, 0);
        close(control->folder);
    }
    free(control);
}

struct control *control_start(struct tenant *tenant, const char *folder) {
    struct control *control = NEW(struct control);
    *control = (struct control){tenant, open(folder, O_PATH | O_CLOEXEC),
                                socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)};
    struct sockaddr_un address = address_in(control->folder);
    unlinkat(control->folder, CONTROL_FILE, 0);
    if (fchmod(control->listener, S_IRUSR | S_IWUSR) == 0 &&
        bind(control->listener, (struct sockaddr *)&address, sizeof address) == 0 &&
        listen(control->listener, BACKLOG) == 0) {
        control->thread = thread_start(serve, control);
        return control;
    }
    log_in(&tenant->monitor.book, LOG_WARNING, NULL,
           "weir top and weir tap will not reach this run: cannot make a socket in %s: %s", folder,
           strerror(errno));
    close_control(control);
    return NULL;
}

void control_stop(struct control *control) {
    if (!control)
        return;
    shutdown(control->listener, SHUT_RDWR);
    pthread_join(control->thread, NULL);
    close_control(control);
}

weir_value control_ask(struct arena *arena, const char *folder, weir_value question) {
    struct control control = {NULL, open(folder, O_PATH | O_CLOEXEC),
                              socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)};
    struct sockaddr_un address = address_in(control.folder);
    weir_value answer = weir_absent();
    set_patience(control.listener, CLIENT_PATIENCE);
    if (connect(control.listener, (struct sockaddr *)&address, sizeof address) == 0) {
        weir_buffer line = {0};
        json_write(&line, question);
        buffer_add_byte(&line, '\n');
        send_line(control.listener, line);
        answer = receive(control.listener, arena, SIZE_MAX);
    }
    if (control.listener >= 0)
        close(control.listener);
    if (control.folder >= 0)
        close(control.folder);
    return answer;
}
