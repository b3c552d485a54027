#include "cli/arguments.h"

#include <stdio.h>

#include "base/log.h"
#include "engine/engine.h"

enum {
    MOST_THREADS = 256
};

static const struct flag_syntax {
    enum flag flag;
    const char *name, *value, *help;
} syntax[] = {
    {FLAG_SET, "--set", "STAGE.OPTION=VALUE", "Set an option, in place of the file's"},
    {FLAG_STATE, "--state", "DIR", "Keep state here (default: NAME.state beside NAME.conf)"},
    {FLAG_PLUGINS, "--plugins", "DIR", "Look for plugins here first"},
    {FLAG_FRESH, "--fresh", NULL, "Discard the state and start over"},
    {FLAG_DRAIN, "--drain", NULL, "On SIGINT or SIGTERM, fire open windows before stopping"},
    {FLAG_THREADS, "--threads", "N", "Use N worker threads (default: one per core, up to 8)"},
    {FLAG_QUIET, "--quiet", NULL, "Print only warnings and errors"},
    {FLAG_LOG_LEVEL, "--log-level", "LEVEL", "Print from this level up: info, warning or error"},
    {FLAG_LOG_FORMAT, "--log-format", "FORMAT", "Print messages as text or json"},
    {FLAG_UI, "--ui", "[HOST:]PORT", "Serve a page, a JSON API and /metrics"},
    {FLAG_WATCH, "--watch", NULL, "Reload when the pipeline or one of its plugins is edited"},
    {FLAG_CLUSTER, "--cluster", "URL", "The cluster's NATS servers, with commas; or env:VARIABLE"},
    {FLAG_CLUSTER_NAME, "--cluster-name", "NAME", "The pipeline's name there (default: its own)"},
    {FLAG_MACHINE, "--machine", "NAME", "This worker's machine, for pins (default: the host name)"},
    {FLAG_PARTS, "--parts", "NAME,...", "Have this worker take only these parts of the pipeline"},
    {FLAG_FOR_CLUSTER, "--cluster", NULL, "Check it for a cluster, and print its parts"},
    {FLAG_DOT, "--dot", NULL, "Print the graph for Graphviz"},
    {FLAG_MARKDOWN, "--markdown", NULL, "Print the reference page of the stock plugins"},
    {FLAG_HELP, "--help", NULL, "Print this"},
};

static const struct flag_syntax *find_flag(const char *word, unsigned allowed,
                                           struct problem *problem) {
    weir_text name =
        strcmp(word, "-h") == 0 ? weir_str("--help") : (weir_text){word, strcspn(word, "=")};
    struct nearest nearest = {word};
    for (const struct flag_syntax *flag = syntax; flag < syntax + COUNT_OF(syntax); flag++) {
        if (!(flag->flag & allowed))
            continue;
        if (text_is(name, flag->name))
            return flag;
        nearest_offer(&nearest, weir_str(flag->name));
    }
    problem_set(problem, "unknown flag %.*s%s", SHOWN(name), nearest_hint(&nearest).text);
    return NULL;
}

static bool take_log_level(struct arguments *arguments, const char *value,
                           struct problem *problem) {
    static const char *const names[] = {LOG_LEVEL_NAMES};
    for (arguments->log_level = LOG_INFO; arguments->log_level <= LOG_ERROR; arguments->log_level++)
        if (strcmp(value, names[arguments->log_level]) == 0)
            return true;
    return FAIL(problem, "--log-level takes info, warning or error");
}

static bool names_variable(const char *word) {
    return strncmp(word, "env:", strlen("env:")) == 0;
}

/* A password on the command line would show in the list of processes. */
static bool take_cluster(struct arguments *arguments, const char *value, struct problem *problem) {
    const char *urls = arguments->cluster.urls =
        names_variable(value) ? getenv(value + strlen("env:")) : value;
    if (!urls)
        return FAIL(problem, "--cluster: the variable %s is not set", value + strlen("env:"));
    return strncmp(urls, "nats://", strlen("nats://")) == 0 ||
           strncmp(urls, "tls://", strlen("tls://")) == 0 ||
           FAIL(problem, "--cluster takes nats://HOST:PORT or tls://HOST:PORT");
}

static bool take_value(struct arguments *arguments, enum flag flag, const char *value,
                       struct problem *problem) {
    if (flag == FLAG_SET)
        VECTOR_PUSH(arguments->overrides) = value;
    else if (flag == FLAG_PLUGINS)
        VECTOR_PUSH(arguments->plugin_folders) = value;
    else if (flag == FLAG_STATE)
        arguments->state = value;
    else if (flag == FLAG_UI)
        arguments->ui = value;
    else if (flag == FLAG_CLUSTER_NAME)
        arguments->cluster.name = value;
    else if (flag == FLAG_MACHINE)
        arguments->cluster.machine = value;
    else if (flag == FLAG_PARTS)
        arguments->cluster.parts = value;
    if (flag == FLAG_CLUSTER)
        return take_cluster(arguments, value, problem);
    if (flag == FLAG_LOG_LEVEL)
        return take_log_level(arguments, value, problem);
    if (flag == FLAG_LOG_FORMAT)
        return (arguments->logs_json = strcmp(value, "json") == 0) || strcmp(value, "text") == 0 ||
               FAIL(problem, "--log-format takes text or json");
    if (flag != FLAG_THREADS)
        return true;
    char *end;
    arguments->threads = strtoul(value, &end, 10);
    return (!*end && arguments->threads >= 1 && arguments->threads <= MOST_THREADS) ||
           FAIL(problem, "--threads takes a number from 1 to %d", MOST_THREADS);
}

bool arguments_parse(struct arguments *arguments, char **words, unsigned allowed,
                     struct problem *problem) {
    for (; *words; words++) {
        if (**words != '-' || !(*words)[1]) {
            VECTOR_PUSH(arguments->words) = *words;
            continue;
        }
        const struct flag_syntax *flag = find_flag(*words, allowed | FLAG_HELP, problem);
        if (!flag)
            return false;
        arguments->flags |= flag->flag;
        const char *equals = strchr(*words, '=');
        /* A worker's command line is also right for a check, which needs no server. */
        if (flag->flag == FLAG_FOR_CLUSTER) {
            words += !equals && words[1] && (strstr(words[1], "://") || names_variable(words[1]));
            continue;
        }
        if (!flag->value && equals)
            return FAIL(problem, "%s takes no value", flag->name);
        if (flag->flag == FLAG_QUIET)
            arguments->log_level = LOG_WARNING;
        if (!flag->value)
            continue;
        const char *value = equals ? equals + 1 : *++words;
        if (!value || !*value)
            return FAIL(problem, "write %s %s", flag->name, flag->value);
        if (!take_value(arguments, flag->flag, value, problem))
            return false;
    }
    return true;
}

void arguments_free(struct arguments *arguments) {
    free(arguments->words.items);
    free(arguments->overrides.items);
    free(arguments->plugin_folders.items);
}

void arguments_explain(unsigned flags) {
    for (const struct flag_syntax *flag = syntax; flag < syntax + COUNT_OF(syntax); flag++)
        if (flag->flag & flags)
            printf("  %s %-*s %s\n", flag->name, 24 - (int)strlen(flag->name),
                   flag->value ? flag->value : "", flag->help);
}

struct plan_request arguments_request(const struct arguments *arguments, const char *path) {
    return (struct plan_request){.api = engine_api(),
                                 .path = path,
                                 .state_folder = arguments->state,
                                 .overrides = arguments->overrides.items,
                                 .override_count = arguments->overrides.count,
                                 .plugin_folders = arguments->plugin_folders.items,
                                 .plugin_folder_count = arguments->plugin_folders.count};
}

struct plan *load_or_complain(struct plan_request request) {
    struct problem problem;
    struct plan *plan = plan_load(&request, &problem);
    if (!plan)
        log_line(LOG_ERROR, "%s", problem.text);
    return plan;
}

enum exit_status complain(enum exit_status status, const char *format, ...) {
    struct problem problem;
    va_list arguments;
    va_start(arguments, format);
    problem_vset(&problem, format, arguments);
    va_end(arguments);
    log_line(LOG_ERROR, "weir: %s", problem.text);
    return status;
}
