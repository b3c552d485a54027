/* The pipeline file's scanner, and libconfig behind it. A mistake must name its file. */
#include "config/read.h"
#include "fuzz.h"

static bool holds(weir_text text, const char *part) {
    return memmem(text.data, text.size, part, strlen(part));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    weir_text input = {(const char *)data, size};
    if (holds(input, "@include") && holds(input, "/"))
        return 0; /* it could lead out of the scratch folder */
    fuzz_write_file("a", input);
    struct arena arena = {0};
    struct problem problem = {""};
    struct setting *root = settings_read(&arena, "a", NULL, &problem);
    if (!root || !settings_expand(&arena, root, &problem))
        REQUIRE(*problem.text == 'a');
    const char *assignment = arena_string(&arena, input);
    if (root && !settings_override(&arena, root, assignment, &problem))
        REQUIRE(*problem.text);
    setting_parse(&arena, "value", assignment, (struct place){"--set", ""}, &problem);
    arena_free(&arena);
    return 0;
}
