#include "numaflow.h"

WEIR_EXPORT(&numaflow_source, &numaflow_map, &numaflow_reduce, &numaflow_sink)
