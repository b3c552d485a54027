/* A source on the spool and a sink on the outbox, for the crash tests. Their peers are two files:
 *
 *     acknowledged  gets a line for each message that the source has called stored
 *     ledger        is the server: each transaction is one write, which ends in the count
 *
 * The source adds the numbers from `first` to `last`. The server refuses multiples of 5.
 */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "shared/bytes.h"
#include "shared/outbox.h"
#include "shared/spool.h"

struct source {
    struct spool spool;
    int64_t first, last;
};

struct sink {
    struct outbox outbox;
    weir_buffer transaction;
};

static bool append(const char *path, weir_text text) {
    int file = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
    bool written = write(file, text.data, text.size) == (ssize_t)text.size;
    close(file);
    return written;
}

static void feed(void *self) {
    struct source *source = self;
    for (int n = (int)source->first; n <= source->last; n++) {
        char text[32];
        weir_text line = {text, (size_t)snprintf(text, sizeof text, "{\"n\":%d}\n", n)};
        if (!spool_wait(&source->spool, spool_add(&source->spool, &(struct message){line})) ||
            !append("acknowledged", line))
            break;
        if (n < source->last && n % 2)
            usleep(4000);
    }
    link_wait(&source->spool.link, -1, 0, -1);
}

static weir_status configure_source(void *self, weir_host *host, weir_setup *setup) {
    return spool_configure(self, host);
}

static weir_status open_source(void *self, weir_host *host) {
    struct spool *spool = self;
    weir_status status = spool_open(spool, host, "the sender", NULL);
    if (status == WEIR_OK)
        link_start(&spool->link, feed, self);
    return status;
}

static void close_source(void *self, weir_host *host) {
    spool_close(self);
}

static bool read_count(void *self, struct receipt *receipt) {
    FILE *ledger = fopen("ledger", "re");
    receipt->delivered = 0;
    for (char line[32]; fgets(line, sizeof line, ledger);)
        if (*line != '{')
            receipt->delivered = strtoull(line, NULL, 10);
    return fclose(ledger) == 0;
}

static bool send_all(void *self, struct delivery *delivery, struct receipt *receipt) {
    struct sink *sink = self;
    sink->transaction.size = 0;
    for (struct parcel *at = delivery->parcels; at < delivery->parcels + delivery->count; at++) {
        weir_text line = at->message.body;
        if (strchr("05", line.data[line.size - strlen("0}\n")]))
            outbox_refuse(&sink->outbox, at, "a multiple of 5");
        else
            bytes_add(&sink->transaction, line);
    }
    return true;
}

static bool confirm(void *self, const struct delivery *delivery) {
    struct sink *sink = self;
    char count[32];
    (void)snprintf(count, sizeof count, "%d\n", (int)delivery->end);
    bytes_add(&sink->transaction, weir_str(count));
    return append("ledger", bytes_text(&sink->transaction));
}

static weir_status configure_sink(void *self, weir_host *host, weir_setup *setup) {
    static const struct courier courier = {read_count, send_all, confirm, .streams = true};
    return outbox_configure(self, host, setup, &courier);
}

static weir_status open_sink(void *self, weir_host *host) {
    return outbox_open(self, host, "the ledger");
}

static void close_sink(void *self, weir_host *host) {
    outbox_close(self);
    bytes_free(&((struct sink *)self)->transaction);
}

static const weir_option source_options[] = {
    WEIR_OPTION(struct source, first, INT, .flags = WEIR_REQUIRED),
    WEIR_OPTION(struct source, last, INT, .flags = WEIR_REQUIRED),
    SPOOL_OPTIONS,
    {0},
};

static const weir_option sink_options[] = {OUTBOX_OPTIONS, {0}};

static const weir_plugin source = {
    WEIR_DESCRIPTOR,
    SPOOL_SOURCE,
    .traits = SPOOL_TRAITS,
    .name = "relay",
    .options = source_options,
    .self_size = sizeof(struct source),
    .configure = configure_source,
    .open = open_source,
    .close = close_source,
};

static const weir_plugin sink = {
    WEIR_DESCRIPTOR,
    OUTBOX_SINK,
    .traits = WEIR_FORMATTED | WEIR_TRANSACTIONAL,
    .name = "relay",
    .options = sink_options,
    .self_size = sizeof(struct sink),
    .configure = configure_sink,
    .open = open_sink,
    .close = close_sink,
    .write = outbox_write,
};

WEIR_EXPORT(&source, &sink)
