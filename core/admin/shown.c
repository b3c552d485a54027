#include "admin/shown.h"

#include "base/text.h"
#include "record/value.h"

#define HIDDEN "(hidden)"

/* For what no plugin has declared secret, such as a header or a script's own group. */
static bool sounds_secret(const char *name) {
    static const char *const words[] = {"auth",  "cookie",  "credential", "passw", "secret",
                                        "token", "api_key", "api-key",    "apikey"};
    for (size_t i = 0; name && i < COUNT_OF(words); i++)
        if (strcasestr(name, words[i]))
            return true;
    return false;
}

/* A URL's user, password and query. */
static const char *without_credentials(struct arena *arena, const char *text) {
    const char *start = strstr(text, "://");
    if (!start)
        return strcasestr(text, "password=") ? HIDDEN : text;
    start += strlen("://");
    const char *at_sign = strrchr(start, '@'), *query = strchr(start, '?');
    const char *host = at_sign ? at_sign : start;
    if (query && query < host)
        return arena_printf(arena, "%.*s" HIDDEN, (int)(start - text), text);
    return arena_printf(arena, "%.*s%s%.*s%s", (int)(start - text), text, at_sign ? HIDDEN : "",
                        (int)strcspn(host, "?"), host, query ? "?" HIDDEN : "");
}

weir_value shown_settings(struct arena *arena, const struct setting *setting) {
    weir_value *items = ARENA_NEW(arena, weir_value, setting->count);
    struct member *members = ARENA_NEW(arena, struct member, setting->count);
    if (setting->type == SETTING_BOOL || setting->type == SETTING_NUMBER)
        return setting_value(arena, setting);
    if (setting->text)
        return weir_string(text_made_utf8(
            arena, weir_str(without_credentials(arena, setting->written ? setting->written
                                                                        : setting->text))));
    size_t count = 0;
    EACH_SETTING (item, setting) {
        items[count] = item->secret || sounds_secret(item->name) ? value_string(HIDDEN)
                                                                 : shown_settings(arena, item);
        members[count] = (struct member){item->name, items[count]};
        count++;
    }
    return setting->type == SETTING_GROUP ? value_record(arena, members, count)
                                          : weir_array(items, count);
}
