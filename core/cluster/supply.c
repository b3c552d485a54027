#include "cluster/supply.h"

#include <errno.h>
#include <sys/file.h>
#include <unistd.h>

#include "cluster/admission.h"
#include "cluster/edition.h"
#include "cluster/ledger.h"
#include "io/disk.h"
#include "run/loader.h"

/* In milliseconds. */
enum {
    LOOK_INTERVAL = 250,
    GRACE = 2000, /* before it says what it waits for */
};

struct stock {
    struct side_input *input; /* whose table the stages read */
    const char *machine;      /* to which it is pinned, or NULL */
    struct loader *loader;    /* NULL unless this worker loads it */
    bool is_loaded, has_warned;

    /* If it is pinned. */
    struct edition edition;
    struct side_input original; /* what the loader fills */
    int lock;                   /* among the machine's workers, or -1 */
};

struct supply {
    struct run *host;
    const struct site *site;
    const char *machine;
    struct stock *stocks;
    size_t count;
    struct pilot pilot; /* is stopped by the worker, or by a loader that fails */
    struct caller caller;
    struct rejects bad_rows;
    struct ledger ledger;
    int64_t began;
    atomic_bool is_ready;
    bool has_failed;
    struct problem failure;
};

#define EACH_STOCK(stock, supply)                                                                  \
    for (struct stock * (stock) = (supply)->stocks; (stock) < (supply)->stocks + (supply)->count;  \
         (stock)++)

/* False if the table cannot be locked for another reason than that it is. */
static bool start_loader(struct supply *supply, struct stock *stock) {
    const weir_table *table = stock->input->table;
    if (stock->loader || (stock->machine && strcmp(stock->machine, supply->machine) != 0))
        return true;
    if (stock->machine) {
        struct arena arena = {0};
        stock->lock = folder_lock(path_from(&arena, supply->site->home, stock->edition.key),
                                  LOCK_EX, &supply->failure);
        bool is_taken = errno == EWOULDBLOCK;
        arena_free(&arena);
        if (stock->lock < 0)
            return is_taken;
        stock->original = *stock->input;
        stock->original.table = table_new(table->name, table->key, table->key_count);
    }
    struct engine_setup setup = {.loop = supply->host->loop, .threads = supply->host->threads};
    stock->loader = loader_start(stock->machine ? &stock->original : stock->input, &setup,
                                 &supply->bad_rows, false, &supply->pilot);
    return true;
}

static bool note_bad_rows(struct supply *supply) {
    rejects_take(&supply->bad_rows, &supply->ledger.lines);
    return ledger_add(&supply->ledger);
}

static bool send_news(struct stock *stock) {
    return !stock->machine || !stock->is_loaded ||
           edition_send(&stock->edition, stock->original.table);
}

static bool has_rows(struct supply *supply, struct stock *stock) {
    if (!stock->machine || stock->edition.first_piece)
        return true;
    if (!stock->has_warned && clock_steady() - supply->began >= GRACE) {
        plan_log(supply->host->plan, LOG_WARNING, stock->input->table->name,
                 "it waits for a worker on the machine \"%s\"", stock->machine);
        stock->has_warned = true;
    }
    return false;
}

/* Bad rows are noted first, so that no run can be over before they count. The worker itself tells
 * of a server that is silent, once it has begun. */
static void exchange_rows(struct supply *supply) {
    bool heard = note_bad_rows(supply), is_ready = true;
    EACH_STOCK(stock, supply) {
        heard = heard && send_news(stock) &&
                (!stock->machine || edition_receive(&stock->edition, stock->input->table));
        is_ready &= heard && has_rows(supply, stock);
    }
    if (!heard && !(supply->is_ready && supply->caller.is_unheard))
        plan_log(supply->host->plan, LOG_WARNING, NULL, "%s; trying again",
                 supply->caller.problem.text);
    if (is_ready)
        supply->is_ready = true;
}

static bool load_all(struct supply *supply) {
    EACH_STOCK(stock, supply)
    if ((supply->has_failed = !start_loader(supply, stock)))
        return false;
    EACH_STOCK(stock, supply)
    if (stock->loader && !stock->is_loaded && !(stock->is_loaded = loader_wait(stock->loader)))
        return false;
    return true;
}

static void *live(void *data) {
    struct supply *supply = data;
    while (load_all(supply)) {
        exchange_rows(supply);
        if (!pilot_pause(&supply->pilot, LOOK_INTERVAL))
            break;
    }
    EACH_STOCK(stock, supply)
    if (stock->loader && !loader_finish(stock->loader, &supply->failure))
        supply->has_failed = true;
    if (supply->has_failed) {
        pilot_stop(&supply->host->pilot);
        return NULL;
    }
    bool heard = note_bad_rows(supply);
    EACH_STOCK(stock, supply)
    heard = heard && send_news(stock);
    return NULL;
}

static void supply_init(struct supply *supply, struct arena *arena) {
    const struct plan *plan = supply->host->plan;
    supply->count = plan->tables.count;
    supply->stocks = ARENA_NEW(arena, struct stock, supply->count);
    supply->caller = (struct caller){supply->site->depot, 2 * SECOND};
    supply->began = clock_steady();
    pilot_init(&supply->pilot);
    rejects_init(&supply->bad_rows, supply->site->cache);
    ledger_init(&supply->ledger, &supply->caller, path_from(arena, supply->site->cache, "ledger"));
    for (size_t i = 0; i < supply->count; i++) {
        struct side_input *input = plan->tables.items[i];
        supply->stocks[i] = (struct stock){input, table_machine(input), .lock = -1};
        edition_init(&supply->stocks[i].edition, &supply->caller, input->plan->stages.items[0]);
    }
}

static void supply_free(struct supply *supply) {
    EACH_STOCK(stock, supply) {
        edition_free(&stock->edition);
        if (stock->lock >= 0) {
            table_free(stock->original.table);
            close(stock->lock);
        }
    }
    ledger_free(&supply->ledger);
    rejects_free(&supply->bad_rows);
}

enum outcome supply_while(struct run *host, const struct site *site, const char *machine,
                          enum outcome (*work)(void *data), void *data) {
    if (!host->plan->tables.count)
        return work(data);
    struct arena arena = {0};
    struct supply supply = {host, site, machine};
    supply_init(&supply, &arena);
    pthread_t thread = thread_start(live, &supply);
    while (!supply.is_ready && pilot_pause(&host->pilot, 1))
        continue;
    enum outcome outcome = supply.is_ready ? work(data) : OUTCOME_STOPPED;
    pilot_stop(&supply.pilot);
    pthread_join(thread, NULL);
    if (supply.has_failed) {
        host->failure = supply.failure;
        outcome = OUTCOME_FAILED;
    }
    supply_free(&supply);
    arena_free(&arena);
    return outcome;
}
