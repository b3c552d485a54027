#include "admin/shown.h"

#include "base/text.h"
#include "record/value.h"

#define HIDDEN "(hidden)"
#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_-"

/* For what no plugin has declared secret, such as a header or a script's own group. */
static const char *const secret_words[] = {"auth",  "cookie",  "credential", "passw", "secret",
                                           "token", "api_key", "api-key",    "apikey"};

static bool sounds_secret(const char *name) {
    for (size_t i = 0; name && i < COUNT_OF(secret_words); i++)
        if (strcasestr(name, secret_words[i]))
            return true;
    return false;
}

/* As "--token=x" and "Authorization: x" do. */
static bool assigns_secret(const char *text) {
    for (size_t i = 0; i < COUNT_OF(secret_words); i++) {
        for (const char *at = text; (at = strcasestr(at, secret_words[i]));) {
            at += strspn(at, NAME_LETTERS);
            if ((*at == '=' && at[1] != '=') || (*at == ':' && at[1] == ' '))
                return true;
        }
    }
    return false;
}

/* In a list, the name is the first of a pair, or the flag before it. `before` may be NULL. */
static bool is_secret(const struct setting *item, const struct setting *before) {
    if (item->secret || item->name)
        return item->secret || sounds_secret(item->name);
    if (item->type == SETTING_LIST && item->count == 2)
        return sounds_secret(item->first->text);
    const char *flag = before ? before->text : NULL;
    return flag && *flag == '-' && !strchr(flag, '=') && sounds_secret(flag);
}

/* A URL's user, password and query. */
static const char *without_credentials(struct arena *arena, const char *text) {
    const char *start = strstr(text, "://");
    if (!start)
        return text;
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
    if (setting->text) {
        const char *text =
            without_credentials(arena, setting->written ? setting->written : setting->text);
        return weir_string(text_made_utf8(arena, weir_str(assigns_secret(text) ? HIDDEN : text)));
    }
    size_t count = 0;
    const struct setting *before = NULL;
    EACH_SETTING (item, setting) {
        items[count] = is_secret(item, before) ? value_string(HIDDEN) : shown_settings(arena, item);
        members[count] = (struct member){item->name, items[count]};
        count++;
        before = item;
    }
    return setting->type == SETTING_GROUP ? value_record(arena, members, count)
                                          : weir_array(items, count);
}
