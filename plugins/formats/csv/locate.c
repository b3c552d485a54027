/* Finds the header among the first rows of a stream, and the separator that it uses.
 *
 * Rows are looked at in a fixed order and only as far as needed. The answer stands only if none of
 * them was missing, so it does not depend on how much of the stream has come.
 */
#include "csv.h"

enum {
    SAMPLE_ROWS = 24
};

/* The first rows that are not blank, split off on demand. */
struct sample {
    struct csv_text text;
    char default_separator;
    const char *next;
    weir_text rows[SAMPLE_ROWS];
    bool blank_follows[SAMPLE_ROWS];
    size_t count;
    bool starved; /* a row was asked for that has yet to come */
};

/* What a row looks like under one separator. */
struct profile {
    char separator;
    size_t cells, filled;
    size_t used;    /* the cells up to the last filled one */
    size_t figures; /* the cells that hold a number, date or time */
    size_t loose;   /* the filled cells that begin with a space */
    size_t spaces;  /* between words */
    bool starts_filled, starts_with_figure;
    bool labelled; /* as in "Created by:" */
};

static bool is_figure(weir_text text) {
    for (size_t i = 0; i < text.size; i++)
        if (!is_digit(text.data[i]) && !strchr("+-.,:/ eETZ", text.data[i]))
            return false;
    return is_digit(text.data[text.size > 1 && text.data[0] == '-']);
}

static void add_cell(struct profile *profile, struct csv_cell cell) {
    weir_text content = trim_blanks(cell.text);
    if (++profile->cells == 1 && content.size) {
        profile->starts_filled = true;
        profile->starts_with_figure = is_figure(content);
        profile->labelled = content.data[content.size - 1] == ':';
    }
    if (!content.size)
        return;
    profile->filled++;
    profile->used = profile->cells;
    profile->figures += is_figure(content);
    profile->loose += profile->cells > 1 && cell.text.data[0] == ' ';
    profile->spaces += count_byte(content.data, text_end(content), ' ');
}

static struct profile profile_of(weir_text row, char separator) {
    struct csv_text text = {text_end(row), .last = true, .padded = true, .separator = separator};
    struct profile profile = {.separator = separator};
    for (const char *at = row.data;;) {
        struct csv_cell cell = csv_scan_cell(&text, row.data, at);
        add_cell(&profile, cell);
        if (cell.ending != CSV_SEPARATOR)
            return profile;
        at = cell.stop + 1;
    }
}

static bool has_row(struct sample *sample, size_t index) {
    while (sample->count <= index && index < SAMPLE_ROWS) {
        const char *end = sample->text.end;
        const char *stop = sample->next < end ? csv_row_end(&sample->text, sample->next) : NULL;
        if (!stop) {
            sample->starved |= !sample->text.last;
            break;
        }
        weir_text row = text_between(sample->next, stop);
        sample->next = csv_after_line_end(stop, end);
        if (profile_of(row, sample->text.separator).filled)
            sample->rows[sample->count++] = row;
        else if (sample->count)
            sample->blank_follows[sample->count - 1] = true;
    }
    return index < sample->count;
}

static bool fits(struct profile header, struct profile row) {
    return row.cells >= header.used && row.used <= header.cells;
}

/* A row under the separator that it would have as the header: one that the next row agrees with,
 * and then the one that least often reads as punctuation. */
static struct profile as_header(struct sample *sample, size_t index) {
    weir_text row = sample->rows[index];
    if (sample->text.separator)
        return profile_of(row, sample->text.separator);
    struct profile candidates[sizeof CSV_USUAL_SEPARATORS], best = {0};
    size_t count = 0, best_score = 0;
    for (const char *separator = CSV_USUAL_SEPARATORS; *separator; separator++) {
        candidates[count] = profile_of(row, *separator);
        count += candidates[count].cells > 1;
    }
    for (size_t i = 0; i < count; i++) {
        struct profile profile = candidates[i];
        size_t score = profile.cells - (profile.separator == ',' ? profile.loose : 0);
        if (count > 1 && has_row(sample, index + 1) &&
            profile_of(sample->rows[index + 1], profile.separator).cells == profile.cells)
            score += row.size;
        if (score > best_score) {
            best = profile;
            best_score = score;
        }
    }
    return best_score ? best : profile_of(row, sample->default_separator);
}

/* Its separators read as punctuation. */
static bool is_prose(struct profile row) {
    return row.filled > 1 && (row.labelled || row.loose + 1 >= row.filled);
}

/* It has one cell, perhaps padded with separators. ",value" is a header with an unnamed index. */
static bool is_lone(struct profile row) {
    return row.filled == 1 && (row.starts_filled || row.cells > 2);
}

/* Whether the row at `index` is the header of a table that `title` is no part of. */
static bool heads_other_table(struct sample *sample, struct profile title, bool set_apart,
                              size_t index) {
    struct profile header = as_header(sample, index);
    bool differs = header.used > title.used ||
                   (is_prose(title) && !is_prose(header) &&
                    (header.separator != title.separator || header.cells != title.cells));
    bool surely_title = is_lone(title) && (title.spaces || title.cells > 1 || set_apart);
    bool names = !header.figures || (surely_title && !header.starts_with_figure);
    if (header.filled < 2 || !differs || !names)
        return false;
    if (!has_row(sample, index + 1))
        return surely_title && !is_prose(header);

    struct profile data = profile_of(sample->rows[index + 1], header.separator);
    if (!fits(header, data) && has_row(sample, index + 2))
        data = profile_of(sample->rows[index + 2], header.separator);
    if (!fits(header, data))
        return false;
    if (data.figures > header.figures || surely_title)
        return true;
    if (is_lone(title))
        return !is_prose(header);
    return is_prose(title) || set_apart || header.separator != title.separator;
}

/* A title with as many cells as the header shows only by reading as a phrase, over a row of names
 * with figures below it. */
static bool is_title_of_same_width(struct sample *sample, struct profile title, size_t index) {
    bool set_apart = sample->blank_follows[index];
    bool phrase =
        title.filled == 1 ? title.spaces + set_apart > 1 : is_prose(title) && title.spaces;
    struct profile header = profile_of(sample->rows[index + 1], title.separator);
    if (!phrase || header.filled != title.cells || header.cells != title.cells || header.figures ||
        is_prose(header) || !has_row(sample, index + 2))
        return false;
    return profile_of(sample->rows[index + 2], title.separator).figures ||
           (set_apart && is_prose(title));
}

/* Whether `row` settles that `header` is one. */
static bool is_data_of(struct profile header, struct profile row) {
    if (is_lone(header) || !fits(header, row) || is_prose(row))
        return false;
    return !header.labelled && (row.figures || (!is_prose(header) && header.used == header.cells));
}

static bool is_title(struct sample *sample, size_t index) {
    struct profile row = as_header(sample, index);
    if (has_row(sample, index + 1) && is_title_of_same_width(sample, row, index))
        return true;
    for (size_t below = index + 1; has_row(sample, below); below++) {
        if (heads_other_table(sample, row, sample->blank_follows[index], below))
            return true;
        if (is_data_of(row, profile_of(sample->rows[below], row.separator)))
            return false;
    }
    return false;
}

/* Takes the line "sep=;" with which a file tells Excel its separator. */
static void take_separator_line(struct sample *sample) {
    const char *stop = csv_line_end(sample->next, sample->text.end);
    const char *at = sample->next + (sample->next < stop && *sample->next == '"');
    if (stop == sample->text.end || stop - at < 5 || memcmp(at, "sep=", 4) != 0 ||
        !csv_may_separate(at[4]))
        return;
    if (!sample->text.separator)
        sample->text.separator = at[4];
    sample->next = csv_after_line_end(stop, sample->text.end);
}

static struct sample sample_of(const struct csv *csv, const weir_cut *cut) {
    const char *start = cut->bytes.data, *end = text_end(cut->bytes);
    bool clipped = !csv->writing && cut->bytes.size > cut->max_record;
    if (clipped)
        end = start + cut->max_record + 1;
    struct sample sample = {
        .text = {end, cut->last && !clipped, .padded = true, .separator = csv->given_separator},
        .default_separator = csv->default_separator,
        .next = skip_bom(start, end),
    };
    take_separator_line(&sample);
    if (csv->header_line > 1) {
        sample.next = start;
        for (int64_t line = 1; line < csv->header_line && sample.next < end; line++)
            sample.next = csv_after_line_end(csv_line_end(sample.next, end), end);
    }
    return sample;
}

struct csv_header_row csv_locate_header(const struct csv *csv, const weir_cut *cut) {
    struct sample sample = sample_of(csv, cut);
    if (!has_row(&sample, 0))
        return (struct csv_header_row){0};
    size_t index = 0;
    while (!csv->writing && !csv->header_line && is_title(&sample, index))
        index++;
    char separator = as_header(&sample, index).separator;

    /* A live stream with a record to give is judged on what there is. */
    bool pressed = cut->bytes.size > cut->max_record ||
                   (csv->endless && cut->waiting && sample.count > index + 1);
    if (sample.starved && !pressed)
        return (struct csv_header_row){0};
    return (struct csv_header_row){sample.rows[index], separator, index};
}

/* The one that gives a cell for each column, or else the most cells. Where two do, a comma is the
 * likelier to be part of a cell. */
static char separator_for(const struct csv *csv, weir_text row) {
    size_t columns = csv->column_names->count, best_score = 1;
    char best = csv->default_separator;
    for (const char *separator = CSV_USUAL_SEPARATORS; *separator && columns > 1; separator++) {
        struct profile profile = profile_of(row, *separator);
        size_t fit = SIZE_MAX - 2 * profile.loose - (*separator == ',');
        size_t score = profile.cells == columns ? fit : profile.cells;
        if (score > best_score) {
            best = *separator;
            best_score = score;
        }
    }
    return best;
}

struct csv_header_row csv_locate_first_row(const struct csv *csv, const weir_cut *cut) {
    struct sample sample = sample_of(csv, cut);
    /* A row that is too long is judged by its start. */
    sample.text.last |= cut->bytes.size > cut->max_record;
    if (!has_row(&sample, 0))
        return (struct csv_header_row){0};
    weir_text row = sample.rows[0];
    if (sample.text.separator)
        return (struct csv_header_row){row, sample.text.separator};
    return (struct csv_header_row){row, separator_for(csv, row)};
}
