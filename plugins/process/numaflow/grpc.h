/* A gRPC client on a Unix socket, for one thread at a time. Every call is a stream both ways.
 *
 * Bytes move only while the thread waits in grpc_receive(). A function that gives false or NULL has
 * blamed the child, unless the run is being given up, and the connection is then of no more use.
 */
#ifndef NUMAFLOW_GRPC_H
#define NUMAFLOW_GRPC_H

#include <protobuf-c/protobuf-c.h>

#include "frames.h"
#include "shared/process/child.h"

#define TOO_LONG "the record is over " LONGEST_FRAME_TEXT ", the most that a function takes"

/* Zero is closed. */
struct grpc {
    struct child *child; /* the server */
    struct nghttp2_session *session;
    int socket;
    int interrupt; /* a descriptor that ends every wait once it is readable, or -1 */
    struct frames unsent;
    int trickle; /* short reads less long ones, since a message was queued */
};

/* Zero it at first. It must not move, and must outlast its connection or end before it does. */
struct call {
    struct grpc *grpc;
    int32_t stream;
    struct frames out, in;
    size_t heard;  /* since the last message was queued */
    bool finished; /* by this side */
    bool ended;    /* by the server */
    bool succeeded;
    char reason[512]; /* the server's, for ending it */
};

/* Gives 0, or an errno and blames nobody. `path` may be of any length. */
int grpc_connect(struct grpc *grpc, struct child *child, const char *path, int interrupt);
void grpc_close(struct grpc *grpc);
/* Whether the server is still there. Does not wait. */
bool grpc_is_alive(struct grpc *grpc);

bool grpc_call(struct grpc *grpc, struct call *call, const char *method);
void call_free(struct call *call);

/* Queues a message. False, with nothing done and nobody blamed, if it is over LONGEST_FRAME. */
bool grpc_send(struct call *call, const ProtobufCMessage *message);
/* No more will be sent. */
void grpc_finish(struct call *call);

/* Waits for a message. It is in the host's scratch memory, or with no host it is for grpc_free().
 */
void *grpc_receive(struct call *call, const ProtobufCMessageDescriptor *type, weir_host *host);
void grpc_free(void *message);
/* Waits until the server ends the call, and drops what it sends meanwhile. */
bool grpc_await_end(struct call *call);

#endif
