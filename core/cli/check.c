/* weir check */
#include <stdio.h>

#include "base/units.h"
#include "cli/commands.h"
#include "cluster/layout.h"
#include "plugin/descriptor.h"

static void print_stage(const struct stage *stage, const char *role, int width) {
    const struct part *format = &stage->parts[PART_FORMAT];
    printf("  %-9s  %-*s  %s", role, width, stage->name, stage->parts[PART_MAIN].use);
    if (format->plugin)
        printf(" (%s)", format->use);
    for (size_t i = 0; i < stage->inputs.count; i++) {
        struct edge edge = stage->inputs.items[i];
        printf("%s%s%s%s", i ? ", " : "  <- ", edge.from->name, edge.port ? "." : "",
               edge.from->ports.names.items[edge.port]);
    }
    putchar('\n');
}

static void print_graph(const struct plan *plan) {
    int width = 0;
    for (size_t i = 0; i < plan->stages.count; i++)
        width = GREATER(width, (int)strlen(plan->stages.items[i]->name));
    for (size_t i = 0; i < plan->tables.count; i++)
        print_stage(plan->tables.items[i]->plan->stages.items[0], "table", width);
    for (size_t i = 0; i < plan->stages.count; i++)
        print_stage(plan->stages.items[i], kind_name(plan->stages.items[i]->kind), width);
}

static void print_dot_text(const char *text) {
    for (const char *at = text; *at; at++)
        printf("%s%c", *at == '"' || *at == '\\' ? "\\" : "", (unsigned char)*at < ' ' ? ' ' : *at);
}

static void print_dot_node(const struct stage *stage, const char *shape) {
    printf("  \"%s\" [shape=%s, label=\"%s\\n", stage->name, shape, stage->name);
    print_dot_text(stage->parts[PART_MAIN].use);
    puts("\"];");
}

static void print_dot(const struct plan *plan) {
    printf("digraph \"");
    print_dot_text(plan->name);
    puts("\" {\n  rankdir=LR;");
    for (size_t i = 0; i < plan->tables.count; i++)
        print_dot_node(plan->tables.items[i]->plan->stages.items[0], "cylinder");
    for (size_t i = 0; i < plan->stages.count; i++) {
        const struct stage *stage = plan->stages.items[i];
        print_dot_node(stage, stage->kind == WEIR_TRANSFORM ? "box" : "ellipse");
        for (size_t j = 0; j < stage->inputs.count; j++) {
            struct edge edge = stage->inputs.items[j];
            printf("  \"%s\" -> \"%s\"%s", edge.from->name, stage->name,
                   edge.port ? " [label=\"" : "");
            print_dot_text(edge.from->ports.names.items[edge.port]);
            puts(edge.port ? "\"];" : ";");
        }
    }
    puts("}");
}

/* Marks the stages whose records can reach this one. */
static void mark_upstream(const struct stage *stage, bool *reaches) {
    if (reaches[stage->index])
        return;
    reaches[stage->index] = true;
    for (size_t i = 0; i < stage->inputs.count; i++)
        mark_upstream(stage->inputs.items[i].from, reaches);
}

static void print_reason(const struct stage *stage, const char *otherwise) {
    const char *caveat = stage->parts[PART_MAIN].setup.caveat;
    printf("    %s: %s\n", stage->name, caveat ? caveat : otherwise);
}

enum guarantee {
    EXACTLY_ONCE,
    AT_LEAST_ONCE,
    AT_MOST_ONCE,
};

static enum guarantee guarantee_of(const struct stage *stage) {
    const weir_setup *setup = &stage->parts[PART_MAIN].setup;
    if (setup->loses || (stage->kind == WEIR_SOURCE && !stage_has(stage, WEIR_REPLAYS)))
        return AT_MOST_ONCE;
    return (stage->kind == WEIR_SOURCE ? setup->caveat != NULL
                                       : !stage_has(stage, WEIR_TRANSACTIONAL))
               ? AT_LEAST_ONCE
               : EXACTLY_ONCE;
}

static void print_delivery(const struct stage *sink) {
    static const char *const names[] = {"exactly once", "at least once", "at most once"};
    const struct plan *plan = sink->plan;
    bool *reaches = NEW_ARRAY(bool, plan->stages.count);
    mark_upstream(sink, reaches);
    enum guarantee weakest = guarantee_of(sink);
    for (size_t i = 0; i < plan->source_count; i++)
        if (reaches[i])
            weakest = GREATER(weakest, guarantee_of(plan->stages.items[i]));
    printf("  %s: %s\n", sink->name, names[weakest]);
    if (weakest == EXACTLY_ONCE)
        printf("    its sources can be read again, and it shows only committed records\n");
    for (size_t i = 0; i < plan->source_count; i++)
        if (reaches[i] && guarantee_of(plan->stages.items[i]) != EXACTLY_ONCE)
            print_reason(plan->stages.items[i], "what it gave cannot be read again after a crash");
    if (guarantee_of(sink) != EXACTLY_ONCE)
        print_reason(sink, "it writes at once, so a failure can repeat records");
    free(reaches);
}

static bool merges_live_sources(const struct stage *stage) {
    const struct plan *plan = stage->plan;
    bool *reaches = NEW_ARRAY(bool, plan->stages.count), live = false;
    size_t sources = 0;
    mark_upstream(stage, reaches);
    for (size_t i = 0; i < plan->source_count; i++) {
        sources += reaches[i];
        live |= reaches[i] && stage_has(plan->stages.items[i], WEIR_ENDLESS);
    }
    free(reaches);
    return stage->inputs.count > 1 && sources > 1 && live;
}

static void print_wall_time(const struct plan *plan) {
    weir_buffer reasons = {0};
    for (size_t i = 0; i < plan->tables.count; i++)
        if (plan->tables.items[i]->plan->endless || plan->tables.items[i]->refresh != INT64_MAX)
            buffer_printf(&reasons, "  %s: the table changes while the pipeline runs\n",
                          plan->tables.items[i]->table->name);
    for (size_t i = 0; i < plan->stages.count; i++) {
        const struct stage *stage = plan->stages.items[i];
        if (stage->wall_time)
            buffer_printf(&reasons, "  %s: %s\n", stage->name, stage->wall_time);
        if (stage->rules.order == ORDER_ANY)
            buffer_printf(&reasons, "  %s: results leave as their calls finish\n", stage->name);
        if (merges_live_sources(stage))
            buffer_printf(&reasons, "  %s: it merges live sources by arrival\n", stage->name);
    }
    printf("\nResults %s depend on wall time%s\n%s", reasons.size ? "can" : "do not",
           reasons.size ? ":" : ".", buffer_string(&reasons));
    free(reasons.data);
}

static void print_unread_ports(const struct plan *plan) {
    for (size_t i = 0; i < plan->stages.count; i++) {
        const struct stage *stage = plan->stages.items[i];
        bool any_read = stage->kind == WEIR_SINK;
        for (size_t port = 0; port < stage->ports.names.count; port++)
            any_read |= port != ERRORS_PORT && stage->port_read[port];
        if (!any_read)
            printf("Nothing reads %s, so all its records will be set aside.\n", stage->name);
    }
}

static void describe(const struct plan *plan) {
    printf("%s is valid, and %s.\n\n", plan->path,
           plan->endless ? "runs until it is stopped" : "runs to the end of its input");
    print_graph(plan);
    printf("\nDelivery, with a checkpoint every %s in %s:\n",
           duration_text(plan->checkpoint_interval).text, plan->state_folder);
    for (size_t i = 0; i < plan->stages.count; i++)
        if (plan->stages.items[i]->kind == WEIR_SINK)
            print_delivery(plan->stages.items[i]);
    print_wall_time(plan);
    print_unread_ports(plan);
}

static void print_part(const struct layout *layout, const struct cluster_part *part) {
    const struct plan *plan = layout->plan;
    printf("  %s: %zu %s%s%s%s:", part->head->name, part->task_count,
           part->task_count == 1 ? "task" : "tasks", part_is_keyed(part) ? " by key" : "",
           part->machine ? ", pinned to " : "", part->machine ? part->machine : "");
    for (size_t i = 0; i < plan->stages.count; i++)
        if (layout->part_of[i] == part)
            printf(" %s", plan->stages.items[i]->name);
    putchar('\n');
    size_t channels = 0;
    for (size_t i = 0; i < layout->crossing_count; i++) {
        const struct crossing *crossing = &layout->crossings[i];
        if (crossing->receiver != part)
            continue;
        channels += crossing->sender->task_count;
        printf("    reads %s through a buffer of %s for each task\n",
               crossing_edge(crossing).from->name, size_text(plan->cluster.buffer_size).text);
    }
    if (channels > 1)
        printf("    records from different tasks meet there in the order of their arrival\n");
}

static enum exit_status report(const struct plan *plan, unsigned flags) {
    struct layout layout = {0};
    struct problem problem;
    bool is_fit = !(flags & FLAG_FOR_CLUSTER) || layout_make(&layout, plan, &problem);
    if (is_fit)
        (flags & FLAG_DOT ? print_dot : describe)(plan);
    else
        log_line(LOG_ERROR, "%s", problem.text);
    for (size_t i = 0; is_fit && !(flags & FLAG_DOT) && i < layout.part_count; i++) {
        (void)fputs(i ? "" : "\nIts parts on a cluster:\n", stdout);
        print_part(&layout, &layout.parts[i]);
    }
    layout_free(&layout);
    return is_fit ? EXIT_DONE : EXIT_MISTAKE;
}

enum exit_status command_check(const struct arguments *arguments) {
    struct plan *plan = load_or_complain(arguments_request(arguments, arguments->words.items[0]));
    if (!plan)
        return EXIT_MISTAKE;
    enum exit_status status = report(plan, arguments->flags);
    plan_free(plan);
    return status;
}
