/* Sends each record to the port of the first expression that holds for it. */
#include <stdio.h>

#include <weir.h>

struct route {
    weir_list routes;
    uint32_t *ports; /* one for each route, then `other` */
};

static const weir_option options[] = {
    WEIR_OPTION(struct route, routes, EXPRESSION, .flags = WEIR_REQUIRED | WEIR_GROUP,
                .help = "Ports and their conditions, tried in order; the rest go to `other`"),
    {0},
};

static weir_status configure(void *self, weir_host *host, weir_setup *setup) {
    struct route *route = self;
    size_t count = route->routes.count;
    route->ports = weir_scratch(host, (count + 1) * sizeof *route->ports);
    for (size_t i = 0; i < count; i++) {
        const char *name = route->routes.names[i];
        if (strcmp(name, "other") == 0 || strcmp(name, "errors") == 0) {
            char option[sizeof "routes.errors"];
            (void)snprintf(option, sizeof option, "routes.%s", name);
            return weir_mistake(host, option,
                                "the port \"%s\" is built in; give this route another name", name);
        }
        route->ports[i] = (uint32_t)weir_port(host, name);
    }
    route->ports[count] = (uint32_t)weir_port(host, "other");
    return WEIR_OK;
}

static void dispatch(const struct route *route, weir_host *host, const weir_row *row) {
    size_t i = 0;
    for (; i < route->routes.count; i++) {
        weir_value verdict;
        if (!weir_evaluate(host, route->routes.items[i].expression, row->record, &verdict)) {
            weir_reject(host, row, "route \"%s\": %s", route->routes.names[i], weir_error(host));
            return;
        }
        if (weir_is_true(verdict))
            break;
    }
    weir_emit_to(host, route->ports[i], row, row->record);
}

static weir_status process(void *self, weir_host *host, const weir_row *rows, size_t count) {
    for (size_t i = 0; i < count; i++)
        dispatch(self, host, &rows[i]);
    return WEIR_OK;
}

static const weir_plugin plugin = {
    WEIR_DESCRIPTOR,
    .kind = WEIR_TRANSFORM,
    .traits = WEIR_PARALLEL,
    .name = "route",
    .summary = "Sends each record to the port of the first expression that holds",
    .options = options,
    .self_size = sizeof(struct route),
    .configure = configure,
    .process = process,
};

WEIR_EXPORT(&plugin)
