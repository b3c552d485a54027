/* latency RATE COUNT COMMAND...: sends the command COUNT records, RATE a second, and prints the
 * median, 99th percentile and greatest of the milliseconds that they took to come back.
 *
 * A record is timed from when it was due, so a stall counts against every record that it delays.
 */
#include <err.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define RECORD                                                                                     \
    "{\"bus\":\"bus-0001\",\"ts\":1714550400000,\"lat\":48.137154,\"lon\":11.576124,"              \
    "\"speed\":12.5,\"boarded\":3,\"alighted\":1,\"door\":2,\"line\":\"L7\",\"driver\":\"Kim\"}\n"

enum {
    RECORD_SIZE = sizeof RECORD - 1,
    MOST_AT_ONCE = 256,
    PAUSE_NS = 50000, /* between writes; it leaves the cores to the command */
};

struct trial {
    int to, from;
    double rate, start;
    size_t count;
};

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void send_records(const struct trial *trial, size_t count) {
    char bytes[MOST_AT_ONCE * RECORD_SIZE];
    for (size_t i = 0; i < count; i++)
        memcpy(bytes + i * RECORD_SIZE, RECORD, RECORD_SIZE);
    if (write(trial->to, bytes, count * RECORD_SIZE) != (ssize_t)(count * RECORD_SIZE))
        err(1, "cannot write");
}

/* Waits for bytes, and returns how many lines they end. */
static size_t receive_lines(const struct trial *trial) {
    char bytes[1 << 16];
    ssize_t size = read(trial->from, bytes, sizeof bytes);
    if (size <= 0)
        errx(1, "the command ended early");
    size_t lines = 0;
    for (ssize_t i = 0; i < size; i++)
        lines += bytes[i] == '\n';
    return lines;
}

static void *send_all(void *data) {
    const struct trial *trial = data;
    prctl(PR_SET_TIMERSLACK, 1UL);
    for (size_t sent = 0; sent < trial->count;) {
        size_t due = (size_t)((now() - trial->start) * trial->rate) + 1;
        size_t count = (due < trial->count ? due : trial->count) - sent;
        count = count < MOST_AT_ONCE ? count : MOST_AT_ONCE;
        send_records(trial, count);
        sent += count;
        nanosleep(&(struct timespec){.tv_nsec = PAUSE_NS}, NULL);
    }
    return NULL;
}

static pid_t start_command(struct trial *trial, char **command) {
    int in[2], out[2];
    if (pipe(in) || pipe(out))
        err(1, "cannot make a pipe");
    pid_t child = fork();
    if (child < 0)
        err(1, "cannot fork");
    if (child == 0) {
        dup2(in[0], STDIN_FILENO);
        dup2(out[1], STDOUT_FILENO);
        close(in[1]);
        close(out[0]);
        execvp(command[0], command);
        err(1, "cannot run %s", command[0]);
    }
    close(in[0]);
    close(out[1]);
    trial->to = in[1];
    trial->from = out[0];
    return child;
}

static int compare(const void *left, const void *right) {
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

int main(int argc, char **argv) {
    if (argc < 4)
        errx(2, "usage: latency RATE COUNT COMMAND...");
    struct trial trial = {.rate = strtod(argv[1], NULL), .count = strtoul(argv[2], NULL, 10)};
    double *taken = trial.rate > 0 && trial.count ? calloc(trial.count, sizeof *taken) : NULL;
    if (!taken)
        errx(2, "RATE or COUNT is out of range");
    pid_t child = start_command(&trial, argv + 3);
    /* Start-up is no part of the measurement. */
    send_records(&trial, 1);
    while (!receive_lines(&trial))
        continue;

    trial.start = now();
    pthread_t sender;
    if (pthread_create(&sender, NULL, send_all, &trial))
        errx(1, "cannot start a thread");
    for (size_t received = 0; received < trial.count;) {
        size_t lines = receive_lines(&trial);
        double elapsed = now() - trial.start;
        for (; lines && received < trial.count; lines--, received++)
            taken[received] = (elapsed - (double)received / trial.rate) * 1e3;
    }
    pthread_join(sender, NULL);
    kill(child, SIGTERM);
    waitpid(child, NULL, 0);

    qsort(taken, trial.count, sizeof *taken, compare);
    printf("%f %f %f\n", taken[trial.count / 2], taken[trial.count * 99 / 100],
           taken[trial.count - 1]);
    free(taken);
    return 0;
}
