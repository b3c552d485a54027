/* What a worker settles before it takes tasks: its folders, and the charter. */
#ifndef CLUSTER_ADMISSION_H
#define CLUSTER_ADMISSION_H

#include "cluster/roster.h"

/* Makes a folder, and gives a descriptor that holds its flock(); or -1 with the problem, and with
 * EWOULDBLOCK if another has that. */
int folder_lock(const char *folder, int how, struct problem *problem);

/* A worker's folder, among those of the others that share the machine's state folder. */
struct quarters {
    char *folder;
    bool is_first;
    int locks[2]; /* the state folder's keeps a run on one machine out */
};

/* Follow it with quarters_leave(), whatever it returns. */
bool quarters_take(struct quarters *quarters, const char *state_folder, struct problem *problem);
void quarters_leave(struct quarters *quarters);

enum admission {
    ADMITTED,
    ADMISSION_FAILED,  /* this and the rest with the caller's problem */
    ADMISSION_BARRED,  /* while workers of another version run */
    ADMISSION_REFUSED, /* the state does not fit */
};

/* Makes what is missing in JetStream, and makes the charter this version's. Sets `founded`. */
enum admission admission_seek(struct caller *caller, const struct layout *layout,
                              const char *version, int64_t *founded);

#endif
