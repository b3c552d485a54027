/* The pipelines' counts in Prometheus's text format. */
#ifndef ADMIN_METRICS_H
#define ADMIN_METRICS_H

#include "admin/tenant.h"

#define METRICS_TYPE "text/plain; version=0.0.4; charset=utf-8"

void metrics_write(weir_buffer *out, struct tenant *const *tenants, size_t count);

#endif
