#include "aggregate.h"

#include <ctype.h>
#include <stdio.h>

#include "list.h"

static const struct function *const functions[] = {
    &count_rows_function, &count_function,      &sum_function,      &min_function,
    &max_function,        &avg_function,        &first_function,    &last_function,
    &distinct_function,   &collect_function,    &start_function,    &end_function,
    &duration_function,   &percentile_function, &fired_by_function, &place_function,
};

enum {
    FUNCTION_COUNT = sizeof functions / sizeof(const struct function *),
    VALUE_SHOWN = 40 /* bytes */
};

/* An aggregate as it is written: name(argument). */
struct call {
    const char *option; /* for mistakes */
    char *name, *argument;
};

static char *trimmed(char *text) {
    while (isspace((unsigned char)*text))
        text++;
    for (char *end = text + strlen(text); end > text && isspace((unsigned char)end[-1]);)
        *--end = '\0';
    return text;
}

static char *joined(weir_host *host, const char *head, const char *tail) {
    size_t size = strlen(head) + strlen(tail) + 1;
    char *text = weir_scratch(host, size);
    (void)snprintf(text, size, "%s%s", head, tail);
    return text;
}

/* False after a mistake. */
static bool split_call(weir_host *host, const char *written, struct call *call) {
    char *text = trimmed(joined(host, written, ""));
    char *open = strchr(text, '('), *close = strrchr(text, ')');
    if (!open || !close || close[1]) {
        weir_mistake(host, call->option,
                     "\"%s\" is no aggregate; write one like \"sum(field)\" or \"count()\"",
                     written);
        return false;
    }
    *open = *close = '\0';
    call->name = trimmed(text);
    call->argument = trimmed(open + 1);
    return true;
}

/* NULL after a mistake. */
static const struct function *find_function(weir_host *host, const struct call *call) {
    const char *names[FUNCTION_COUNT];
    bool known = false;
    for (size_t i = 0; i < FUNCTION_COUNT; i++) {
        names[i] = functions[i]->name;
        if (strcmp(names[i], call->name) != 0)
            continue;
        if ((functions[i]->argument == TAKES_NOTHING) == !*call->argument)
            return functions[i];
        known = true;
    }
    if (known)
        weir_mistake(host, call->option, "%s() takes %s", call->name,
                     *call->argument ? "no field" : "a field");
    else
        weir_mistake(host, call->option, "there is no aggregate \"%s\"; did you mean \"%s\"?",
                     call->name, weir_nearest(host, call->name, names, FUNCTION_COUNT));
    return NULL;
}

/* Takes ", 95" off the argument. */
static weir_status take_percent(weir_host *host, struct call *call, double *percent) {
    char *comma = strrchr(call->argument, ',');
    weir_value number = weir_absent();
    if (comma) {
        *comma = '\0';
        call->argument = trimmed(call->argument);
        number = weir_number(host, weir_string(weir_str(trimmed(comma + 1))));
    }
    *percent = weir_real(number);
    if (number.type == WEIR_ABSENT || *percent < 0 || *percent > 100 || !*call->argument)
        return weir_mistake(host, call->option,
                            "percentile() takes a field and a number from 0 to 100, as in "
                            "\"percentile(speed, 95)\"");
    return WEIR_OK;
}

static const struct sample *sample_for(struct aggregates *aggregates, weir_host *host,
                                       const char *name, const struct function *function) {
    struct input *input = aggregates->inputs, *end = input + aggregates->input_count;
    while (input < end && strcmp(input->field->name, name) != 0)
        input++;
    if (input == end) {
        *input = (struct input){weir_field_named(host, name, WEIR_NEEDED), function};
        aggregates->input_count++;
    }
    if (function->argument > input->strictest->argument)
        input->strictest = function;
    return &input->sample;
}

static size_t offset_for(struct aggregates *aggregates, const struct cell_type *type,
                         const struct sample *sample) {
    struct cell *cell = aggregates->cells, *end = cell + aggregates->cell_count;
    while (cell < end && (cell->type != type || cell->sample != sample))
        cell++;
    if (cell == end) {
        *cell = (struct cell){type, sample, aggregates->size};
        aggregates->cell_count++;
        aggregates->size += type->size;
        aggregates->grow |= type->grows;
    }
    return cell->offset;
}

weir_status aggregates_parse(struct aggregates *aggregates, weir_host *host, weir_list written) {
    aggregates->items = weir_scratch(host, written.count * sizeof(struct aggregate));
    aggregates->inputs = weir_scratch(host, written.count * sizeof(struct input));
    aggregates->cells = weir_scratch(host, written.count * sizeof(struct cell));
    for (size_t i = 0; i < written.count; i++) {
        struct call call = {joined(host, "aggregate.", written.names[i])};
        if (!split_call(host, written.items[i].text, &call))
            return WEIR_FATAL;
        const struct function *function = find_function(host, &call);
        struct aggregate aggregate = {function};
        if (!function || (function == &percentile_function &&
                          take_percent(host, &call, &aggregate.parameter) != WEIR_OK))
            return WEIR_FATAL;
        if (function->cell)
            aggregate.offset = offset_for(aggregates, function->cell,
                                          sample_for(aggregates, host, call.argument, function));
        aggregates->items[aggregates->count++] = aggregate;
    }
    return WEIR_OK;
}

void aggregates_refuse(weir_host *host, const struct input *input, const weir_row *row) {
    weir_text text = weir_to_text(host, input->sample.value);
    size_t shown = text.size < VALUE_SHOWN ? text.size : VALUE_SHOWN;
    while (shown && !weir_is_utf8(host, (weir_text){text.data, shown}))
        shown--;
    const char *quote = input->sample.value.type == WEIR_TEXT ? "\"" : "";
    weir_reject(host, row, "%s(%s) needs a number%s, not %s%.*s%s%s", input->strictest->name,
                input->field->name, input->strictest->argument == TAKES_NUMBER ? "" : " or text",
                quote, (int)shown, text.data, shown < text.size ? "..." : "", quote);
}

void aggregates_merge(const struct aggregates *aggregates, weir_host *host, char *into, char *from,
                      bool spent) {
    for (size_t i = 0; i < aggregates->cell_count; i++) {
        const struct cell *cell = &aggregates->cells[i];
        void *target = into + cell->offset, *source = from + cell->offset;
        if (spent && cell->type->grows) {
            /* Copying the shorter into the longer keeps a chain of merges from being quadratic. */
            struct list *kept = target, *other = source, shorter = *kept;
            if (kept->count < other->count) {
                *kept = *other;
                *other = shorter;
            }
        }
        cell->type->merge(host, target, source);
    }
}

void aggregates_clear(const struct aggregates *aggregates, weir_host *host, char *states) {
    for (size_t i = 0; i < aggregates->cell_count; i++) {
        const struct cell *cell = &aggregates->cells[i];
        if (cell->type->drop)
            cell->type->drop(host, states + cell->offset);
    }
    memset(states, 0, aggregates->size);
}
