/* Socket addresses as a pipeline writes them: "[HOST:]PORT", with an IPv6 host in brackets. */
#ifndef SHARED_ADDRESS_H
#define SHARED_ADDRESS_H

#include <netdb.h>
#include <weir.h>

enum {
    ADDRESS_HOST = 256,
    ADDRESS_NAME = ADDRESS_HOST + sizeof "[]:65535"
};

struct address {
    const char *text; /* the option */

    /* The rest is set by address_parse(). */
    char host[ADDRESS_HOST], port[sizeof "65535"];
    char name[ADDRESS_NAME]; /* for messages */
};

/* The option `listen`, given the address's offset in the instance. */
#define LISTEN_OPTION(at, option_flags)                                                            \
    {                                                                                              \
        .name = "listen", .type = WEIR_OPTION_TEXT, .offset = (at), .flags = (option_flags),       \
        .help = "\"[HOST:]PORT\" to listen on; with no host, only this machine can reach it"       \
    }

/* Reads the text; false if it is no address. The host is loopback unless one is given. */
bool address_parse(struct address *address);

/* The same for this option, whose port may not be 0. */
weir_status address_configure(struct address *address, weir_host *host, const char *option);

/* Of the addresses of a name such as localhost, the one to use alone: IPv4 if there is one. */
const struct addrinfo *address_choose(const struct addrinfo *places);

/* A non-blocking socket of this type that is bound, and listens if it is a SOCK_STREAM; or -1, with
 * the cause. */
int address_bind(const struct address *address, int type, const char **cause);

/* The same in open(). -1 after weir_fail(). */
int address_listen(const struct address *address, weir_host *host, int type);

/* Writes a socket's address as "HOST:PORT". */
weir_text address_print(char name[ADDRESS_NAME], const struct sockaddr_storage *address);

#endif
