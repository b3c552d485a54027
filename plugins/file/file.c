#include "file.h"

WEIR_EXPORT(&file_source, &file_sink)
