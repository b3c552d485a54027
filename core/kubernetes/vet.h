/* `weir check --cluster` for somebody else's pipeline. It runs none of their code, and looks at no
 * file or variable of this process for them. A stage that would need that is left to the workers,
 * and only its place in the graph is checked. */
#ifndef KUBERNETES_VET_H
#define KUBERNETES_VET_H

#include "kubernetes/tree.h"

/* The request is {revision, files, hasOwnImage}. Gives {revision, mistake} or
 * {revision, unchecked: [NAME]}. */
weir_value vet(struct arena *arena, weir_value request);

#endif
