#include "isolate/effects.h"

#include "isolate/isolation.h"

static weir_text text_at(weir_value list, size_t index) {
    weir_value item = item_of(list, index);
    return item.type == WEIR_TEXT ? weir_bytes(item) : weir_str("");
}

weir_value effects_state(weir_host *host) {
    weir_value saved = *(const weir_value *)weir_state(host);
    if (saved.type == WEIR_ABSENT)
        weir_forget(host);
    return saved;
}

static void emit(weir_host *host, weir_value effect, const weir_row *rows, size_t row_count) {
    weir_value cause = item_of(effect, 2), record = item_of(effect, 3);
    weir_row row = row_of_list(cause);
    bool is_unchanged = record.type == WEIR_INT && (uint64_t)record.integer < row_count;
    weir_emit_to(host, (uint32_t)number_at(effect, 1), weir_is_null(cause) ? NULL : &row,
                 is_unchanged ? rows[record.integer].record : record_in(record));
}

static void reject(weir_host *host, weir_value effect) {
    weir_value cause = item_of(effect, 1);
    weir_row row = row_of_list(cause);
    weir_text error = text_at(effect, 3);
    if (weir_is_null(item_of(effect, 2)))
        weir_reject(host, weir_is_null(cause) ? NULL : &row, "%.*s", (int)error.size, error.data);
    else
        weir_reject_raw(host, row.origin, text_at(effect, 2), "%.*s", (int)error.size, error.data);
}

static void replace_state(weir_host *host, weir_value saved) {
    weir_forget(host);
    if (saved.type != WEIR_ABSENT)
        *(weir_value *)weir_state(host) = weir_keep(host, saved);
}

static void fail(weir_host *host, weir_value effect) {
    weir_text text = text_at(effect, 2);
    if (number_at(effect, 1) == WEIR_RETRY)
        weir_retry(host, "%.*s", (int)text.size, text.data);
    else
        weir_fail(host, "%.*s", (int)text.size, text.data);
}

void effects_apply(weir_host *host, const weir_value *effects, size_t count, const weir_row *rows,
                   size_t row_count) {
    for (const weir_value *effect = effects; effect < effects + count; effect++) {
        switch (number_at(*effect, 0)) {
        case EFFECT_EMIT:
            emit(host, *effect, rows, row_count);
            break;
        case EFFECT_REJECT:
            reject(host, *effect);
            break;
        case EFFECT_SELECT:
            weir_select(host, text_at(*effect, 1));
            break;
        case EFFECT_STATE:
            replace_state(host, item_of(*effect, 1));
            break;
        case EFFECT_TIMER:
            weir_timer_set(host, (weir_clock)number_at(*effect, 1), number_at(*effect, 2),
                           (uint32_t)number_at(*effect, 3));
            break;
        case EFFECT_FIELD:
            isolation_note_field(host, *effect);
            break;
        default:
            fail(host, *effect);
        }
    }
}

/* Leaves the current key as it was. */
static void answer_state(weir_host *host, weir_text key, struct packer *packer) {
    weir_value before = weir_key(host, 0);
    weir_select(host, key);
    pack_value(packer, effects_state(host));
    weir_select(host, weir_is_null(before) ? weir_str("") : weir_bytes(before));
}

static void pack_records(weir_host *host, const weir_record *const *records, size_t count,
                         struct packer *packer) {
    weir_value *items = weir_scratch(host, count * sizeof *items);
    for (size_t i = 0; i < count; i++)
        items[i] = record_or_null(records[i]);
    pack_value(packer, weir_array(items, count));
}

static void answer_get(weir_host *host, const weir_table *table, weir_value keys,
                       struct packer *packer) {
    size_t count = keys.type == WEIR_ARRAY ? keys.size / table->key_count : 0;
    const weir_record **found = weir_scratch(host, count * sizeof *found);
    weir_table_get(host, table, keys.items, count, found);
    pack_records(host, found, count, packer);
}

void effects_answer(weir_host *host, weir_value question, struct packer *packer) {
    int64_t word = number_at(question, 0);
    const weir_table *table = weir_table_at(host, (size_t)number_at(question, 1));
    if (word == ASK_STATE) {
        answer_state(host, text_at(question, 1), packer);
    } else if (table && word == ASK_TABLE_GET) {
        answer_get(host, table, item_of(question, 2), packer);
    } else if (table && word == ASK_TABLE_NEAREST) {
        double meters = item_of(question, 4).real;
        const weir_record *row = weir_table_nearest(host, table, item_of(question, 2).real,
                                                    item_of(question, 3).real, &meters);
        pack_value(packer, LIST(record_or_null(row), weir_float(meters)));
    } else if (table) {
        size_t count;
        const weir_record *const *rows = weir_table_rows(host, table, &count);
        pack_records(host, rows, count, packer);
    }
}
