#include "admin/house.h"

#include <dirent.h>
#include <sys/stat.h>

#include "io/disk.h"

enum {
    LOOK_INTERVAL = 200 /* milliseconds between looks at the files */
};

static void announce(struct house *house, bool *flag) {
    pthread_mutex_lock(&house->lock);
    *flag = house->has_news = true;
    pthread_cond_signal(&house->news_came);
    pthread_mutex_unlock(&house->lock);
}

static void on_finished(struct terms *terms) {
    struct house *house = CONTAINER_OF(terms, struct house, terms);
    announce(house, &house->has_news);
}

void house_reload(struct house *house) {
    announce(house, &house->reloading);
}

void house_stop(struct house *house) {
    announce(house, &house->stopping);
}

void house_init(struct house *house) {
    house->terms.finished = on_finished;
    pthread_mutex_init(&house->list_lock, NULL);
    pthread_mutex_init(&house->lock, NULL);
    clock_init_condition(&house->news_came);
}

void house_free(struct house *house) {
    for (size_t i = 0; i < house->tenants.count; i++)
        tenant_free(house->tenants.items[i]);
    free(house->tenants.items);
}

static struct tenant *admit(struct house *house, const char *path) {
    struct tenant *tenant = tenant_new(&house->terms, path);
    pthread_mutex_lock(&house->list_lock);
    VECTOR_PUSH(house->tenants) = tenant;
    pthread_mutex_unlock(&house->list_lock);
    return tenant;
}

static bool is_admitted(const struct house *house, const char *path) {
    for (size_t i = 0; i < house->tenants.count; i++)
        if (strcmp(house->tenants.items[i]->path, path) == 0)
            return true;
    return false;
}

/* Editors and Kubernetes keep files of their own under names that begin with a point. */
static int is_pipeline(const struct dirent *entry) {
    return *entry->d_name != '.' && text_ends_with(entry->d_name, ".conf");
}

static void admit_new_files(struct house *house) {
    struct dirent **entries = NULL;
    struct arena arena = {0};
    int count = scandir(house->path, &entries, is_pipeline, alphasort);
    for (int i = 0; i < count; i++) {
        const char *path = path_from(&arena, house->path, entries[i]->d_name);
        if (!is_admitted(house, path))
            admit(house, path);
        free(entries[i]);
    }
    free(entries);
    arena_free(&arena);
}

bool house_load(struct house *house) {
    if (house->terms.shared)
        admit_new_files(house);
    else
        admit(house, house->path);
    bool any_valid = false;
    for (size_t i = 0; i < house->tenants.count; i++)
        any_valid |= tenant_load(house->tenants.items[i]);
    return any_valid;
}

void house_adopt(struct house *house, struct plan *plan) {
    house->fixed = true;
    tenant_offer(admit(house, plan->path), plan);
}

/* Those that were stopped because their files had gone. */
static void dismiss_stopped(struct house *house) {
    for (size_t i = house->tenants.count; i-- > 0;) {
        struct tenant **place = &house->tenants.items[i], *tenant = *place;
        if (!tenant->is_gone || tenant_is_active(tenant))
            continue;
        pthread_mutex_lock(&house->list_lock);
        bool is_alone = !tenant->visitors;
        if (is_alone)
            memmove(place, place + 1, (--house->tenants.count - i) * sizeof *place);
        pthread_mutex_unlock(&house->list_lock);
        if (is_alone)
            tenant_free(tenant);
    }
}

/* `asked` is a request to reload now. A pipeline that has never run needs none. */
static void look_after(struct house *house, struct tenant *tenant, bool asked) {
    bool is_stale = tenant_is_stale(tenant, !asked), shared = house->terms.shared;
    if (tenant->is_gone || !(asked || house->watches || !tenant->has_run))
        return;
    if (shared && (asked || is_stale || !tenant->has_run) &&
        lstat(tenant->path, &(struct stat){0}) != 0) {
        log_in(&tenant->monitor.book, LOG_INFO, NULL, "%s is gone; its state stays", tenant->path);
        tenant->is_gone = true;
        tenant_stop(tenant);
    } else if (asked || is_stale) {
        tenant->may_rerun = tenant_load(tenant) && shared && is_stale;
    }
}

static bool is_any_active(const struct house *house) {
    for (size_t i = 0; i < house->tenants.count; i++)
        if (tenant_is_active(house->tenants.items[i]))
            return true;
    return false;
}

void house_run(struct house *house) {
    bool shared = house->terms.shared, looks = shared || house->watches;
    house->terms.fresh = false; /* a file that comes later may be one that comes back */
    for (bool stopping = false, asked = false;;) {
        if (shared && !stopping) {
            dismiss_stopped(house);
            admit_new_files(house);
        }
        for (size_t i = 0; i < house->tenants.count; i++) {
            struct tenant *tenant = house->tenants.items[i];
            if (stopping)
                tenant_stop(tenant);
            else if ((looks || asked) && !house->fixed)
                look_after(house, tenant, asked);
            tenant_start(tenant);
        }
        if (!is_any_active(house) && (stopping || !shared || !house->watches))
            return;
        pthread_mutex_lock(&house->lock);
        if (!house->has_news)
            clock_wait(&house->news_came, &house->lock, looks ? LOOK_INTERVAL : NEVER);
        stopping = house->stopping;
        asked = house->reloading;
        house->has_news = house->reloading = false;
        pthread_mutex_unlock(&house->lock);
    }
}
