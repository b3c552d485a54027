/* Opening a .so file so that it can be replaced while it is in use. */
#ifndef PLUGIN_NATIVE_H
#define PLUGIN_NATIVE_H

#include "base/problem.h"

struct native {
    void *handle; /* dlopen()'s, or NULL */
    int copy;     /* -1 if it runs from the file itself */
};

/* With `from_copy` it runs from a copy in memory. Then writing over the file does no harm, and
 * opening it again gives the new version beside the old. */
bool native_open(struct native *library, const char *path, bool from_copy, struct problem *problem);
/* For any that is zeroed or was given to native_open(). */
void native_close(const struct native *library);

/* A symbol of one of weir's own modules, which stays loaded. NULL, with the problem. */
const void *native_module(const char *file, const char *symbol, struct problem *problem);

#endif
