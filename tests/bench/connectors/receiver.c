/* receiver PORT [FILE]: answers each request with 200, once its body is in the file and synced. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <microhttpd.h>
#include <stdlib.h>
#include <unistd.h>

static int file = -1;

static enum MHD_Result handle(void *response, struct MHD_Connection *connection, const char *path,
                              const char *method, const char *version, const char *bytes,
                              size_t *size, void **begun) {
    if (!*begun) {
        *begun = connection;
        return MHD_YES;
    }
    size_t piece = *size;
    *size = 0;
    if (piece)
        return file < 0 || write(file, bytes, piece) == (ssize_t)piece ? MHD_YES : MHD_NO;
    return file < 0 || fdatasync(file) == 0 ? MHD_queue_response(connection, 200, response)
                                            : MHD_NO;
}

int main(int count, char **arguments) {
    if (count < 2 ||
        (count > 2 &&
         (file = open(arguments[2], O_WRONLY | O_CREAT | O_TRUNC | O_APPEND, 0600)) < 0))
        return 1;
    struct sockaddr_in address = {
        AF_INET, htons((uint16_t)strtol(arguments[1], NULL, 10)), {htonl(INADDR_LOOPBACK)}};
    /* With a thread for each connection, the file system can join their syncs. */
    if (!MHD_start_daemon(
            MHD_USE_AUTO_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION, 0, NULL, NULL, handle,
            MHD_create_response_from_buffer(0, "", MHD_RESPMEM_PERSISTENT), MHD_OPTION_SOCK_ADDR,
            &address, MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)64 * 1024, MHD_OPTION_END))
        return 1;
    pause();
}
