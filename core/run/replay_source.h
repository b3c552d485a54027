/* The source that reads one stage's lines of rejected.jsonl. */
#ifndef RUN_REPLAY_SOURCE_H
#define RUN_REPLAY_SOURCE_H

#include <weir/plugin.h>

extern const weir_plugin replay_source;

#endif
