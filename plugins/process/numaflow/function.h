/* A function: a gRPC server that is started or attached to, and found by its server-info file. */
#ifndef NUMAFLOW_FUNCTION_H
#define NUMAFLOW_FUNCTION_H

#include "grpc.h"
#include "shared/process/pool.h"
#include "side_inputs.h"
#include "view.h"

enum role {
    MAPPER,
    REDUCER,
    SOURCER,
    SINKER,
};

enum map_mode {
    UNARY_MAP,
    BATCH_MAP,
    STREAM_MAP,
};

/* Where a stage's function is. */
struct site {
    /* Options; see SITE_OPTIONS. */
    const char *socket, *server_info, *side_inputs;
    weir_list tables;

    /* Set by site_configure(). */
    enum role role;
    table_list chosen;
};

#define SITE_OPTION(at, member, kind, ...)                                                         \
    {                                                                                              \
        .name = #member, .type = WEIR_OPTION_##kind,                                               \
        .offset = (at) + offsetof(struct site, member), __VA_ARGS__                                \
    }

#define SITE_OPTIONS(at)                                                                           \
    SITE_OPTION(at, socket, PATH,                                                                  \
                .help = "Where the function listens; with it, a command gets no private /var"),    \
        SITE_OPTION(at, tables, TEXT, .flags = WEIR_LIST,                                          \
                    .help = "The tables that it gets as side inputs (default: all)"),              \
        SITE_OPTION(at, side_inputs, PATH, .help = "With `socket`: the folder for those files")

/* In configure(). `replicas` is the most that the stage may have. */
weir_status site_configure(struct site *site, weir_host *host, const struct program *program,
                           enum role role, int64_t replicas);
/* For messages. */
const char *site_name(const struct site *site, const struct program *program);

/* Zero is stopped. */
struct function {
    struct grpc grpc;
    enum map_mode mode;
    struct view view;
    struct side_inputs side_inputs;
};

/* Starts the child, if there is a command, and connects. False once the child has been blamed, the
 * run has failed or is being given up, or `interrupt`, a descriptor or -1, is readable. */
bool function_start(struct function *function, const struct site *site, struct program *program,
                    struct child *child, size_t replica, int interrupt);
/* Makes a call, and waits for the answer to its handshake, which is of the given type. */
bool function_greet(struct function *function, struct call *call, const char *method,
                    const ProtobufCMessage *handshake, const ProtobufCMessageDescriptor *answer);
/* A protocol's hang_up(), for replicas whose data begins with a function. The SDKs would otherwise
 * wait for open calls before they heed SIGTERM. */
void function_hang_up(void *self, struct replica *replica);
/* After child_stop(), however far function_start() came. */
void function_stop(struct function *function);
/* Without a pool: stops the child, gently unless it has failed, and then does that. */
void function_end(struct function *function, struct child *child, bool has_failed);

#endif
