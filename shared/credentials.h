/* The options for logging in and for TLS, which mean the same in every connector. */
#ifndef SHARED_CREDENTIALS_H
#define SHARED_CREDENTIALS_H

#include <weir.h>

/* Each is NULL unless it is given. */
struct credentials {
    const char *user, *password;
    const char *ca_file, *cert_file, *key_file;
};

/* In a client's configure(): a mistake if one is given without another that it needs. */
weir_status credentials_check(const struct credentials *given, weir_host *host);

#define CREDENTIAL_OPTION(at, member, kind, ...)                                                   \
    {                                                                                              \
        .name = #member, .type = WEIR_OPTION_##kind,                                               \
        .offset = (at) + offsetof(struct credentials, member), __VA_ARGS__                         \
    }

#define LOGIN_OPTIONS(at)                                                                          \
    CREDENTIAL_OPTION(at, user, TEXT, .help = "The name to log in with"),                          \
        CREDENTIAL_OPTION(at, password, TEXT, .flags = WEIR_SECRET,                                \
                          .help =                                                                  \
                              "Its password; write \"${NAME}\" to take it from the environment")

#define TLS_OPTIONS(at)                                                                            \
    CREDENTIAL_OPTION(at, ca_file, PATH, .help = "The authorities to trust, as PEM"),              \
        CREDENTIAL_OPTION(at, cert_file, PATH, .help = "This end's certificate, as PEM"),          \
        CREDENTIAL_OPTION(at, key_file, PATH, .help = "That certificate's private key")

#endif
