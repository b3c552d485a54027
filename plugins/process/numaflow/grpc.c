#include "grpc.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <nghttp2/nghttp2.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "shared/bytes.h"

enum {
    /* For one system call, and so for one HTTP/2 frame. */
    PIECE = 64 * 1024,
    /* A message that is being read never comes near this. */
    MOST_UNREAD = 2 * LONGEST_FRAME,
    /* Python writes each message by itself, and waking for each would cost more than all else. So
     * after this many short reads, ever more milliseconds' worth are left to gather. */
    TRICKLE = 4,
    SHORT_READ = 16 * 1024,
    LONGEST_GATHERING = 10,
    /* Answers are kept until they are complete, so a function that never ends one must be cut off.
     * Each message counts with what it costs to keep. */
    MOST_HEARD = 1024 * 1024 * 1024,
    MESSAGE_COST = 256,
};

static struct call *call_of(nghttp2_session *session, int32_t stream) {
    return nghttp2_session_get_stream_user_data(session, stream);
}

static ssize_t give_data(nghttp2_session *session, int32_t stream, uint8_t *room, size_t capacity,
                         uint32_t *flags, nghttp2_data_source *source, void *data) {
    struct call *call = source->ptr;
    weir_text bytes = frames_take(&call->out, capacity);
    memcpy(room, bytes.data, bytes.size);
    if (call->finished && !frames_left(&call->out))
        *flags |= NGHTTP2_DATA_FLAG_EOF;
    else if (!bytes.size)
        return NGHTTP2_ERR_DEFERRED;
    return (ssize_t)bytes.size;
}

static int on_data(nghttp2_session *session, uint8_t flags, int32_t stream, const uint8_t *bytes,
                   size_t size, void *data) {
    struct call *call = call_of(session, stream);
    if (!call)
        return 0;
    frames_feed(&call->in, (weir_text){(const char *)bytes, size});
    if (frames_left(&call->in) <= MOST_UNREAD)
        return 0;
    child_blame(call->grpc->child, "keeps sending what was not asked for");
    return NGHTTP2_ERR_CALLBACK_FAILURE;
}

/* The reason is percent-encoded, and must come out as one line. */
static void note_reason(struct call *call, const char *at) {
    size_t size = 0;
    while (*at && size < sizeof call->reason - 1) {
        unsigned char byte = (unsigned char)*at++;
        if (byte == '%' && isxdigit((unsigned char)at[0]) && isxdigit((unsigned char)at[1])) {
            byte = (unsigned char)strtoul((char[]){at[0], at[1], '\0'}, NULL, 16);
            at += 2;
        }
        call->reason[size++] = (char)(byte < ' ' ? ' ' : byte);
    }
    call->reason[size] = '\0';
}

static int on_header(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name,
                     size_t name_size, const uint8_t *value, size_t value_size, uint8_t flags,
                     void *data) {
    struct call *call = call_of(session, frame->hd.stream_id);
    if (call && strcmp((const char *)name, "grpc-status") == 0)
        call->succeeded = strcmp((const char *)value, "0") == 0;
    else if (call && strcmp((const char *)name, "grpc-message") == 0)
        note_reason(call, (const char *)value);
    return 0;
}

static int on_close(nghttp2_session *session, int32_t stream, uint32_t error, void *data) {
    struct call *call = call_of(session, stream);
    if (call)
        call->ended = true;
    return 0;
}

/* The server may end its side of a stream while this side stays open. */
static int on_frame(nghttp2_session *session, const nghttp2_frame *frame, void *data) {
    bool ends = frame->hd.flags & NGHTTP2_FLAG_END_STREAM &&
                (frame->hd.type == NGHTTP2_HEADERS || frame->hd.type == NGHTTP2_DATA);
    return ends ? on_close(session, frame->hd.stream_id, 0, data) : 0;
}

/* The socket holds the server back well enough, so HTTP/2's own flow control is opened wide. */
static nghttp2_session *new_session(void) {
    const nghttp2_settings_entry settings[] = {
        {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, NGHTTP2_MAX_WINDOW_SIZE / 2},
        {NGHTTP2_SETTINGS_MAX_FRAME_SIZE, PIECE},
        {NGHTTP2_SETTINGS_ENABLE_PUSH, 0},
    };
    nghttp2_session *session = NULL;
    nghttp2_session_callbacks *callbacks;
    if (nghttp2_session_callbacks_new(&callbacks) != 0)
        return NULL;
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
    nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_close);
    int error = nghttp2_session_client_new(&session, callbacks, NULL);
    nghttp2_session_callbacks_del(callbacks);
    if (error)
        return NULL;
    if (nghttp2_submit_settings(session, 0, settings, sizeof settings / sizeof *settings) == 0 &&
        nghttp2_session_set_local_window_size(session, 0, 0, NGHTTP2_MAX_WINDOW_SIZE / 2) == 0)
        return session;
    nghttp2_session_del(session);
    return NULL;
}

/* An address has room for only 107 bytes, so the socket is named by a descriptor. */
static int connect_to(int connection, const char *path) {
    struct sockaddr_un address = {AF_UNIX};
    int place = open(path, O_PATH | O_CLOEXEC);
    if (place < 0)
        return errno;
    (void)snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d", place);
    int error = connect(connection, (struct sockaddr *)&address, sizeof address) == 0 ? 0 : errno;
    close(place);
    return error;
}

int grpc_connect(struct grpc *grpc, struct child *child, const char *path, int interrupt) {
    int connection = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (connection < 0)
        return errno;
    int error = connect_to(connection, path);
    *grpc = (struct grpc){child, error ? NULL : new_session(), connection, interrupt};
    if (grpc->session)
        return 0;
    close(connection);
    return error ? error : ENOMEM;
}

void grpc_close(struct grpc *grpc) {
    if (grpc->session) {
        nghttp2_session_del(grpc->session);
        close(grpc->socket);
    }
    bytes_free(&grpc->unsent.bytes);
    *grpc = (struct grpc){0};
}

bool grpc_is_alive(struct grpc *grpc) {
    return poll(&(struct pollfd){grpc->socket, POLLRDHUP}, 1, 0) <= 0 ||
           child_blame(grpc->child, "closed the connection");
}

static nghttp2_nv header(const char *name, const char *value) {
    return (nghttp2_nv){(uint8_t *)name, (uint8_t *)value, strlen(name), strlen(value)};
}

static bool refuse(struct grpc *grpc, ssize_t error) {
    return child_blame(grpc->child, "broke the rules of HTTP/2: %s", nghttp2_strerror((int)error));
}

bool grpc_call(struct grpc *grpc, struct call *call, const char *method) {
    const nghttp2_nv headers[] = {
        header(":method", "POST"), header(":scheme", "http"),
        header(":path", method),   header(":authority", "localhost"),
        header("te", "trailers"),  header("content-type", "application/grpc"),
    };
    call->grpc = grpc;
    call->stream =
        nghttp2_submit_request(grpc->session, NULL, headers, sizeof headers / sizeof *headers,
                               &(nghttp2_data_provider){{.ptr = call}, give_data}, call);
    return call->stream > 0 || refuse(grpc, call->stream);
}

void call_free(struct call *call) {
    bytes_free(&call->out.bytes);
    bytes_free(&call->in.bytes);
    *call = (struct call){0};
}

/* nghttp2 stops asking a stream for bytes once it has had none. */
static void resume(struct call *call) {
    if (!frames_left(&call->out))
        nghttp2_session_resume_data(call->grpc->session, call->stream);
}

bool grpc_send(struct call *call, const ProtobufCMessage *message) {
    size_t size = protobuf_c_message_get_packed_size(message);
    if (size > LONGEST_FRAME)
        return false;
    resume(call);
    call->grpc->trickle = 0;
    call->heard = 0;
    protobuf_c_message_pack(message, frames_add(&call->out, (uint32_t)size));
    return true;
}

void grpc_finish(struct call *call) {
    resume(call);
    call->finished = true;
}

/* Writes what the socket takes. If it is broken, reading will tell, after any last words. */
static bool write_out(struct grpc *grpc) {
    struct frames *unsent = &grpc->unsent;
    for (;;) {
        const uint8_t *bytes;
        ssize_t size = 0;
        while (frames_left(unsent) < PIECE &&
               (size = nghttp2_session_mem_send(grpc->session, &bytes)) > 0)
            frames_feed(unsent, (weir_text){(const char *)bytes, (size_t)size});
        if (size < 0)
            return refuse(grpc, size);
        if (!frames_left(unsent))
            return true;
        size = send(grpc->socket, unsent->bytes.data + unsent->taken, frames_left(unsent),
                    MSG_NOSIGNAL);
        if (size < 0)
            return true;
        frames_take(unsent, (size_t)size);
    }
}

static void note_read(struct grpc *grpc, size_t size) {
    if (size == PIECE)
        grpc->trickle = 0;
    else if (size >= SHORT_READ)
        grpc->trickle -= grpc->trickle > 0;
    else
        grpc->trickle += grpc->trickle < TRICKLE + LONGEST_GATHERING;
}

static bool read_in(struct grpc *grpc) {
    uint8_t bytes[PIECE];
    ssize_t size = recv(grpc->socket, bytes, sizeof bytes, 0);
    if (size < 0 && (errno == EAGAIN || errno == EINTR))
        return true;
    if (size <= 0)
        return child_blame(grpc->child, "closed the connection");
    note_read(grpc, (size_t)size);
    size = nghttp2_session_mem_recv(grpc->session, bytes, (size_t)size);
    return size >= 0 || refuse(grpc, size);
}

/* Waits for the socket once, and moves bytes both ways. */
static bool pump(struct grpc *grpc) {
    if (!write_out(grpc))
        return false;
    if (!nghttp2_session_want_read(grpc->session))
        return child_blame(grpc->child, "does not speak gRPC, or has stopped");
    if (grpc->trickle > TRICKLE)
        poll(NULL, 0, grpc->trickle - TRICKLE);
    struct pollfd watched[] = {
        {grpc->socket, frames_left(&grpc->unsent) ? POLLIN | POLLOUT : POLLIN},
        {grpc->interrupt, POLLIN},
    };
    return child_await(grpc->child, watched, 2) == CHILD_READY && !watched[1].revents &&
           read_in(grpc);
}

static bool blame_for_ending(const struct call *call) {
    return *call->reason ? child_blame(call->grpc->child, "failed: %s", call->reason)
                         : child_blame(call->grpc->child, "ended the call with no answer");
}

static bool await_frame(struct call *call, weir_text *frame) {
    for (;;) {
        switch (frames_next(&call->in, frame)) {
        case FRAME_WHOLE:
            call->heard += frame->size + MESSAGE_COST;
            return call->heard <= MOST_HEARD ||
                   child_blame(call->grpc->child, "sent an answer of over 1 GB");
        case FRAME_TOO_LONG:
            return child_blame(call->grpc->child, "sent a message of over " LONGEST_FRAME_TEXT);
        case FRAME_COMPRESSED:
            return child_blame(call->grpc->child, "sent a compressed message");
        case FRAME_INCOMPLETE:
            if (!(call->ended ? blame_for_ending(call) : pump(call->grpc)))
                return false;
        }
    }
}

static void *take_scratch(void *host, size_t size) {
    return weir_scratch(host, size);
}

static void leave_scratch(void *host, void *memory) {
}

void *grpc_receive(struct call *call, const ProtobufCMessageDescriptor *type, weir_host *host) {
    ProtobufCAllocator scratch = {take_scratch, leave_scratch, host};
    weir_text frame = {0};
    if (!await_frame(call, &frame))
        return NULL;
    void *message = protobuf_c_message_unpack(type, host ? &scratch : NULL, frame.size,
                                              (const uint8_t *)frame.data);
    if (!message)
        child_blame(call->grpc->child, "sent a message that is no %s", type->short_name);
    return message;
}

void grpc_free(void *message) {
    protobuf_c_message_free_unpacked(message, NULL);
}

bool grpc_await_end(struct call *call) {
    while (!call->ended) {
        frames_take(&call->in, SIZE_MAX);
        if (!pump(call->grpc))
            return false;
    }
    return call->succeeded || blame_for_ending(call);
}
