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
             "cannot run %s: %s; it needs the package weir-cluster, or a build with nats.c and "
             "libmicrohttpd",
             program, strerror(errno));
    arena_free(&arena);
    return EXIT_MISTAKE;
}
