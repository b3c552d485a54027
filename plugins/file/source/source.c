/* The `file` source: its options, and the choice between reading once and following. */
#include <strings.h>
#include <sys/stat.h>

#include "../file.h"
#include "finite.h"
#include "follow.h"

struct source {
    const char *path, *encoding;
    int64_t rescan;

    bool follows;
    struct finite finite;
    struct follower follower;
};

static const weir_option options[] = {
    WEIR_OPTION(struct source, path, PATTERN, .flags = WEIR_REQUIRED,
                .help = "A file, a glob, a pipe, or \"-\" for standard input"),
    WEIR_OPTION(struct source, encoding, TEXT, .fallback = "UTF-8", .flags = WEIR_DEFINES_STATE,
                .help = "Any that `iconv -l` lists; a byte-order mark overrules it"),
    WEIR_OPTION(struct source, rescan, DURATION, .fallback = "10s", .min = 1,
                .help = "With `follow`: how often to look for changes that the system does not "
                        "report, as on a network drive"),
    {0},
};

/* A file whose very name is the pattern, such as "export [1].csv", wins over its matches. */
static const char *prefer_literal(weir_host *host, const char *pattern, const char *literal) {
    struct stat status;
    if (stat(literal, &status) != 0)
        return pattern;
    char *escaped = weir_scratch(host, 2 * strlen(literal) + 1), *out = escaped;
    for (const char *at = literal; *at; at++) {
        if (strchr("\\" WILDCARDS, *at))
            *out++ = '\\';
        *out++ = *at;
    }
    *out = '\0';
    return escaped;
}

/* For a glob that names no extension, such as all of a folder. */
static weir_status suggest_format_of_matches(weir_host *host, const char *pattern,
                                             weir_setup *setup) {
    glob_t matches;
    weir_status status = pattern_match(host, pattern, &matches);
    for (size_t i = 0; status == WEIR_OK && !setup->format && i < matches.gl_pathc; i++)
        path_suggest_format(matches.gl_pathv[i], setup);
    globfree(&matches);
    return status;
}

static weir_status configure(void *self, weir_host *host, weir_setup *setup) {
    struct source *source = self;
    if (!*path_base(source->path))
        return weir_mistake(host, "path", "the path must name a file, or several as in \"*.csv\"");
    const char *encoding = source->encoding;
    if (strcasecmp(encoding, "UTF-8") == 0 || strcasecmp(encoding, "UTF8") == 0)
        encoding = NULL;
    else if (!encoding_exists(encoding))
        return weir_mistake(host, "encoding",
                            "unknown encoding \"%s\"; `iconv -l` lists them, such as "
                            "\"WINDOWS-1252\" and \"UTF-16\"",
                            encoding);

    const char *literal = pattern_unescape(host, source->path, strlen(source->path));
    const char *pattern = prefer_literal(host, source->path, literal);
    bool stream = path_is_stream(literal);
    path_suggest_format(literal, setup);
    if (stream) {
        setup->traits &= ~(uint32_t)WEIR_REPLAYS;
        setup->caveat = "what came through a pipe cannot be read again";
    }
    source->follows = weir_about(host)->endless && !stream;
    if (source->follows)
        follower_init(&source->follower, host, pattern, encoding, source->rescan);
    else
        finite_init(&source->finite, host, pattern, encoding, stream);
    /* A followed glob's matches change, and its format must not. */
    return setup->format || source->follows ? WEIR_OK
                                            : suggest_format_of_matches(host, pattern, setup);
}

static weir_value save(void *self, weir_host *host, void *state) {
    const struct source *source = self;
    weir_value *items = weir_scratch(host, 2 * sizeof *items);
    items[0] = weir_bool(source->follows);
    items[1] = source->follows ? follower_save(&source->follower) : finite_save(&source->finite);
    return weir_array(items, 2);
}

static weir_status load(void *self, weir_host *host, void *state, weir_value saved) {
    struct source *source = self;
    if (saved.type != WEIR_ARRAY || saved.size != 2 || saved.items[0].integer != source->follows)
        return weir_fail(host, "`follow` has changed since the checkpoint");
    return source->follows ? follower_load(&source->follower, saved.items[1])
                           : finite_load(&source->finite, saved.items[1]);
}

static weir_status open_source(void *self, weir_host *host) {
    struct source *source = self;
    return source->follows ? follower_open(&source->follower) : finite_open(&source->finite);
}

static weir_status read_source(void *self, weir_host *host) {
    struct source *source = self;
    return source->follows ? follower_read(&source->follower) : finite_read(&source->finite);
}

static void close_source(void *self, weir_host *host) {
    struct source *source = self;
    if (source->follower.host)
        follower_close(&source->follower);
    if (source->finite.host)
        finite_close(&source->finite);
}

const weir_plugin file_source = {
    WEIR_DESCRIPTOR,
    .kind = WEIR_SOURCE,
    .traits = WEIR_FORMATTED | WEIR_REPLAYS,
    .name = "file",
    .summary = "Reads or follows files, compressed or not, and pipes",
    .options = options,
    .self_size = sizeof(struct source),
    .configure = configure,
    .open = open_source,
    .close = close_source,
    .state = {.size = 1, .save = save, .load = load},
    .read = read_source,
};
