#include "kubernetes/informer.h"

#include "base/log.h"
#include "base/units.h"
#include "io/clock.h"

#define WATCH_SECONDS "300"
#define RETRY_PAUSE SECOND
#define LONGEST_WATCH (6 * MINUTE)

struct watch {
    enum resource resource;
    VECTOR(weir_value) objects;
    VECTOR(void *) memories; /* of each object */
    char *version;           /* from which to go on; NULL if it must list */
    int64_t next_try;

    /* While it is watching. */
    CURL *easy;
    struct curl_slist *headers;
    weir_buffer received;
};

struct informer {
    struct client *client;
    weir_value space;
    CURLM *multi;
    struct watch watches[WATCHED_COUNT];
    bool has_changed;
};

struct informer *informer_new(struct client *client, weir_value space) {
    struct informer *informer = NEW(struct informer);
    *informer = (struct informer){client, space, allocated(curl_multi_init())};
    for (int i = 0; i < WATCHED_COUNT; i++)
        informer->watches[i] = (struct watch){(enum resource)i, .next_try = clock_steady()};
    return informer;
}

static void add(struct watch *watch, weir_value object) {
    void *memory = NEW_ARRAY(char, value_size(object) + WEIR_PADDING);
    VECTOR_PUSH(watch->memories) = memory;
    VECTOR_PUSH(watch->objects) = value_copy_to(memory, object);
}

static void remove_at(struct watch *watch, size_t index) {
    free(watch->memories.items[index]);
    watch->memories.items[index] = watch->memories.items[--watch->memories.count];
    watch->objects.items[index] = watch->objects.items[--watch->objects.count];
}

static void remove_all(struct watch *watch) {
    while (watch->objects.count)
        remove_at(watch, 0);
}

static void set_version(struct watch *watch, weir_value version) {
    free(watch->version);
    watch->version = is_there(version) ? formatted("%.*s", SPELT(version)) : NULL;
}

static void hang_up(struct informer *informer, struct watch *watch) {
    if (!watch->easy)
        return;
    curl_multi_remove_handle(informer->multi, watch->easy);
    curl_easy_cleanup(watch->easy);
    curl_slist_free_all(watch->headers);
    watch->easy = NULL;
    watch->received.size = 0;
}

void informer_free(struct informer *informer) {
    for (struct watch *watch = informer->watches; watch < informer->watches + WATCHED_COUNT;
         watch++) {
        hang_up(informer, watch);
        remove_all(watch);
        free(watch->objects.items);
        free((void *)watch->memories.items);
        free(watch->version);
        free(watch->received.data);
    }
    curl_multi_cleanup(informer->multi);
    free(informer);
}

static const char *list_path(struct arena *arena, const struct informer *informer,
                             const struct watch *watch) {
    return arena_printf(arena, "%s?labelSelector=%s",
                        resource_path(arena, watch->resource, informer->space, weir_absent()),
                        (int)watch->resource < CUSTOM_COUNT ? "" : MANAGER_LABEL "%3D" MANAGER);
}

static bool list(struct arena *arena, struct informer *informer, struct watch *watch) {
    struct response response = client_call(informer->client, arena, METHOD_GET,
                                           list_path(arena, informer, watch), weir_absent());
    if (response.error) {
        log_line(LOG_WARNING, "cannot list %s: %s", resources[watch->resource].plural,
                 response.error);
        return false;
    }
    remove_all(watch);
    EACH_ITEM (object, AT(response.body, "items"))
        add(watch, object);
    set_version(watch, resource_version(response.body));
    informer->has_changed = true;
    return watch->version;
}

static bool begin(struct arena *arena, struct informer *informer, struct watch *watch) {
    bool is_listed = watch->version || list(arena, informer, watch);
    watch->next_try = clock_steady() + RETRY_PAUSE;
    if (!is_listed)
        return false;
    const char *path = arena_printf(arena,
                                    "%s&watch=true&allowWatchBookmarks=true"
                                    "&timeoutSeconds=" WATCH_SECONDS "&resourceVersion=%s",
                                    list_path(arena, informer, watch), watch->version);
    watch->easy = allocated(curl_easy_init());
    watch->headers = client_aim(informer->client, watch->easy, path, &watch->received);
    curl_easy_setopt(watch->easy, CURLOPT_TIMEOUT_MS, (long)LONGEST_WATCH);
    curl_easy_setopt(watch->easy, CURLOPT_PRIVATE, watch);
    curl_multi_add_handle(informer->multi, watch->easy);
    return true;
}

/* After any error, such as a 410 for a version that the server has forgotten, it lists again. */
static void take_event(struct informer *informer, struct watch *watch, weir_value event) {
    weir_value type = AT(event, "type"), object = or_else(AT(event, "object"), event);
    if (!is_there(type) || reads(type, "ERROR")) {
        int64_t code = int_in(AT(object, "code"));
        log_line(code == HTTP_GONE ? LOG_INFO : LOG_WARNING, "listing %s again after a %d: %.*s",
                 resources[watch->resource].plural, (int)code, SPELT(AT(object, "message")));
        set_version(watch, weir_absent());
        return;
    }
    set_version(watch, resource_version(object));
    if (reads(type, "BOOKMARK"))
        return;
    for (size_t i = watch->objects.count; i--;)
        if (tree_equal(name_of(watch->objects.items[i]), name_of(object)) &&
            tree_equal(namespace_of(watch->objects.items[i]), namespace_of(object)))
            remove_at(watch, i);
    if (!reads(type, "DELETED"))
        add(watch, object);
    informer->has_changed = true;
}

static void take_lines(struct informer *informer, struct watch *watch) {
    weir_text rest = buffer_text(&watch->received);
    for (const char *end; watch->version && (end = memchr(rest.data, '\n', rest.size));) {
        struct arena arena = {0};
        weir_text line = {rest.data, (size_t)(end + 1 - rest.data)};
        weir_value event;
        tree_parse(&arena, line, &event);
        take_event(informer, watch, event);
        arena_free(&arena);
        rest = (weir_text){end + 1, rest.size - line.size};
    }
    if (rest.size)
        memmove(watch->received.data, rest.data, rest.size);
    watch->received.size = rest.size;
    if (!watch->version)
        hang_up(informer, watch);
}

static void transfer(struct informer *informer) {
    int count;
    curl_multi_perform(informer->multi, &count);
    for (int i = 0; i < WATCHED_COUNT; i++)
        take_lines(informer, &informer->watches[i]);
    for (const CURLMsg *ended; (ended = curl_multi_info_read(informer->multi, &count));) {
        char *watch;
        curl_easy_getinfo(ended->easy_handle, CURLINFO_PRIVATE, &watch);
        hang_up(informer, (struct watch *)watch);
    }
}

bool informer_wait(struct informer *informer, int wait) {
    struct arena arena = {0};
    informer->has_changed = false;
    /* A silent server holds it up once, and not once for each resource. */
    for (struct watch *watch = informer->watches; watch < informer->watches + WATCHED_COUNT;
         watch++)
        if (!watch->easy && clock_steady() >= watch->next_try && !begin(&arena, informer, watch))
            break;
    arena_free(&arena);
    curl_multi_poll(informer->multi, NULL, 0, wait, NULL);
    transfer(informer);
    return informer->has_changed;
}

static bool is_watching(const struct watch *watch) {
    long status = 0;
    if (watch->easy)
        curl_easy_getinfo(watch->easy, CURLINFO_RESPONSE_CODE, &status);
    return status == HTTP_OK;
}

bool informer_world(const struct informer *informer, struct world *world) {
    for (int i = 0; i < WATCHED_COUNT; i++) {
        const struct watch *watch = &informer->watches[i];
        if (!is_watching(watch))
            return false;
        world->of[i] = weir_array(watch->objects.items, watch->objects.count);
    }
    return true;
}
