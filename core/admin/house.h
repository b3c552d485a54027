/* The pipelines of a process: one file, or all in a folder. */
#ifndef ADMIN_HOUSE_H
#define ADMIN_HOUSE_H

#include "admin/tenant.h"

struct house {
    struct terms terms; /* `shared` says that the path is a folder */
    const char *path;
    bool watches; /* for edits; otherwise only house_reload() brings them in */
    bool fixed;   /* it takes no edits at all */

    /* The rest is set by house_init(). Only the owner's thread changes the list, under its lock. */
    pthread_mutex_t list_lock;
    VECTOR(struct tenant *) tenants;

    pthread_mutex_t lock; /* for the rest */
    pthread_cond_t news_came;
    bool has_news, reloading, stopping;
};

void house_init(struct house *house);
void house_free(struct house *house);

/* Reads the pipelines, and reports those that are invalid. False if none is valid. */
bool house_load(struct house *house);
/* The same for a file whose plan is given. It takes that over. */
void house_adopt(struct house *house, struct plan *plan);
/* Runs them until all have ended or failed; or, while it watches a folder, until it is stopped. */
void house_run(struct house *house);

/* These are for any thread, and do not wait. */
void house_reload(struct house *house);
void house_stop(struct house *house);

#endif
