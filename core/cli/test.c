/* weir test */
#include <errno.h>
#include <fts.h>
#include <stdio.h>

#include "base/log.h"
#include "cli/commands.h"
#include "trial/cell.h"

static int compare_names(const FTSENT **a, const FTSENT **b) {
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

/* Passes over what is no test file, unless the command line names it. */
static bool read_entry(struct suite *suite, const FTSENT *entry, struct problem *problem) {
    const char *path = entry->fts_path;
    if (entry->fts_errno)
        return FAIL(problem, "weir: cannot read %s: %s", path, strerror(entry->fts_errno));
    if (entry->fts_info == FTS_D || entry->fts_info == FTS_DP ||
        (entry->fts_level > FTS_ROOTLEVEL && !text_ends_with(path, ".test")))
        return true;
    if (text_ends_with(path, ".conf"))
        return FAIL(problem, "weir: %s is a pipeline; give a .test file that names it", path);
    bool has_dot = entry->fts_level > FTS_ROOTLEVEL && strncmp(path, "./", 2) == 0;
    return suite_read(suite, has_dot ? path + 2 : path, problem);
}

static bool is_skipped(const FTSENT *entry) {
    return entry->fts_level > FTS_ROOTLEVEL &&
           (*entry->fts_name == '.' || text_ends_with(entry->fts_name, ".state"));
}

/* Reads a file, or those in and below a folder, and says what is wrong with each. */
static enum exit_status read_tests(struct suite *suite, const char *path) {
    FTS *walk = fts_open((char *[]){(char *)path, NULL}, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR,
                         compare_names);
    if (!walk)
        return complain(EXIT_MISTAKE, "cannot read \"%s\": %s", path, strerror(errno));
    size_t count = suite->trials.count;
    enum exit_status status = EXIT_DONE;
    struct problem problem;
    for (FTSENT *entry; (entry = fts_read(walk));) {
        if (is_skipped(entry)) {
            fts_set(walk, entry, FTS_SKIP);
        } else if (!read_entry(suite, entry, &problem)) {
            log_line(LOG_ERROR, "%s", problem.text);
            status = EXIT_MISTAKE;
        }
    }
    fts_close(walk);
    if (status == EXIT_DONE && suite->trials.count == count)
        return complain(EXIT_MISTAKE, "there is no .test file in %s", path);
    return status;
}

/* Control characters would end the line, or be obeyed by a terminal. */
static void print_byte(char byte) {
    if ((unsigned char)byte >= ' ' || byte == '\t')
        putchar(byte);
    else
        printf("\\x%02X", (unsigned)byte);
}

/* In TAP an unescaped # begins a directive, such as one that excuses a failure. */
static void print_description(const char *text) {
    for (; *text; text++) {
        if (*text == '#' || *text == '\\')
            putchar('\\');
        print_byte(*text);
    }
}

static void print_comments(weir_text text) {
    for (size_t i = 0; i < text.size; i++) {
        (void)fputs("# ", stdout);
        for (; i < text.size && text.data[i] != '\n'; i++)
            print_byte(text.data[i]);
        putchar('\n');
    }
}

static enum verdict play_and_print(const struct trial *trial, size_t number, struct venue venue) {
    weir_buffer report = {0};
    enum verdict verdict = cell_play(trial, venue, &report);
    printf("%s %zu - ", verdict == VERDICT_PASSED ? "ok" : "not ok", number);
    print_description(trial->path);
    (void)fputs(": ", stdout);
    print_description(trial->name);
    putchar('\n');
    print_comments(buffer_text(&report));
    free(report.data);
    return verdict;
}

static enum exit_status play_all(const struct suite *suite, const struct arguments *arguments) {
    struct venue venue = {arguments_request(arguments, NULL), GREATER(arguments->threads, 1U)};
    size_t count = suite->trials.count, failed = 0;
    bool mistaken = false;
    printf("1..%zu\n", count);
    for (size_t i = 0; i < count; i++) {
        enum verdict verdict = play_and_print(&suite->trials.items[i], i + 1, venue);
        failed += verdict != VERDICT_PASSED;
        mistaken |= verdict == VERDICT_MISTAKEN;
    }
    if (failed)
        printf("# %zu of %zu failed\n", failed, count);
    return mistaken ? EXIT_MISTAKE : failed ? EXIT_FAILED : EXIT_DONE;
}

enum exit_status command_test(const struct arguments *arguments) {
    struct suite suite = {0};
    bool sound = arguments->words.count || read_tests(&suite, ".") == EXIT_DONE;
    for (size_t i = 0; i < arguments->words.count; i++)
        sound &= read_tests(&suite, arguments->words.items[i]) == EXIT_DONE;
    puts(sound ? "TAP version 13" : "TAP version 13\nBail out! The tests cannot be read.");
    enum exit_status status = sound ? play_all(&suite, arguments) : EXIT_MISTAKE;
    suite_free(&suite);
    return status;
}
