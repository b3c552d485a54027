/* A URL with {field} in its path or query. A value is only ever data: it cannot choose the server,
 * add a parameter or leave its segment of the path. */
#ifndef URL_H
#define URL_H

#include <weir.h>

struct url_template {
    struct url_piece *pieces;
    size_t count;
};

/* In configure(). Says what is wrong with the template, or gives NULL. */
const char *url_compile(struct url_template *url, weir_host *host, const char *text);

/* The URL for a record, in scratch memory; or NULL, with the reason in `why`. */
const char *url_fill(const struct url_template *url, weir_host *host, const weir_record *record,
                     const char **why);

#endif
