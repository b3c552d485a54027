/* The keeper: weir's own executable under another name, which runs one program and outlives weir
 * just long enough to end it. The program has the keeper's standard streams and process group.
 *
 * On KEEPER_SOCKET it receives a `struct keeper_job`, and then strings that each end in a NUL: the
 * directory, the arguments, and variables as NAME=value. Any further byte has it kill the program,
 * and so does the end of the stream. Once all descendants are gone it sends a `struct
 * keeper_report`.
 */
#ifndef PROCESS_KEEPER_H
#define PROCESS_KEEPER_H

#include <stdint.h>

#define KEEPER_NAME "weir-keeper"

enum {
    KEEPER_SOCKET = 3,
};

struct keeper_job {
    uint32_t size; /* of the strings */
    uint32_t argument_count;
    int32_t linger; /* milliseconds that the program has left once weir has died */
};

struct keeper_report {
    int32_t status; /* as from waitpid(), or -1 if the keeper killed the program */
};

_Noreturn void keeper_main(void);

#endif
