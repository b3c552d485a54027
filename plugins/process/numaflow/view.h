/* A private view of /var, in which a function finds the fixed paths that Numaflow's SDKs use.
 *
 * A folder stands in for /var in the function's mount namespace. It has `run/numaflow` and
 * `numaflow` of its own, and everything else in it leads to the real thing, which is never written.
 */
#ifndef NUMAFLOW_VIEW_H
#define NUMAFLOW_VIEW_H

#include <limits.h>
#include <weir.h>

/* Within the folder. */
#define VIEW_SOCKETS "run/numaflow"
#define VIEW_SIDE_INPUTS "numaflow/side-inputs"

/* Zero is none. */
struct view {
    char folder[PATH_MAX];
    weir_buffer mounts; /* "/var/NAME" and a NUL, for each folder of the real /var */
    char user_map[32], group_map[32];
    int *refusal; /* shared with the child: the errno with which view_enter() failed, or 0 */
};

/* Makes the folder `name` in `parent`, in place of any that is there. False with errno. */
bool view_make(struct view *view, const char *parent, const char *name);
/* A launch's before_exec(). */
int view_enter(void *view);
void view_remove(struct view *view);

#endif
