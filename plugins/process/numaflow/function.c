#include "function.h"

#include <errno.h>
#include <stdio.h>

/* The SDKs end a server-info file with this. */
#define INFO_END "U+005C__END__"

enum {
    LOOK_INTERVAL = 10,
    TIME_TO_START = 30000, /* however short `timeout` is */
    STOP_GRACE = 2000,
    LONGEST_INFO = 4096,
};

static const struct {
    const char *name, *container;
} roles[] = {
    [MAPPER] = {"map", "udf"},
    [REDUCER] = {"reduce", "udf"},
    [SOURCER] = {"source", "udsource"},
    [SINKER] = {"sink", "udsink"},
};

/* The first row whose file is there, and has the clue in it, says how a function is reached. */
static const struct endpoint {
    enum role role;
    const char *info, *clue, *socket;
    enum map_mode mode;
} endpoints[] = {
    {MAPPER, "mapper-server-info", "\"batch-map\"", "batchmap.sock", BATCH_MAP},
    {MAPPER, "mapper-server-info", "\"stream-map\"", "mapstream.sock", STREAM_MAP},
    {MAPPER, "mapper-server-info", "\"MULTIPROC\"", "multiproc0.sock"},
    {MAPPER, "mapper-server-info", "", "map.sock"},
    {REDUCER, "reducer-server-info", "", "reduce.sock"},
    {REDUCER, "reducestreamer-server-info", "", "reducestream.sock"},
    {SOURCER, "sourcer-server-info", "", "source.sock"},
    {SINKER, "sinker-server-info", "", "sink.sock"},
};

weir_status site_configure(struct site *site, weir_host *host, const struct program *program,
                           enum role role, int64_t replicas) {
    site->role = role;
    if (!program->command.count && !site->socket)
        return weir_fail(host, "numaflow needs `command`, to start a function, or `socket`, to "
                               "attach to one");
    if (site->socket && replicas > 1)
        return weir_mistake(host, "replicas", "replicas cannot share one `socket`");
    if (site->side_inputs && !site->socket)
        return weir_mistake(host, "side_inputs",
                            "`side_inputs` needs `socket`; without it they are in "
                            "/var/" VIEW_SIDE_INPUTS);
    if (site->socket && site->tables.count && !site->side_inputs)
        return weir_mistake(host, "tables",
                            "with `socket`, `tables` needs `side_inputs`, the folder from which "
                            "the function reads them");
    site->chosen = side_inputs_choose(host, site->tables);
    return site->chosen ? WEIR_OK : WEIR_FATAL;
}

const char *site_name(const struct site *site, const struct program *program) {
    return site->socket ? site->socket : program_name(program);
}

static bool path_in(char path[PATH_MAX], weir_text folder, const char *name) {
    return snprintf(path, PATH_MAX, "%.*s%s", (int)folder.size, folder.data, name) < PATH_MAX;
}

static bool is_announced(const char *path, const char *clue) {
    char info[LONGEST_INFO];
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    info[fread(info, 1, sizeof info - 1, file)] = '\0';
    (void)fclose(file);
    return strstr(info, INFO_END) && strstr(info, clue);
}

/* Only a map has modes, so only then does `socket` need the file. */
static const struct endpoint *find_endpoint(const struct site *site, weir_text folder) {
    for (size_t i = 0; i < sizeof endpoints / sizeof *endpoints; i++) {
        const struct endpoint *endpoint = &endpoints[i];
        char path[PATH_MAX];
        if (site->socket && endpoint->role != site->role)
            continue;
        if ((site->socket && site->role != MAPPER) ||
            (path_in(path, folder, endpoint->info) &&
             is_announced(site->server_info ? site->server_info : path, endpoint->clue)))
            return endpoint;
    }
    return NULL;
}

/* One start of a function. */
struct search {
    const struct site *site;
    struct child *child;
    int interrupt;
    char sockets[PATH_MAX];
    weir_text folder; /* of the server-info file, with its slash */
};

/* Gives 0 once it is connected, and otherwise an errno, or -1 if it has not announced itself. */
static int try_to_connect(struct function *function, const struct search *search) {
    const struct site *site = search->site;
    const struct endpoint *endpoint = find_endpoint(site, search->folder);
    char path[PATH_MAX];
    if (!endpoint)
        return -1;
    if (endpoint->role != site->role) {
        weir_halt(search->child->program->host,
                  "the command is a %s function, and this stage needs a %s function",
                  roles[endpoint->role].name, roles[site->role].name);
        return ECANCELED;
    }
    function->mode = endpoint->mode;
    if (!path_in(path, search->folder, endpoint->socket))
        return ENAMETOOLONG;
    return grpc_connect(&function->grpc, search->child, site->socket ? site->socket : path,
                        search->interrupt);
}

struct explanation {
    char text[512];
};

static struct explanation explain_absence(const struct search *search, int error) {
    const struct site *site = search->site;
    struct explanation why = {"wrote no server-info file in /var/" VIEW_SOCKETS};
    if (error > 0)
        (void)snprintf(why.text, sizeof why.text, "does not listen on %s: %s",
                       site->socket ? site->socket : "its socket", strerror(error));
    else if (site->server_info)
        (void)snprintf(why.text, sizeof why.text, "has not written %s", site->server_info);
    else if (site->socket)
        (void)snprintf(why.text, sizeof why.text, "has not written %.*s%s (see `server_info`)",
                       (int)search->folder.size, search->folder.data, endpoints->info);
    return why;
}

static bool await_server(struct function *function, const struct search *search) {
    const struct program *program = search->child->program;
    int64_t deadline =
        steady_time() + (program->timeout > TIME_TO_START ? program->timeout : TIME_TO_START);
    bool is_expected = program->command.count;
    for (int error; (error = try_to_connect(function, search)); is_expected = true) {
        if (error == ECANCELED)
            return false;
        if (!is_expected)
            weir_log(program->host, WEIR_WARNING, "waiting for the function, which %s",
                     explain_absence(search, error).text);
        if (steady_time() >= deadline)
            return child_blame(search->child, "%s", explain_absence(search, error).text);
        struct pollfd interrupt = {search->interrupt, POLLIN};
        if (child_wait(search->child, &interrupt, 1, LOOK_INTERVAL) != CHILD_LATE)
            return false;
    }
    return true;
}

static bool make_view(struct function *function, struct search *search, weir_host *host,
                      size_t replica) {
    const char *parent = weir_about(host)->folder;
    char name[32], tables[PATH_MAX];
    (void)snprintf(name, sizeof name, "var-%zu", replica);
    if (!view_make(&function->view, parent, name) ||
        !path_in(search->sockets, weir_str(function->view.folder), "/" VIEW_SOCKETS "/") ||
        !path_in(tables, weir_str(function->view.folder), "/" VIEW_SIDE_INPUTS)) {
        weir_halt(host, "cannot make %s/%s: %s", parent, name, strerror(errno));
        return false;
    }
    search->folder = weir_str(search->sockets);
    return side_inputs_start(&function->side_inputs, host, search->site->chosen, tables);
}

static bool use_socket(struct function *function, struct search *search, weir_host *host) {
    const struct site *site = search->site;
    const char *slash = strrchr(site->socket, '/');
    search->folder = (weir_text){site->socket, slash ? (size_t)(slash - site->socket) + 1 : 0};
    return !site->side_inputs ||
           side_inputs_start(&function->side_inputs, host, site->chosen, site->side_inputs);
}

static bool launch(struct function *function, const struct site *site, struct program *program,
                   struct child *child, size_t replica) {
    char container[64], number[64];
    (void)snprintf(container, sizeof container, "NUMAFLOW_UD_CONTAINER_TYPE=%s",
                   roles[site->role].container);
    (void)snprintf(number, sizeof number, "NUMAFLOW_REPLICA=%zu", replica);
    if (child_start(child, program,
                    &(struct launch){.env = (const char *[]){container, number, NULL},
                                     .before_exec = site->socket ? NULL : view_enter,
                                     .data = &function->view}))
        return true;
    if (!site->socket && *function->view.refusal)
        weir_halt(program->host,
                  "this system gives the function no private view of /var (%s). Allow user and "
                  "mount namespaces, or add `socket = \"FOLDER/NAME.sock\"` and have the function "
                  "listen there and write its server-info file in FOLDER (pynumaflow: sock_path "
                  "and server_info_file; Go: WithSockAddr and WithServerInfoFilePath)",
                  strerror(*function->view.refusal));
    return false;
}

bool function_start(struct function *function, const struct site *site, struct program *program,
                    struct child *child, size_t replica, int interrupt) {
    struct search search = {site, child, interrupt};
    return (site->socket ? use_socket(function, &search, program->host)
                         : make_view(function, &search, program->host, replica)) &&
           launch(function, site, program, child, replica) && await_server(function, &search);
}

bool function_greet(struct function *function, struct call *call, const char *method,
                    const ProtobufCMessage *handshake, const ProtobufCMessageDescriptor *answer) {
    void *echo = grpc_call(&function->grpc, call, method) && grpc_send(call, handshake)
                     ? grpc_receive(call, answer, NULL)
                     : NULL;
    grpc_free(echo);
    return echo != NULL;
}

void function_hang_up(void *self, struct replica *replica) {
    grpc_close(&((struct function *)replica->data)->grpc);
}

void function_stop(struct function *function) {
    grpc_close(&function->grpc);
    side_inputs_stop(&function->side_inputs);
    view_remove(&function->view);
}

void function_end(struct function *function, struct child *child, bool has_failed) {
    if (!has_failed)
        grpc_close(&function->grpc);
    child_stop(child, has_failed ? 0 : STOP_GRACE);
    function_stop(function);
}
