/* weir-controller, which `weir controller` becomes. docs/kubernetes.md lists its variables. */
#include <inttypes.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/random.h>
#include <unistd.h>

#include "base/exit_status.h"
#include "base/log.h"
#include "base/units.h"
#include "io/clock.h"
#include "kubernetes/errand.h"
#include "kubernetes/informer.h"
#include "kubernetes/writer.h"
#include "plugin/native.h"
#include "web/server.h"

#define USUAL_ACCOUNT "/var/run/secrets/kubernetes.io/serviceaccount"

/* Between two rounds: with news, and without. */
#define SHORTEST_REST 100
#define LONGEST_REST SECOND
/* For the probes: since the loop last turned, and since it last saw all objects. */
#define STUCK (5 * MINUTE)
#define BLIND (10 * SECOND)

struct controller {
    struct client client;
    struct lease lease;
    struct writer writer;
    struct errands errands;
    const char *image;
    _Atomic int64_t turned, saw;
};

static atomic_bool is_stopping;

static void on_signal(int number) {
    is_stopping = true;
}

/* It begins with a letter, so that nats-server does not take it for a number. */
static const char *new_password(struct arena *arena) {
    uint64_t bits[2];
    if (getentropy(bits, sizeof bits) != 0)
        abort();
    return arena_printf(arena, "w%016" PRIx64 "%016" PRIx64, bits[0], bits[1]);
}

static void log_news(weir_value object, weir_value status) {
    weir_value ready = find_item(AT(status, "conditions"), "type", value_string("Ready"));
    if (!tree_equal(AT(ready, "reason"), AT(condition_of(object, "Ready"), "reason")))
        log_line(LOG_INFO, "%.*s %.*s/%.*s: %.*s%s%.*s", SPELT(AT(object, "kind")),
                 SPELT(namespace_of(object)), SPELT(name_of(object)), SPELT(AT(ready, "reason")),
                 text_in(AT(ready, "message")).size ? ": " : "", SPELT(AT(ready, "message")));
}

static void tend(struct controller *controller, struct arena *arena, const struct world *world,
                 reconciler *reconcile, weir_value object) {
    struct observed observed = {object, world, clock_wall(), .image = controller->image,
                                .password = new_password(arena)};
    for (enum errand_kind kind = 0; kind < ERRAND_KINDS; kind++)
        observed.answers[kind] =
            value_copy(arena, errands_answer(&controller->errands, object, kind));
    struct wanted wanted = reconcile(arena, &observed);
    if (is_there(wanted.objects))
        observed.refusal = writer_own(&controller->writer, arena, world, object, wanted.objects);
    if (observed.refusal)
        wanted = reconcile(arena, &observed);
    if (is_there(wanted.patch)) {
        writer_patch(&controller->writer, arena, object, wanted.patch);
    } else if (is_there(wanted.status) &&
               writer_set_status(&controller->writer, arena, object, wanted.status)) {
        log_news(object, wanted.status);
    }
    for (enum errand_kind kind = 0; kind < ERRAND_KINDS; kind++)
        if (is_there(wanted.errands[kind]) && lease_hold(&controller->lease))
            errands_ask(&controller->errands, object, kind, wanted.errands[kind]);
}

static void tend_all(struct controller *controller, const struct world *world) {
    static reconciler *const reconcilers[CUSTOM_COUNT] = {
        [BUFFER_SERVICES] = reconcile_buffer_service,
        [PIPELINES] = reconcile_pipeline,
        [VERTICES] = reconcile_vertex,
    };
    writer_tidy(&controller->writer);
    for (int i = 0; i < CUSTOM_COUNT; i++) {
        EACH_ITEM (object, world->of[i]) {
            struct arena arena = {0};
            tend(controller, &arena, world, reconcilers[i], object);
            arena_free(&arena);
        }
    }
    errands_sweep(&controller->errands);
}

/* One that stands by keeps its informer too, and so can take over at once. */
static void control(struct controller *controller, const char *space) {
    struct informer *informer =
        informer_new(&controller->client, *space ? value_string(space) : weir_absent());
    int64_t tended = 0;
    for (bool has_news = false; !is_stopping; controller->turned = clock_steady()) {
        has_news |= informer_wait(informer, SHORTEST_REST);
        has_news |= errands_collect(&controller->errands);
        struct world world;
        bool sees = informer_world(informer, &world);
        if (sees)
            controller->saw = clock_steady();
        if (!lease_hold(&controller->lease)) {
            errands_end(&controller->errands);
        } else if (sees && clock_steady() - tended >= (has_news ? SHORTEST_REST : LONGEST_REST)) {
            tend_all(controller, &world);
            tended = clock_steady();
            has_news = false;
        }
    }
    errands_end(&controller->errands);
    lease_release(&controller->lease);
    writer_free(&controller->writer);
    informer_free(informer);
}

static struct answer answer_probe(void *data, const struct question *question) {
    struct controller *controller = data;
    bool is_well = strcmp(question->path, "/readyz") == 0
                       ? controller->saw && clock_steady() - controller->saw < BLIND
                       : clock_steady() - controller->turned < STUCK;
    struct answer answer = {is_well ? 200 : 503, "text/plain"};
    buffer_printf(&answer.body, "%s\n", is_well ? "ok" : "not ok");
    return answer;
}

static const char *variable(const char *name, const char *fallback) {
    const char *value = getenv(name);
    return value && *value ? value : fallback;
}

/* Nobody is told the token, so nothing but the probes is served. */
static bool control_with_probes(struct controller *controller, struct problem *problem) {
    const char *address = variable("WEIR_PROBES", NULL);
    struct web_setup setup = {address, new_password(&controller->client.arena), answer_probe,
                              controller};
    const struct web_module *web =
        address ? native_module(WEB_MODULE_FILE, WEB_MODULE_SYMBOL, problem) : NULL;
    struct web_server *server = web ? web->start(&setup, problem) : NULL;
    if (address && !server)
        return FAIL(problem, "WEIR_PROBES: %s", problem->text);
    control(controller, variable("WEIR_NAMESPACE", ""));
    if (server)
        web->stop(server);
    return true;
}

static bool run(struct problem *problem) {
    const char *host = variable("KUBERNETES_SERVICE_HOST", NULL);
    struct controller controller = {.image = variable("WEIR_IMAGE", NULL),
                                    .turned = clock_steady()};
    if (!host)
        return FAIL(problem,
                    "the controller runs in a pod, and KUBERNETES_SERVICE_HOST is not set");
    if (!controller.image)
        return FAIL(problem, "set WEIR_IMAGE to the image for workers");
    struct client *client = &controller.client;
    bool ran = client_open(client, host, variable("KUBERNETES_SERVICE_PORT", "443"),
                           variable("WEIR_SERVICE_ACCOUNT", USUAL_ACCOUNT), problem);
    controller.lease = (struct lease){client, arena_printf(&client->arena, "%s_%.8s",
                                                           variable("HOSTNAME", MANAGER),
                                                           new_password(&client->arena) + 1)};
    controller.writer.lease = &controller.lease;
    controller.errands.client = client;
    ran = ran && control_with_probes(&controller, problem);
    client_close(client);
    return ran;
}

int main(int argc, char **argv) {
    (void)signal(SIGPIPE, SIG_IGN);
    if (argc > 1 && strcmp(argv[1], ERRAND_FLAG) == 0)
        return errand_main();
    (void)signal(SIGTERM, on_signal);
    (void)signal(SIGINT, on_signal);
    struct problem problem = {"write weir controller"};
    if (argc == 1 && run(&problem))
        return EXIT_DONE;
    log_line(LOG_ERROR, "weir: %s", problem.text);
    return EXIT_MISTAKE;
}
