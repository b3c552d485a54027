#include "cluster/version.h"

#include <inttypes.h>
#include <stdio.h>

#include "io/disk.h"

static void add_setting(weir_buffer *all, const struct setting *setting) {
    const char *text = setting->written ? setting->written : setting->text ? setting->text : "";
    buffer_printf(all, "%s=%zu:%s{", setting->name ? setting->name : "", strlen(text), text);
    EACH_SETTING (member, setting)
        add_setting(all, member);
    buffer_add_byte(all, '}');
}

struct version version_of(const struct plan *plan, const struct stamps *files) {
    weir_buffer all = {0};
    add_setting(&all, plan->settings);
    /* Most of those that cannot be read were only looked for. */
    for (size_t i = 0; i < files->paths.count; i++)
        if (text_ends_with(files->paths.items[i], ".lua"))
            disk_read_file(files->paths.items[i], &all, &(struct problem){""});
    struct version version;
    (void)snprintf(version.text, sizeof version.text, "%016" PRIx64, text_hash(buffer_text(&all)));
    free(all.data);
    return version;
}
