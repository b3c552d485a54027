/* weir controller */
#include <errno.h>
#include <unistd.h>

#include "cli/commands.h"
#include "io/disk.h"

enum exit_status command_controller(const struct arguments *arguments) {
    struct arena arena = {0};
    char *program = path_from(&arena, disk_program_folder(&arena), "weir-controller");
    execv(program, (char *[]){program, NULL});
    complain(EXIT_MISTAKE,
             "cannot run %s: %s; it is built where nats.c and libmicrohttpd are installed", program,
             strerror(errno));
    arena_free(&arena);
    return EXIT_MISTAKE;
}
