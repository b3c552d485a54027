/* The options that the host gives stages, whatever their plugins. */
#ifndef PLAN_RULES_H
#define PLAN_RULES_H

#include "plugin/options.h"
#include "record/model.h"

/* For `machine`: each worker has a copy of the table's files. */
#define EVERY_MACHINE "*"

enum order {
    ORDER_TIME,
    ORDER_ARRIVAL,
    ORDER_ANY,
};

struct rules {
    weir_list from;
    int64_t buffer; /* 1 if it is durable */
    const char *machine;

    const char *time, *time_format, *time_zone;
    int64_t time_unit;
    int64_t out_of_order; /* NEVER if the watermark is held until the end */
    int64_t idle;
    bool follow;
    const weir_model *model;
    weir_list types;
    const weir_value *parse;

    const char *format;
    int64_t max_record;
    weir_list omit;

    weir_list key;
    int64_t order, ttl, max_state, concurrency;
    const char *refresh;
    bool isolate;
};

/* Adds the tables that apply to a stage with this plugin. */
void rules_for(struct vocabulary *vocabulary, const weir_plugin *plugin, bool is_table);

enum time_unit rules_time_unit(const struct rules *rules);

#endif
