#include "crew.h"

#include <errno.h>
#include <stdlib.h>
#include <time.h>

#include "shared/bytes.h"
#include "shared/steady_time.h"

enum {
    /* Another replica is added once batches have queued without a break for this long. */
    CROWDED_FOR = 200,
    /* Until a batch has passed, nothing shows whether a later stage is slower still. */
    FIRST_CROWDED_FOR = 1000,
    STOP_GRACE = 2000,
    /* A replica that dies younger than this, with nothing to do, has failed to start. */
    SETTLED_AGE = 5000,
};

#define NEVER INT64_MAX

struct berth {
    struct replica replica; /* first */
    enum {
        VACANT,
        IDLE,
        TAKEN,
    } state;
    bool started; /* the protocol's stop() is due */
    int64_t start_time, idle_since;
};

struct crew {
    struct pool *pool;
    pthread_t thread;
    pthread_mutex_t lock; /* for the rest, and for berths unless they are taken */
    pthread_cond_t freed, chores;
    size_t size;                   /* berths that are not vacant */
    uint64_t tickets, served;      /* borrowers wait in line */
    int64_t crowded_since;         /* NEVER if the line has been empty since a replica came back */
    int64_t next_start, next_look; /* of the thread */
    bool has_returned;             /* any replica, from a batch */
    bool closing;
    struct berth berths[];
};

#define EACH_BERTH(berth, crew)                                                                    \
    for (struct berth * (berth) = (crew)->berths; (berth) < (crew)->berths + (crew)->pool->max;    \
         (berth)++)

static void wait_until(struct crew *crew, pthread_cond_t *condition, int64_t time) {
    struct timespec limit = {time / 1000, time % 1000 * 1000000};
    if (time == NEVER)
        pthread_cond_wait(condition, &crew->lock);
    else
        pthread_cond_timedwait(condition, &crew->lock, &limit);
}

void crew_stop(struct crew *crew, struct replica *replica, int64_t grace) {
    struct berth *berth = (struct berth *)replica;
    const struct pool *pool = crew->pool;
    if (grace && replica->has_worked && pool->protocol->hang_up)
        pool->protocol->hang_up(pool->self, replica);
    /* One that was started ahead would only be puzzled by an empty input. */
    child_stop(&replica->child, replica->has_worked ? grace : 0);
    if (berth->started && pool->protocol->stop)
        pool->protocol->stop(pool->self, replica);
    berth->started = replica->has_worked = false;
}

bool crew_start(struct crew *crew, struct replica *replica) {
    struct berth *berth = (struct berth *)replica;
    struct pool *pool = crew->pool;
    crew_stop(crew, replica, 0);
    memset(replica->data, 0, pool->protocol->replica_size);
    berth->started = true;
    berth->start_time = steady_time();
    if (pool->protocol->start(pool->self, &pool->program, replica))
        return true;
    crew_stop(crew, replica, 0);
    return false;
}

static void resize(struct crew *crew, size_t size, const char *reason) {
    if (reason)
        weir_log(crew->pool->program.host, WEIR_INFO, "%zu replica%s, %s from %zu: %s", size,
                 size == 1 ? "" : "s", size > crew->size ? "up" : "down", crew->size, reason);
    crew->size = size;
}

/* The first, so that the last fall idle when there is less to do. */
static struct berth *find(struct crew *crew, unsigned state) {
    EACH_BERTH(berth, crew)
    if (berth->state == state)
        return berth;
    return NULL;
}

/* Whether to add a replica for a batch that finds none idle; if not, when to ask again. */
static bool is_time_to_grow(struct crew *crew, int64_t *look_again) {
    if (!crew->size || (int64_t)crew->size < crew->pool->min)
        return true;
    int64_t now = steady_time();
    if (crew->crowded_since == NEVER || weir_held_up(crew->pool->program.host))
        crew->crowded_since = now;
    *look_again = crew->crowded_since + (crew->has_returned ? CROWDED_FOR : FIRST_CROWDED_FOR);
    return now >= *look_again;
}

static struct berth *choose(struct crew *crew, int64_t *look_again) {
    struct berth *berth = find(crew, IDLE);
    if (berth || !(berth = find(crew, VACANT)))
        return berth;
    if (!is_time_to_grow(crew, look_again))
        return NULL;
    crew->crowded_since = NEVER;
    resize(crew, crew->size + 1,
           (int64_t)crew->size < crew->pool->min ? NULL : "records are waiting");
    return berth;
}

struct replica *crew_borrow(struct crew *crew) {
    pthread_mutex_lock(&crew->lock);
    uint64_t ticket = crew->tickets++;
    struct berth *berth;
    for (int64_t look_again = NEVER; ticket != crew->served || !(berth = choose(crew, &look_again));
         look_again = NEVER)
        wait_until(crew, &crew->freed, look_again);
    berth->state = TAKEN;
    crew->served++;
    pthread_cond_broadcast(&crew->freed);
    pthread_mutex_unlock(&crew->lock);
    return &berth->replica;
}

static void make_idle(struct crew *crew, struct berth *berth) {
    berth->state = IDLE;
    pthread_cond_broadcast(&crew->freed);
}

void crew_return(struct crew *crew, struct replica *replica) {
    struct berth *berth = (struct berth *)replica;
    pthread_mutex_lock(&crew->lock);
    if (crew->tickets == crew->served || !crew->has_returned)
        crew->crowded_since = NEVER;
    crew->has_returned = true;
    berth->idle_since = steady_time();
    make_idle(crew, berth);
    if (child_has_ended(&replica->child) ||
        (crew->next_look == NEVER && (int64_t)crew->size > crew->pool->min))
        pthread_cond_signal(&crew->chores);
    pthread_mutex_unlock(&crew->lock);
}

static void retire(struct crew *crew, struct berth *berth) {
    berth->state = TAKEN;
    pthread_mutex_unlock(&crew->lock);
    crew_stop(crew, &berth->replica, STOP_GRACE);
    pthread_mutex_lock(&crew->lock);
    berth->state = VACANT;
    resize(crew, crew->size - 1, "one was idle");
    pthread_cond_broadcast(&crew->freed);
}

/* Starts a child ahead of the records, or takes note that one has died with none in hand. */
static void revive(struct crew *crew, struct berth *berth) {
    struct program *program = &crew->pool->program;
    struct child *child = &berth->replica.child;
    berth->state = TAKEN;
    pthread_mutex_unlock(&crew->lock);
    bool died = child->running;
    if (died && steady_time() - berth->start_time > SETTLED_AGE)
        program_works(program);
    if (died)
        crew_stop(crew, &berth->replica, 0);
    bool failed = (died || !crew_start(crew, &berth->replica)) && !weir_stopping(program->host);
    int64_t pause = failed ? program_failed(program, child->fate) : 0;
    bool is_over = pause < 0 || weir_stopping(program->host);
    pthread_mutex_lock(&crew->lock);
    crew->next_start = is_over ? NEVER : steady_time() + pause;
    make_idle(crew, berth);
}

/* A child that its protocol has used up is replaced ahead of time only where records may trickle.
 */
static bool needs_reviving(const struct crew *crew, const struct berth *berth) {
    const struct child *child = &berth->replica.child;
    bool is_used_up = berth->started && !child->running;
    return is_used_up ? weir_about(crew->pool->program.host)->endless : child_has_ended(child);
}

static void look_by(struct crew *crew, int64_t time) {
    crew->next_look = time < crew->next_look ? time : crew->next_look;
}

/* False if there was none, and then `next_look` says when there will be. */
static bool do_chore(struct crew *crew) {
    int64_t now = steady_time();
    bool has_spare = (int64_t)crew->size > crew->pool->min;
    crew->next_look = NEVER;
    EACH_BERTH(berth, crew) {
        if (berth->state == VACANT && (int64_t)crew->size < crew->pool->min) {
            resize(crew, crew->size + 1, NULL);
            berth->idle_since = now;
            make_idle(crew, berth);
        }
        if (berth->state != IDLE)
            continue;
        if (has_spare && now - berth->idle_since >= crew->pool->idle) {
            retire(crew, berth);
            return true;
        }
        bool is_down = needs_reviving(crew, berth);
        if (is_down && now >= crew->next_start) {
            revive(crew, berth);
            return true;
        }
        look_by(crew, is_down ? crew->next_start : NEVER);
        look_by(crew, has_spare ? berth->idle_since + crew->pool->idle : NEVER);
    }
    return false;
}

static void *do_chores(void *data) {
    struct crew *crew = data;
    pthread_mutex_lock(&crew->lock);
    while (!crew->closing)
        if (!do_chore(crew))
            wait_until(crew, &crew->chores, crew->next_look);
    pthread_mutex_unlock(&crew->lock);
    return NULL;
}

static void on_end(void *data) {
    struct crew *crew = data;
    pthread_mutex_lock(&crew->lock);
    pthread_cond_signal(&crew->chores);
    pthread_mutex_unlock(&crew->lock);
}

static void release(struct crew *crew) {
    EACH_BERTH(berth, crew)
    free(berth->replica.data);
    free(crew);
}

struct crew *crew_new(struct pool *pool) {
    struct crew *crew = reallocate(NULL, sizeof *crew + (size_t)pool->max * sizeof(struct berth));
    *crew = (struct crew){pool, .crowded_since = NEVER};
    EACH_BERTH(berth, crew)
    *berth = (struct berth){{.number = (size_t)(berth - crew->berths),
                             .data = reallocate(NULL, pool->protocol->replica_size)}};
    pthread_condattr_t steady;
    pthread_condattr_init(&steady);
    pthread_condattr_setclock(&steady, CLOCK_MONOTONIC);
    pthread_cond_init(&crew->freed, &steady);
    pthread_cond_init(&crew->chores, &steady);
    pthread_condattr_destroy(&steady);
    pthread_mutex_init(&crew->lock, NULL);
    pool->program.on_end = on_end;
    pool->program.listener = crew;
    int error = pthread_create(&crew->thread, NULL, do_chores, crew);
    if (!error)
        return crew;
    release(crew);
    errno = error;
    return NULL;
}

void crew_free(struct crew *crew) {
    pthread_mutex_lock(&crew->lock);
    crew->closing = true;
    pthread_cond_signal(&crew->chores);
    pthread_mutex_unlock(&crew->lock);
    pthread_join(crew->thread, NULL);
    /* They share the grace, so that many take no longer than one. */
    int64_t deadline = steady_time() + STOP_GRACE;
    EACH_BERTH(berth, crew) {
        int64_t left = deadline - steady_time();
        crew_stop(crew, &berth->replica, left > 0 ? left : 0);
    }
    release(crew);
}
