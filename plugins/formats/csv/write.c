/* Writes cells. */
#include <math.h>

#include "csv.h"

/* A guard, two quotes and a separator. */
enum {
    CELL_EXTRAS = 4
};

/* Beyond ASCII this goes by the lead byte, leaving out the blocks of signs such as ° and €. */
static bool starts_letter(char byte) {
    unsigned char lead = (unsigned char)byte;
    return is_letter(byte) || (lead >= 0xC3 && lead <= 0xED && lead != 0xE2);
}

bool csv_is_formula(weir_text text) {
    if (!text.size)
        return false;
    if (text.data[0] != '+' && text.data[0] != '-')
        return text.data[0] == '=' || text.data[0] == '@';
    for (size_t i = 1; i < text.size; i++)
        if (starts_letter(text.data[i]))
            return true;
    return false;
}

/* Most cells are short, and two moves that overlap beat a call. */
static inline char *put_bytes(char *out, weir_text text) {
    size_t size = text.size;
    if (size > 16) {
        memcpy(out, text.data, size);
    } else if (size >= 8) {
        memcpy(out, text.data, 8);
        memcpy(out + size - 8, text.data + size - 8, 8);
    } else if (size >= 4) {
        memcpy(out, text.data, 4);
        memcpy(out + size - 4, text.data + size - 4, 4);
    } else if (size) {
        out[0] = text.data[0];
        out[size / 2] = text.data[size / 2];
        out[size - 1] = text.data[size - 1];
    }
    return out + size;
}

/* Eight bytes among which are all those of a text of one to seven, and no others but zero. */
static inline uint64_t gather(weir_text text) {
    if (text.size < 4)
        return (uint8_t)text.data[0] | (uint64_t)(uint8_t)text.data[text.size / 2] << 8 |
               (uint64_t)(uint8_t)text.data[text.size - 1] << 16;
    uint32_t head, tail;
    memcpy(&head, text.data, 4);
    memcpy(&tail, text_end(text) - 4, 4);
    return (uint64_t)tail << 32 | head;
}

static inline uint64_t special_bytes(uint64_t word, char separator, bool plain) {
    if (plain)
        return bytes_equal(word, separator);
    return bytes_equal(word, separator) | bytes_equal(word, '"') | bytes_equal(word, '\n') |
           bytes_equal(word, '\r');
}

/* `plain` is the hint WEIR_PLAIN. */
__attribute__((always_inline)) static inline bool needs_quotes(weir_text text, char separator,
                                                               bool plain) {
    if (text.size < 8)
        return text.size && special_bytes(gather(text), separator, plain);
    const char *last = text_end(text) - 8;
    uint64_t special = special_bytes(load_word(last), separator, plain);
    for (const char *at = text.data; at < last; at += 8)
        special |= special_bytes(load_word(at), separator, plain);
    return special;
}

/* Needs room for the text twice over and CELL_EXTRAS. */
static inline char *put_text(char *out, weir_text text, bool guard, bool quote) {
    if (quote)
        *out++ = '"';
    if (guard && csv_is_formula(text))
        *out++ = '\'';
    if (!quote)
        return put_bytes(out, text);
    for (const char *at = text.data; at < text_end(text); at++) {
        *out = '"';
        out += *at == '"';
        *out++ = *at;
    }
    *out++ = '"';
    return out;
}

/* Returns how many bytes at `at` match a pattern in which 0 stands for any digit. */
static size_t match(const char *at, const char *end, const char *pattern) {
    size_t size = 0;
    while (pattern[size] && at + size < end &&
           (pattern[size] == '0' ? is_digit(at[size]) : at[size] == pattern[size]))
        size++;
    return size;
}

/* 2024-05-01T08:00:00.000Z as 2024-05-01 08:00:00; milliseconds stay if there are any. Other text
 * is returned as it is. */
static weir_text excel_time(weir_host *host, weir_text text, char decimal) {
    enum {
        DATE = sizeof "0000-00-00" - 1,
        SECONDS = sizeof "0000-00-00T00:00:00" - 1
    };
    if (text.size <= SECONDS || match(text.data, text_end(text), "0000-00-00T00:00:00") != SECONDS)
        return text;
    const char *end = text_end(text), *fraction = text.data + SECONDS;
    size_t fraction_size = match(fraction, end, ".000000000");
    weir_text zone = text_between(fraction + fraction_size, end);
    if (!weir_text_equal(zone, weir_str("Z")) && !weir_text_equal(zone, weir_str("+00:00")))
        return text;
    if (count_byte(fraction, zone.data, '0') + 1 == fraction_size)
        fraction_size = 0;
    char *time = memcpy(weir_scratch(host, text.size), text.data, text.size);
    time[DATE] = ' ';
    time[SECONDS] = decimal;
    return (weir_text){time, SECONDS + fraction_size};
}

static weir_text with_decimal_comma(weir_host *host, weir_text number) {
    const char *point = memchr(number.data, '.', number.size);
    if (!point)
        return number;
    char *copy = memcpy(weir_scratch(host, number.size), number.data, number.size);
    copy[point - number.data] = ',';
    return (weir_text){copy, number.size};
}

/* What the cell shows for any value. */
static weir_text spell(const struct csv *csv, weir_host *host, weir_value value) {
    bool comma = csv->given_decimal == ',';
    if (weir_is_null(value) || (value.type == WEIR_FLOAT && !isfinite(value.real)))
        return weir_str("");
    weir_text text = weir_to_text(host, value);
    if (comma && (value.type == WEIR_DIGITS || value.type == WEIR_FLOAT))
        return with_decimal_comma(host, text);
    if (csv->excel && value.type == WEIR_TEXT)
        return excel_time(host, text, comma ? ',' : '.');
    return text;
}

void csv_write_row(const struct csv *csv, weir_host *host, char separator, const weir_value *cells,
                   size_t count) {
    bool plain_digits = csv->given_decimal != ',', plain_text = !csv->excel;
    bool guard = csv->guard_formulas;
    weir_buffer *output = host->output;
    char *out = weir_room(host, CELL_EXTRAS), *limit = output->data + output->capacity;
    size_t start = output->size;
    for (const weir_value *cell = cells; cell < cells + count; cell++) {
        bool is_digits = cell->type == WEIR_DIGITS && plain_digits;
        bool is_text = cell->type == WEIR_TEXT;
        weir_text text =
            is_digits || (is_text && plain_text) ? weir_bytes(*cell) : spell(csv, host, *cell);
        if ((size_t)(limit - out) < 2 * text.size + CELL_EXTRAS) {
            weir_wrote(host, out);
            out = weir_room(host, 2 * text.size + CELL_EXTRAS);
            limit = output->data + output->capacity;
        }
        if (is_digits)
            out = put_bytes(out, text);
        else
            out = put_text(out, text, guard && is_text,
                           needs_quotes(text, separator, is_text && (cell->hints & WEIR_PLAIN)));
        *out++ = separator;
    }
    out -= count > 0;
    if ((size_t)(out - output->data) == start) { /* a blank line would be no row */
        *out++ = '"';
        *out++ = '"';
    }
    *out++ = '\n';
    weir_wrote(host, out);
}

/* A name is quoted for any separator that a reader might take for the file's. */
void csv_write_header(const struct csv *csv, weir_host *host, char separator,
                      const weir_shape *names) {
    if (csv->excel)
        weir_write(host, weir_str(UTF8_BOM));
    if (!csv->header)
        return;
    for (size_t i = 0; i < names->count; i++) {
        weir_text name = names->names[i];
        bool quote = needs_quotes(name, separator, false) || (names->count == 1 && !name.size);
        for (const char *other = CSV_USUAL_SEPARATORS; *other; other++)
            quote |= needs_quotes(name, *other, false);
        char *out = weir_room(host, 2 * name.size + CELL_EXTRAS);
        if (i)
            *out++ = separator;
        weir_wrote(host, put_text(out, name, csv->guard_formulas, quote));
    }
    weir_write(host, weir_str(names->count ? "\n" : "\"\"\n"));
}
