/* A format's framing and decoding, with the options of each source in the pipeline. Records must be
 * valid JSON once written, and must not depend on the pieces in which the input arrives. */
#include "engine/engine.h"
#include "engine/partition.h"
#include "fuzz.h"
#include "record/json_write.h"

static weir_api api;
static const struct plan *plan;
static weir_buffer *transcript; /* of the records and errors so far */

static void take_record(weir_host *host, uint32_t port, const weir_row *cause,
                        const weir_record *record) {
    weir_buffer json = {0}, again = {0};
    json_write(&json, weir_nested(record));
    weir_text text = arena_text(context_of(host)->scratch, buffer_text(&json));
    weir_value value;
    REQUIRE(text_is_utf8(text) && weir_json_parse(host, text, &value) == text.size);
    json_write(&again, value);
    REQUIRE(weir_text_equal(text, buffer_text(&again)));
    buffer_printf(transcript, "%llu: %s\n", (unsigned long long)cause->origin, text.data);
    free(json.data);
    free(again.data);
}

__attribute__((format(printf, 4, 0))) static void take_error(weir_host *host, const weir_row *row,
                                                             weir_text raw, const char *format,
                                                             va_list arguments) {
    buffer_printf(transcript, "%llu: %s: ", (unsigned long long)row->origin,
                  arena_vprintf(context_of(host)->scratch, format, arguments));
    buffer_add(transcript, raw);
    buffer_add_byte(transcript, '\n');
}

/* Does as the engine does with a partition's bytes, in memory of just their size, and leaves the
 * rest in the cut. False if the format refuses the input. */
static bool read_on(struct instance *format, weir_cut *cut, uint64_t *line) {
    weir_text input = cut->bytes;
    char *bytes = memcpy(NEW_ARRAY(char, input.size + WEIR_PADDING - 1), input.data, input.size);
    cut->bytes.data = bytes;
    cut->skip = cut->length = 0;
    bool sound = format->plugin->frame(format->self, &format->host, cut) == WEIR_OK;
    if (sound) {
        size_t taken = cut->skip + cut->length;
        REQUIRE(cut->skip <= taken && taken <= input.size && (!cut->last || taken == input.size));
        cut->layout = layout_copy(format->context->scratch, cut->layout);
        *line += text_count_lines((weir_text){bytes, cut->skip});
        weir_chunk chunk = {
            sizeof chunk, {bytes + cut->skip, cut->length}, cut->layout, *line, cut->max_record};
        REQUIRE(!cut->length ||
                format->plugin->decode(format->self, &format->host, &chunk) == WEIR_OK);
        *line += text_count_lines(chunk.bytes);
        cut->bytes = (weir_text){input.data + taken, input.size - taken};
    }
    free(bytes);
    return sound;
}

static bool read_all(const struct stage *source, weir_text input, bool in_pieces,
                     weir_buffer *out) {
    struct context *context = stage_instantiate(source, PART_FORMAT);
    REQUIRE(context_open(context));
    transcript = out;
    weir_cut cut = {sizeof cut, .bytes = {input.data, 0},
                    .max_record = (size_t)source->rules.max_record};
    uint64_t line = 1, pieces = text_hash(input);
    bool sound = true;
    for (size_t left = input.size; sound && !cut.last;) {
        size_t size = in_pieces ? next_piece(&pieces, left) : left;
        cut.last = !left;
        cut.waiting = context->facts.endless && size % 2;
        cut.bytes.size += size;
        left -= size;
        sound = read_on(context_head(context), &cut, &line);
        if (cut.bytes.size > cut.max_record + strlen("\r\n")) {
            cut.lost = true;
            cut.bytes = (weir_text){input.data + input.size - left, 0};
        }
    }
    context_free(context);
    return sound;
}

int LLVMFuzzerInitialize(int *argc, char ***argv) {
    api = *engine_api();
    api.emit = take_record;
    api.reject = take_error;
    plan = fuzz_plan(&api);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    weir_text input = {(const char *)data, size};
    for (size_t i = 0; i < plan->source_count; i++) {
        const struct stage *source = plan->stages.items[i];
        weir_buffer whole = {0}, pieced = {0};
        bool agree =
            read_all(source, input, false, &whole) == read_all(source, input, true, &pieced) &&
            weir_text_equal(buffer_text(&whole), buffer_text(&pieced));
        /* A format may act on less where it cannot wait, or cannot keep what it has. */
        if (!agree && !stage_has(source, WEIR_ENDLESS) && size < (size_t)source->rules.max_record) {
            fprintf(stderr, "%s, whole:\n%s\nin pieces:\n%s\n", source->name, buffer_string(&whole),
                    buffer_string(&pieced));
            abort();
        }
        free(whole.data);
        free(pieced.data);
    }
    return 0;
}
