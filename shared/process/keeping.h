/* weir's side of one keeper: starting it, and a thread that logs its output and sees it end. */
#ifndef PROCESS_KEEPING_H
#define PROCESS_KEEPING_H

#include "child.h"

enum {
    LONGEST_LOG_LINE = 2048,
    LONGEST_FAULT = 256,
};

struct keeping {
    struct program *program;
    pid_t keeper; /* also its process group; 0 until it has been started */
    pthread_t thread;
    int socket, log, ended;
    int input_reader; /* weir's copy of the child's end, which tells what is left unread */
    char fault[LONGEST_FAULT];

    /* The thread's, until keeping_end(). */
    int status;
    char line[LONGEST_LOG_LINE];
    size_t line_size;
    char last_words[LONGEST_FAULT + 128];
};

/* Sets the child's descriptors. Gives 0 or an errno; either way keeping_end() must follow. */
int keeping_start(struct keeping *keeping, struct child *child, const struct launch *launch);
/* Kills whatever is left, waits for that, and closes the keeping's own descriptors. */
void keeping_end(struct keeping *keeping);

#endif
