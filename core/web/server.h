/* The web server behind --ui. It is a module, so that only a run with --ui loads its library. It
 * serves the page, guards every request, and passes the rest to whoever started it. */
#ifndef WEB_SERVER_H
#define WEB_SERVER_H

#include "base/buffer.h"
#include "base/problem.h"

#define WEB_MODULE_FILE "web.module"
#define WEB_MODULE_SYMBOL "weir_web_module"

/* A GET request. */
struct question {
    const char *path;
    /* One of its decoded parameters, or NULL. */
    const char *(*parameter)(const struct question *question, const char *name);
    void *data; /* the asker's */
};

struct answer {
    unsigned status; /* as HTTP has them */
    const char *type;
    weir_buffer body; /* for the asker to free */
};

/* For any thread. It may take a second. */
typedef struct answer answerer(void *data, const struct question *question);

struct web_setup {
    const char *address; /* "[HOST:]PORT" */
    const char *token;   /* or NULL */
    answerer *answer;
    void *data;
};

struct web_server;

struct web_module {
    /* NULL, with the problem, if it cannot listen or may not. */
    struct web_server *(*start)(const struct web_setup *setup, struct problem *problem);
    /* Where the page is, without the token. */
    const char *(*url)(const struct web_server *server);
    /* Waits for the requests that are being answered. */
    void (*stop)(struct web_server *server);
};

#endif
