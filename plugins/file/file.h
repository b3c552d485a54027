/* The two ends of the `file` connector. */
#ifndef FILE_FILE_H
#define FILE_FILE_H

#include <weir.h>

extern const weir_plugin file_source, file_sink;

#endif
