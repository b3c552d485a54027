#include "url.h"

#include <ctype.h>
#include <stdlib.h>

static void decode(char *text) {
    char *out = text;
    for (const char *in = text; *in; in++) {
        if (*in == '%' && isxdigit((unsigned char)in[1]) && isxdigit((unsigned char)in[2])) {
            *out++ = (char)strtol((char[]){in[1], in[2], '\0'}, NULL, 16);
            in += 2;
        } else {
            *out++ = *in;
        }
    }
    *out = '\0';
}

/* Each of these cuts its text into pieces. */
static void read_login(struct url *url, char *text) {
    char *colon = strchr(text, ':');
    if (colon) {
        *colon = '\0';
        decode(colon + 1);
        url->password = colon + 1;
    }
    decode(text);
    url->user = text;
}

static bool read_place(struct url *url, char *text) {
    bool bracketed = *text == '[';
    text += bracketed;
    char *end = text + strcspn(text, bracketed ? "]/?# " : ":/?#, "), *rest = end;
    if (end == text || (bracketed && *rest++ != ']'))
        return false;
    if (*rest == ':') {
        unsigned long port = isdigit((unsigned char)rest[1]) ? strtoul(rest + 1, &rest, 10) : 0;
        if (!port || port > UINT16_MAX)
            return false;
        url->port = (uint16_t)port;
    }
    bool is_all = !*rest || strcmp(rest, "/") == 0;
    *end = '\0';
    url->host = text;
    return is_all;
}

weir_status url_parse(struct url *url, weir_host *host, const char *text, const char *plain,
                      const char *secure) {
    size_t size = strlen(text) + 1;
    char *rest = memcpy(weir_scratch(host, size), text, size), *scheme_end = strstr(rest, "://");
    const char *scheme = plain;
    if (scheme_end) {
        *scheme_end = '\0';
        scheme = rest;
        rest = scheme_end + strlen("://");
    }
    *url = (struct url){.secure = strcmp(scheme, secure) == 0};
    char *at_sign = scheme_end ? strrchr(rest, '@') : NULL;
    if (at_sign) {
        *at_sign = '\0';
        read_login(url, rest);
        rest = at_sign + 1;
    }
    if ((url->secure || strcmp(scheme, plain) == 0) && !strchr(rest, '@') && read_place(url, rest))
        return WEIR_OK;
    return weir_mistake(host, "url", "url must be %s://HOST[:PORT] or %s://HOST[:PORT]", plain,
                        secure);
}
