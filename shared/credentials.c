#include "credentials.h"

weir_status credentials_check(const struct credentials *given, weir_host *host) {
    if (given->password && !given->user)
        return weir_mistake(host, "password", "a password needs a user");
    if (!given->cert_file != !given->key_file)
        return weir_mistake(host, given->cert_file ? "cert_file" : "key_file",
                            "cert_file and key_file go together");
    return WEIR_OK;
}
