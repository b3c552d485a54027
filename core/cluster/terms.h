/* What the command line says of a cluster. */
#ifndef CLUSTER_TERMS_H
#define CLUSTER_TERMS_H

struct cluster_terms {
    const char *urls;    /* NULL for no cluster */
    const char *name;    /* in place of the pipeline's, or NULL */
    const char *machine; /* in place of the host's name, or NULL */
    const char *parts;   /* that a worker takes, separated by commas; NULL for all */
};

#endif
