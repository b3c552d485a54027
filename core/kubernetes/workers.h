/* The pods that run a pipeline. */
#ifndef KUBERNETES_WORKERS_H
#define KUBERNETES_WORKERS_H

#include "kubernetes/objects.h"

#define PIPELINE_FILE "pipeline.conf"

/* One version of a Pipeline. */
struct release {
    weir_value pipeline, login, image;
    weir_value revision; /* workers that differ in it cannot run together */
};

struct release release_of(struct arena *arena, weir_value pipeline, weir_value login,
                          const char *usual_image);
/* Its files, by name. */
weir_value release_files(struct arena *arena, const struct release *release);
/* The Secret, the ConfigMap and the Vertices. */
weir_value release_objects(struct arena *arena, const struct release *release,
                           const char *password);

/* The Pipeline's identity in JetStream. */
weir_value cluster_name(struct arena *arena, weir_value pipeline);
/* Those of a pipeline's pods that run, or may yet. */
weir_value live_workers(struct arena *arena, const struct world *world, weir_value neighbour,
                        weir_value pipeline_name);
/* Why a pod cannot do its work, or NULL. */
const char *worker_trouble(struct arena *arena, weir_value pod);

#endif
