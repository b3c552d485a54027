#include "base/log.h"

#include <ctype.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <time.h>

#include "base/arena.h"

enum {
    FLOODS = 64,
    SHOWN_ALIKE = 5,
    SHOWN_OF_STAGE = 50,
    /* In seconds: a flood is summed up this often, or once it pauses; and is over after a lull. */
    SUM_INTERVAL = 10,
    PAUSE = 1,
    LULL = 60,
};

/* Warnings that differ only in their numbers and in what they quote; or else all of a stage's. */
struct flood {
    uint64_t likeness, count, unshown;
    double heard, summed;
    struct log_book *book;
    bool has_stage;
    weir_buffer latest; /* the stage and the message, each with its NUL */
};

static enum log_level least_level;
static void (*encoder)(weir_buffer *, const struct log_entry *);
static pthread_mutex_t show_lock = PTHREAD_MUTEX_INITIALIZER;
static bool progress_shown; /* under that lock */
static struct flood floods[FLOODS];
static pthread_mutex_t flood_lock = PTHREAD_MUTEX_INITIALIZER;

void log_configure(enum log_level least, void (*encode)(weir_buffer *, const struct log_entry *)) {
    least_level = least;
    encoder = encode;
}

static void show(const char *text, bool is_progress) {
    pthread_mutex_lock(&show_lock);
    fprintf(stderr, "%s%s", progress_shown ? "\r\033[K" : "", text);
    progress_shown = is_progress;
    pthread_mutex_unlock(&show_lock);
}

void log_progress(const char *line) {
    show(line, *line != '\0');
}

static void escape(weir_buffer *line, const char *text, const char *indent) {
    for (const char *at = text; *at; at++) {
        if (*at == '\n')
            buffer_printf(line, "\n%s", indent);
        else if ((unsigned char)*at >= ' ' || *at == '\t')
            buffer_add_byte(line, *at);
        else
            buffer_printf(line, "\\x%02X", (unsigned)*at);
    }
}

void log_escape(weir_buffer *line, const char *text) {
    escape(line, text, "");
}

static void encode_plainly(weir_buffer *line, const struct log_entry *entry, bool shares_log) {
    if (shares_log) {
        buffer_add_byte(line, '[');
        log_escape(line, entry->pipeline);
        buffer_add(line, weir_str("] "));
    }
    if (entry->level == LOG_WARNING)
        buffer_add(line, weir_str("warning: "));
    if (entry->stage)
        buffer_printf(line, "%s: ", entry->stage);
    /* A record's text must not pass for a message of its own. */
    escape(line, entry->message, entry->stage || shares_log ? "    " : "");
}

static void publish(struct log_book *book, const struct log_entry *entry) {
    if (book)
        book->take(book, entry);
    if (entry->level < least_level)
        return;
    weir_buffer line = {0};
    if (encoder)
        encoder(&line, entry);
    else
        encode_plainly(&line, entry, book && book->shares_log);
    buffer_add_byte(&line, '\n');
    show(buffer_string(&line), false);
    free(line.data);
}

static double seconds_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static uint64_t likeness_of(const struct log_book *book, const char *stage, const char *message) {
    uint64_t hash = (uintptr_t)book;
    for (const char *at = stage; at && *at; at++)
        hash = hash * 31 + (unsigned char)*at;
    bool quoted = false;
    for (const char *at = message; *at; at++) {
        quoted ^= *at == '"';
        if (!quoted && !isdigit((unsigned char)*at))
            hash = hash * 31 + (unsigned char)*at;
    }
    return hash;
}

static void sum_up(struct flood *flood, double now) {
    if (flood->unshown) {
        const char *stage = flood->latest.data, *latest = stage + strlen(stage) + 1;
        char *sum = formatted("%s (the last of %" PRIu64 " like it)", latest, flood->unshown);
        publish(flood->book,
                &(struct log_entry){LOG_WARNING, flood->book ? flood->book->pipeline : NULL,
                                    flood->has_stage ? stage : NULL,
                                    flood->unshown > 1 ? sum : latest});
        free(sum);
    }
    free(flood->latest.data);
    flood->latest = (weir_buffer){0};
    flood->unshown = 0;
    flood->summed = now;
}

/* Under the lock. A new one takes the place of the one that has been silent longest. */
static struct flood *flood_of(struct log_book *book, uint64_t likeness, double now) {
    struct flood *flood = floods;
    for (struct flood *other = floods; other < floods + FLOODS && flood->likeness != likeness;
         other++)
        if (other->likeness == likeness || other->heard < flood->heard)
            flood = other;
    if (flood->likeness != likeness || now - flood->heard >= LULL) {
        sum_up(flood, now);
        *flood = (struct flood){likeness, .summed = now, .book = book};
    }
    flood->heard = now;
    return flood;
}

static bool holds_back(struct log_book *book, const struct log_entry *entry, const char *like,
                       uint64_t shown) {
    double now = seconds_now();
    pthread_mutex_lock(&flood_lock);
    struct flood *flood = flood_of(book, likeness_of(book, entry->stage, like), now);
    bool held = ++flood->count > shown;
    if (held) {
        flood->unshown++;
        flood->has_stage = entry->stage;
        flood->latest.size = 0;
        buffer_add(&flood->latest, weir_str(entry->stage ? entry->stage : ""));
        buffer_add_byte(&flood->latest, '\0');
        buffer_add(&flood->latest, (weir_text){entry->message, strlen(entry->message) + 1});
        if (now - flood->summed >= SUM_INTERVAL)
            sum_up(flood, now);
    }
    pthread_mutex_unlock(&flood_lock);
    return held;
}

void log_sum_up(struct log_book *book, bool all) {
    double now = seconds_now();
    pthread_mutex_lock(&flood_lock);
    for (struct flood *flood = floods; flood < floods + FLOODS; flood++)
        if (flood->book == book && flood->unshown && (all || now - flood->heard >= PAUSE))
            sum_up(flood, now);
    pthread_mutex_unlock(&flood_lock);
}

void log_in(struct log_book *book, enum log_level level, const char *stage, const char *format,
            ...) {
    struct arena arena = {0};
    va_list arguments;
    va_start(arguments, format);
    struct log_entry entry = {level, book ? book->pipeline : NULL, stage,
                              arena_vprintf(&arena, format, arguments)};
    va_end(arguments);
    bool held = level == LOG_WARNING && (holds_back(book, &entry, entry.message, SHOWN_ALIKE) ||
                                         (stage && holds_back(book, &entry, "", SHOWN_OF_STAGE)));
    if (!held)
        publish(book, &entry);
    arena_free(&arena);
}
