#include "side_inputs.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "shared/bytes.h"

enum {
    LOOK_INTERVAL = 250
};

table_list side_inputs_choose(weir_host *host, weir_list names) {
    bool named = weir_given(host, "tables");
    size_t count = names.count;
    while (!named && weir_table_at(host, count))
        count++;
    const weir_table **tables = weir_scratch(host, (count + 1) * sizeof *tables);
    tables[count] = NULL;
    for (size_t i = 0; i < count; i++) {
        tables[i] = named ? weir_table_named(host, names.items[i].text) : weir_table_at(host, i);
        if (!tables[i]) {
            weir_mistake(host, "tables", "%s", weir_error(host));
            return NULL;
        }
    }
    return tables;
}

/* A reader sees the old file or the new one, whole. */
static bool replace(const char *folder, const char *name, weir_text bytes) {
    char path[PATH_MAX], draft[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/%s", folder, name);
    if (snprintf(draft, sizeof draft, "%s/.%s.new", folder, name) >= PATH_MAX) {
        errno = ENAMETOOLONG;
        return false;
    }
    FILE *file = fopen(draft, "we");
    if (!file)
        return false;
    bool written = fwrite(bytes.data, 1, bytes.size, file) == bytes.size;
    return fclose(file) == 0 && written && rename(draft, path) == 0;
}

static bool write_changed(struct side_inputs *inputs) {
    weir_host *host = inputs->link.host;
    bool sound = true;
    for (size_t i = 0; sound && inputs->tables[i]; i++) {
        const char *name = inputs->tables[i]->name;
        weir_buffer json = {0};
        sound = !weir_table_export(host, inputs->tables[i], &inputs->versions[i], &json) ||
                replace(inputs->folder.data, name, bytes_text(&json));
        if (!sound)
            weir_halt(host, "cannot write %s/%s: %s", inputs->folder.data, name, strerror(errno));
        free(json.data);
    }
    return sound;
}

static void follow(void *data) {
    struct side_inputs *inputs = data;
    while (link_wait(&inputs->link, -1, 0, LOOK_INTERVAL) == 0 && write_changed(inputs))
        continue;
}

bool side_inputs_start(struct side_inputs *inputs, weir_host *host, table_list tables,
                       const char *folder) {
    size_t count = 0;
    while (tables[count])
        count++;
    if (!count)
        return true;
    inputs->tables = tables;
    inputs->versions =
        memset(reallocate(NULL, count * sizeof(uint64_t)), 0, count * sizeof(uint64_t));
    mkdir(bytes_string(&inputs->folder, weir_str(folder)), 0777);
    if (link_open(&inputs->link, host, folder) != WEIR_OK || !write_changed(inputs))
        return false;
    link_start(&inputs->link, follow, inputs);
    return true;
}

void side_inputs_stop(struct side_inputs *inputs) {
    link_close(&inputs->link);
    free(inputs->versions);
    bytes_free(&inputs->folder);
    *inputs = (struct side_inputs){0};
}
