#ifndef HTTP_GUNZIP_H
#define HTTP_GUNZIP_H

#include <weir.h>

/* Appends what gzip data holds, but stops soon after `plain` has passed `most` bytes. False if the
 * data is broken or cut short. */
bool gunzip(weir_text packed, weir_buffer *plain, size_t most);

#endif
