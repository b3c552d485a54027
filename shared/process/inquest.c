#include "inquest.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>

enum {
    /* A death costs more than a batch that passes, and a hang far more, so halving is too slow. */
    PIECES = 8,
    REGROWTH = 4,
    /* A death counts this many times as much as a signal that may have come from outside. */
    STRIKE = 3,
    FIRST_PAUSE = 10,
    LONGEST_PAUSE = 320,
    FIRST_TOLERANCE = 10,
    LATER_TOLERANCE = 100,
};

struct search {
    size_t next, count;
    size_t suspects_end; /* the rows up to here were with a child that died */
    size_t window;       /* how many to send at once */
    int64_t strikes;     /* against the next row, sent alone */
    int64_t deaths;      /* likewise */
};

static void note_answer(struct program *program) {
    program_works(program);
    pthread_mutex_lock(&program->lock);
    program->has_answered = true;
    program->killers = 0;
    pthread_mutex_unlock(&program->lock);
}

static bool looks_hopeless(const struct inquest *inquest, const struct program *program) {
    const weir_facts *facts = weir_about(program->host);
    return !program->has_answered && program->killers > 1 && !inquest->tolerance &&
           !facts->endless && !facts->resumed;
}

static void fail_on_everything(const struct program *program, weir_host *host) {
    weir_halt(host,
              "%s; it failed on %" PRId64 " records in a row%s, so they seem not to be the cause "
              "(if they are, raise `tolerance`)",
              program->last_killing, program->killers,
              program->has_answered ? "" : " and passed none");
}

/* False if it has failed the run instead. */
static bool convict(const struct hearing *hearing, struct search *search, const char *fate) {
    struct program *program = hearing->program;
    const struct inquest *inquest = hearing->inquest;
    pthread_mutex_lock(&program->lock);
    int64_t usual = program->has_answered ? LATER_TOLERANCE : FIRST_TOLERANCE;
    program->killers++;
    (void)snprintf(program->last_killing, sizeof program->last_killing, "%s", fate);
    bool too_many =
        program->killers >= (inquest->tolerance ? inquest->tolerance : usual) ||
        (search->next && search->next + 1 == search->count && looks_hopeless(inquest, program));
    if (too_many)
        fail_on_everything(program, hearing->host);
    pthread_mutex_unlock(&program->lock);
    if (too_many)
        return false;
    weir_log(hearing->host, WEIR_WARNING, "%s; setting the record aside", fate);
    hearing->reject(hearing->data, search->next++, fate);
    search->suspects_end = search->next;
    search->strikes = search->deaths = 0;
    return true;
}

static bool may_come_from_outside(int status) {
    return status > 0 && WIFSIGNALED(status) &&
           (WTERMSIG(status) == SIGKILL || WTERMSIG(status) == SIGTERM);
}

/* After a child has died on `sent` rows. False if the search is to be given up. */
static bool narrow(const struct hearing *hearing, struct search *search, size_t sent,
                   struct attempt attempt) {
    size_t unanswered = sent - attempt.answered;
    search->suspects_end = search->next + unanswered;
    /* A program that answers as it goes has most likely died on the next. */
    search->window = attempt.answered ? 1 : (sent + PIECES - 1) / PIECES;
    if (sent == 1) {
        search->deaths++;
        search->strikes += may_come_from_outside(attempt.child->status) ? 1 : STRIKE;
    }
    if (search->strikes >= STRIKE * hearing->inquest->attempts)
        return convict(hearing, search, attempt.child->fate);
    weir_log(hearing->host, WEIR_WARNING, "%s; restarting it for %zu unanswered record%s",
             attempt.child->fate, unanswered, unanswered == 1 ? "" : "s");
    int64_t pause = FIRST_PAUSE;
    for (int64_t i = 0; i < search->deaths && pause < LONGEST_PAUSE; i++)
        pause *= 2;
    return program_pause(hearing->program, pause);
}

bool inquest_hold(const struct hearing *hearing, size_t count) {
    struct program *program = hearing->program;
    for (struct search search = {.count = count, .window = count}; search.next < count;) {
        size_t end = search.suspects_end > search.next ? search.suspects_end : count;
        size_t sent = search.window < end - search.next ? search.window : end - search.next;
        struct attempt attempt = hearing->attempt(hearing->data, search.next, sent);
        search.next += attempt.answered;
        if (attempt.answered) {
            note_answer(program);
            search.strikes = search.deaths = 0;
        }
        if (attempt.answered == sent) {
            if (search.next >= search.suspects_end)
                search.window *= REGROWTH;
        } else if (weir_abandoned(hearing->host) ||
                   !(attempt.untouched
                         ? program_pause(program, program_failed(program, attempt.child->fate))
                         : narrow(hearing, &search, sent, attempt))) {
            return false;
        }
    }
    return true;
}

void inquest_close(const struct inquest *inquest, struct program *program, weir_host *host) {
    if (program->host && looks_hopeless(inquest, program))
        fail_on_everything(program, host);
}
