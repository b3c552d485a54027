/* Loading a script: from its file to a plugin's descriptor. */
#include "script.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "sandbox.h"
#include "stage.h"

static const char *const function_names[SCRIPT_FUNCTION_COUNT] = {
    [SCRIPT_OPEN] = "open",       [SCRIPT_CLOSE] = "close",       [SCRIPT_RUN] = "run",
    [SCRIPT_PROCESS] = "process", [SCRIPT_ON_TIMER] = "on_timer", [SCRIPT_ON_RECORD] = "on_record",
    [SCRIPT_WRITE] = "write",     [SCRIPT_PREPARE] = "prepare",   [SCRIPT_COMMIT] = "commit",
    [SCRIPT_ABORT] = "abort",     [SCRIPT_ADD] = "add",           [SCRIPT_MERGE] = "merge",
    [SCRIPT_RESULT] = "result",   [SCRIPT_DECODE] = "decode",     [SCRIPT_ENCODE] = "encode",
};

static bool (*const presenters[])(script *) = {
    [WEIR_SOURCE] = script_as_source,   [WEIR_TRANSFORM] = script_as_transform,
    [WEIR_TRIGGER] = script_as_trigger, [WEIR_SINK] = script_as_sink,
    [WEIR_FORMAT] = script_as_format,   [WEIR_REDUCER] = script_as_reducer,
};

const char *script_function_name(script_function function) {
    return function_names[function];
}

static void *own(script *loaded, void *block) {
    loaded->blocks = must_resize(loaded->blocks, ++loaded->block_count * sizeof block);
    return loaded->blocks[loaded->block_count - 1] = block;
}

void *script_allocate(script *loaded, size_t size) {
    return own(loaded, must_allocate(size));
}

const char *script_keep(script *loaded, const char *string) {
    return own(loaded, must_copy(weir_str(string)));
}

weir_text script_skip_bom(weir_text text) {
    size_t size = text.size >= 3 && memcmp(text.data, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0;
    return (weir_text){text.data + size, text.size - size};
}

/* False, with errno, if it cannot be read. As in Lua, a first line that starts with # is skipped.
 */
static bool read_source(script *loaded, const char *path, weir_text *out) {
    FILE *file = fopen(path, "rbe");
    if (!file)
        return false;
    char *text = NULL;
    size_t size = 0;
    for (size_t room = BUFSIZ; !feof(file) && !ferror(file) && size < VM_DEFAULT_MEMORY;
         room *= 2) {
        text = must_resize(text, room);
        size += fread(text + size, 1, room - size, file);
    }
    int error = ferror(file) ? errno : feof(file) ? 0 : EFBIG;
    (void)fclose(file);
    weir_text source = script_skip_bom((weir_text){own(loaded, text), size});
    for (bool skip = source.size && *source.data == '#';
         skip && source.size && *source.data != '\n';)
        source = (weir_text){source.data + 1, source.size - 1};
    *out = source;
    errno = error;
    return !error;
}

static const script_module *keep_module(script *loaded, const char *path) {
    script_module *module = script_allocate(loaded, sizeof *module);
    *module = (script_module){loaded->modules, script_keep(loaded, path)};
    loaded->observer.will_read(loaded->observer.data, path);
    if (!read_source(loaded, path, &module->source))
        return NULL;
    return loaded->modules = module;
}

/* As luaL_loadbufferx(), for a chunk whose name begins with @. */
static int load_source(lua_State *lua, weir_text source, const char *chunk) {
    token *tokens = lex(source), *at = tokens;
    const char *flaw = NULL;
    while (!flaw && (++at)->kind != TOKEN_EDGE)
        flaw = token_flaw(vm_host(lua), at);
    int line = at->line;
    free(tokens);
    if (!flaw)
        return luaL_loadbufferx(lua, source.data, source.size, chunk, "t");
    lua_pushfstring(lua, "%s:%d: %s", chunk + 1, line, flaw);
    return LUA_ERRSYNTAX;
}

int script_load_module(lua_State *lua, const char *path) {
    const script *loaded = vm_of(lua)->settings.script;
    const script_module *module = loaded->modules;
    while (module && strcmp(module->path, path) != 0)
        module = module->next;
    if (!module && loaded->observer.will_read)
        module = keep_module((script *)loaded, path);
    if (!module)
        return luaL_loadfilex(lua, path, "t");
    const char *chunk = lua_pushfstring(lua, "@%s", path);
    int status = load_source(lua, module->source, chunk);
    lua_remove(lua, -2);
    return status;
}

static void take_names(script *loaded, const char *path) {
    const char *slash = strrchr(path, '/'), *file = slash ? slash + 1 : path;
    const char *extension = strrchr(file, '.');
    size_t size = strlen(file);
    char *chunk = script_allocate(loaded, size + 2);
    chunk[0] = '@';
    memcpy(chunk + 1, file, size + 1);
    loaded->chunk = chunk;
    loaded->folder =
        slash ? own(loaded, must_copy((weir_text){path, (size_t)(slash - path)})) : ".";
    loaded->plugin.name =
        own(loaded, must_copy((weir_text){file, extension ? (size_t)(extension - file) : size}));
}

void script_run_top_level(lua_State *lua, const script *loaded) {
    vm_begin_call(vm_of(lua));
    if (load_source(lua, loaded->source, loaded->chunk) != LUA_OK)
        lua_error(lua);
    lua_call(lua, 0, 1);
    if (lua_isfunction(lua, -1)) {
        lua_newtable(lua);
        lua_insert(lua, -2);
        lua_setfield(lua, -2, function_names[SCRIPT_PROCESS]);
    } else if (!lua_istable(lua, -1)) {
        luaL_error(lua,
                   "a script must end with `return function(record, ctx) ... end`, or return a "
                   "table of functions");
    }
    vm_push(lua, ANCHOR_FUNCTIONS);
    for (int i = 0; i < SCRIPT_FUNCTION_COUNT; i++) {
        int type = lua_getfield(lua, -2, function_names[i]);
        if (type != LUA_TNIL && type != LUA_TFUNCTION)
            luaL_error(lua, "`%s` must be a function", function_names[i]);
        lua_rawseti(lua, -2, i + 1);
    }
    lua_pop(lua, 1);
    sandbox_seal(lua);
}

static bool read_flag(lua_State *lua, const char *name) {
    lua_getfield(lua, -1, name);
    bool set = lua_toboolean(lua, -1);
    lua_pop(lua, 1);
    return set;
}

static void read_ports(lua_State *lua, script *loaded) {
    int type = lua_getfield(lua, -1, "ports");
    loaded->port_count = type == LUA_TTABLE ? lua_rawlen(lua, -1) : 0;
    loaded->ports = script_allocate(loaded, loaded->port_count * sizeof *loaded->ports);
    bool valid = type == LUA_TNIL || type == LUA_TTABLE;
    for (size_t i = 0; valid && i < loaded->port_count; i++) {
        valid = lua_rawgeti(lua, -1, (lua_Integer)i + 1) == LUA_TSTRING &&
                strcmp(lua_tostring(lua, -1), "errors") != 0;
        loaded->ports[i] = valid ? script_keep(loaded, lua_tostring(lua, -1)) : NULL;
        lua_pop(lua, 1);
    }
    if (!valid)
        luaL_error(lua, "`ports` must be a list of names other than \"errors\"");
    lua_pop(lua, 1);
}

static bool is_of_any_kind(const script *loaded) {
    for (size_t kind = 0; kind < COUNT_OF(presenters); kind++) {
        script trial = *loaded;
        if (presenters[kind](&trial))
            return true;
    }
    return false;
}

/* Leaves the descriptor without options if the script is of another kind. */
static void examine(lua_State *lua, void *argument) {
    script *loaded = argument;
    script_run_top_level(lua, loaded);
    for (int i = 0; i < SCRIPT_FUNCTION_COUNT; i++) {
        script_push_function(lua, i);
        loaded->has[i] = !lua_isnil(lua, -1);
        lua_pop(lua, 1);
    }
    loaded->endless = read_flag(lua, "endless");
    loaded->ordered = read_flag(lua, "ordered");
    read_ports(lua, loaded);
    if (lua_getfield(lua, -1, "summary") == LUA_TSTRING)
        loaded->plugin.summary = script_keep(loaded, lua_tostring(lua, -1));
    lua_pop(lua, 1);
    if (presenters[loaded->plugin.kind](loaded))
        script_declare_options(lua, loaded);
    else if (!is_of_any_kind(loaded))
        luaL_error(lua, "the script's table needs run (a source), process (a transform), on_record "
                        "(a trigger), write (a sink), add and result (a reducer), or decode or "
                        "encode (a format)");
    vm_end_call(lua);
}

static bool describe(weir_host *host, script *loaded, bool trusted) {
    vm *machine = vm_new(host, &(vm_settings){.name = loaded->chunk + 1,
                                              .folder = loaded->folder,
                                              .timeout = VM_DEFAULT_TIMEOUT,
                                              .memory = VM_DEFAULT_MEMORY,
                                              .trusted = trusted,
                                              .quiet = true,
                                              .script = loaded});
    bool examined = vm_protect(machine, examine, loaded);
    if (!examined)
        weir_fail(host, "%s", machine->error);
    vm_free(machine);
    loaded->observer = (script_observer){0};
    return examined && loaded->plugin.options;
}

const weir_plugin *script_load(weir_host *host, const char *path, weir_kind kind, bool trusted,
                               script_observer observer) {
    script *loaded = must_allocate(sizeof *loaded);
    loaded->observer = observer;
    loaded->plugin = (weir_plugin){
        WEIR_DESCRIPTOR,
        .kind = kind,
        .summary = "A Lua script",
        .data = loaded,
        .configure = script_configure,
        .open = script_open,
        .close = script_close,
    };
    take_names(loaded, path);
    if (read_source(loaded, path, &loaded->source)) {
        loaded->tokens = own(loaded, lex(loaded->source));
        if (describe(host, loaded, trusted))
            return &loaded->plugin;
    } else {
        weir_fail(host, "cannot read %s: %s", path, strerror(errno));
    }
    script_unload(&loaded->plugin);
    return NULL;
}

void script_unload(const weir_plugin *plugin) {
    script *loaded = (script *)plugin->data;
    for (size_t i = 0; i < loaded->block_count; i++)
        free(loaded->blocks[i]);
    free(loaded->blocks);
    free(loaded);
}
