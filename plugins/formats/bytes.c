#include "bytes.h"

/* The UTF-32LE mark begins with the UTF-16LE one, so it comes first. */
static const struct {
    weir_text mark;
    const char *encoding;
} wide_marks[] = {
    {{"\xFF\xFE\0\0", 4}, "UTF-32"},
    {{"\0\0\xFE\xFF", 4}, "UTF-32"},
    {{"\xFF\xFE", 2}, "UTF-16"},
    {{"\xFE\xFF", 2}, "UTF-16"},
};

enum {
    WIDE_MARKS = sizeof wide_marks / sizeof *wide_marks
};

static bool begins_with(weir_text text, weir_text start) {
    return text.size >= start.size && weir_text_equal((weir_text){text.data, start.size}, start);
}

bool may_become_bom(const weir_cut *cut) {
    if (cut->last)
        return false;
    for (size_t i = 0; i < WIDE_MARKS; i++)
        if (begins_with(wide_marks[i].mark, cut->bytes))
            return true;
    return begins_with(weir_str(UTF8_BOM), cut->bytes);
}

weir_status refuse_wide_text(weir_host *host, weir_text start) {
    for (size_t i = 0; i < WIDE_MARKS; i++)
        if (begins_with(start, wide_marks[i].mark))
            return weir_fail(host, "the input is %s; set encoding = \"%s\" on the source",
                             wide_marks[i].encoding, wide_marks[i].encoding);
    return WEIR_OK;
}

bool reject_unreadable(weir_host *host, const weir_chunk *chunk, uint64_t origin, weir_text raw) {
    if (raw.size > chunk->max_record)
        weir_reject_raw(host, origin, raw,
                        "the record is longer than %zu bytes; raise the source's `max_record`",
                        chunk->max_record);
    else if (!weir_is_utf8(host, raw))
        weir_reject_raw(host, origin, raw, "the record is " NOT_UTF8);
    else
        return false;
    return true;
}
