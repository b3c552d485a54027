/* What can be asked about running pipelines. docs/operations.md lists it. */
#ifndef ADMIN_API_H
#define ADMIN_API_H

#include "admin/house.h"
#include "web/server.h"

struct answer api_answer_for(struct tenant *const *tenants, size_t count,
                             const struct question *question);
/* An answerer for all of a house's. */
struct answer api_answer(void *house, const struct question *question);

#endif
