/* A worker: one process's share of a pipeline that a cluster runs.
 *
 * Twice a second it renews its lease, and reads the charter and the roster. Then it starts the
 * tasks that fall to it, and stops those that do not.
 */
#ifndef CLUSTER_WORKER_H
#define CLUSTER_WORKER_H

#include "cluster/task.h"
#include "cluster/terms.h"
#include "io/stamps.h"

struct worker;

/* `host` has the whole plan, made from `files`; its pilot stops the worker. It takes a folder of
 * its own in the plan's state folder. NULL with the host's failure, and `outcome`. */
struct worker *worker_open(struct run *host, const struct cluster_terms *terms,
                           const struct stamps *files, enum outcome *outcome);
/* Until the pipeline is over, or the worker is stopped or fails. */
enum outcome worker_run(struct worker *worker);
void worker_close(struct worker *worker);

/* Where its control socket belongs. */
const char *worker_folder(const struct worker *worker);

/* The rest are for any thread. */

/* Whether it has its lease, and its tables. */
bool worker_is_running(struct worker *worker);
const struct depot *worker_depot(const struct worker *worker);
const struct layout *worker_layout(const struct worker *worker);
const char *worker_id(const struct worker *worker);
/* Its tasks by number, with NULL for those that it does not have. They stay until worker_leave().
 */
struct task *const *worker_enter(struct worker *worker, size_t *count);
void worker_leave(struct worker *worker);

#endif
