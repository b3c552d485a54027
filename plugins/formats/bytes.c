#include "bytes.h"

#define WIDE(encoding) encoding "; set encoding = \"" encoding "\" on the source"

/* How inputs begin that are no UTF-8 text. The UTF-32LE mark begins with the UTF-16LE one, so it
 * comes first. */
static const struct {
    weir_text mark;
    const char *meaning;
} marks[] = {
    {{"\xFF\xFE\0\0", 4}, WIDE("UTF-32")},
    {{"\0\0\xFE\xFF", 4}, WIDE("UTF-32")},
    {{"\xFF\xFE", 2}, WIDE("UTF-16")},
    {{"\xFE\xFF", 2}, WIDE("UTF-16")},
    {{"PK\3\4", 4}, "a workbook or a zip archive; save its sheet as CSV, or unpack it"},
    {{"\xD0\xCF\x11\xE0", 4}, "a workbook; save its sheet as CSV"},
};

enum {
    MARK_COUNT = sizeof marks / sizeof *marks
};

static bool begins_with(weir_text text, weir_text start) {
    return text.size >= start.size && weir_text_equal((weir_text){text.data, start.size}, start);
}

bool may_become_bom(const weir_cut *cut) {
    if (cut->last)
        return false;
    for (size_t i = 0; i < MARK_COUNT; i++)
        if (begins_with(marks[i].mark, cut->bytes))
            return true;
    return begins_with(weir_str(UTF8_BOM), cut->bytes);
}

weir_status refuse_foreign_input(weir_host *host, weir_text start) {
    for (size_t i = 0; i < MARK_COUNT; i++)
        if (begins_with(start, marks[i].mark))
            return weir_fail(host, "the input is %s", marks[i].meaning);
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
