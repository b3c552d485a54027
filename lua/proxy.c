#include "proxy.h"

#include "convert.h"
#include "frozen.h"
#include "sandbox.h"

enum {
    SELF = 1, /* the arguments of a metamethod */
    KEY,
    VALUE,
    SPARE_FIELDS = 4,
    /* Past these, the extras take over, so that a loop's time and memory are not quadratic. */
    MOST_GROWTH = 32,
    LONGEST_COPIED_TEXT = 256,
};

#define NOWHERE UINT32_MAX

static proxy shown(weir_value container) {
    if (container.type == WEIR_ARRAY)
        return (proxy){NULL, (weir_value *)container.items, container.size, container.size};
    proxy view;
    proxy_lend(&view, container.record);
    return view;
}

static proxy *push_new(lua_State *lua, proxy content) {
    proxy *self = lua_newuserdatauv(lua, sizeof *self, PROXY_BLOCK);
    *self = content;
    vm_push(lua, ANCHOR_PROXY_METATABLE);
    lua_setmetatable(lua, -2);
    return self;
}

/* Lists the proxy on top of the stack as a view. This comes before it is pointed at the host's
 * memory, since it may run out of Lua's. */
static void list_view(lua_State *lua) {
    vm_push(lua, ANCHOR_VIEWS);
    lua_pushvalue(lua, -2);
    lua_rawseti(lua, -2, vm_of(lua)->view_count + 1);
    vm_of(lua)->view_count++;
    lua_pop(lua, 1);
}

void proxy_push(lua_State *lua, weir_value container) {
    push_new(lua, shown(container));
    list_view(lua);
}

proxy *proxy_push_lendable(lua_State *lua) {
    return push_new(lua, (proxy){0});
}

void proxy_release_views(lua_State *lua) {
    vm *machine = vm_of(lua);
    bool unlimited = machine->unlimited;
    machine->unlimited = true;
    vm_push(lua, ANCHOR_VIEWS);
    for (; machine->view_count; machine->view_count--) {
        lua_rawgeti(lua, -1, machine->view_count);
        proxy *view = lua_touserdata(lua, -1);
        if (view && !view->frozen) {
            view->values = frozen_push(lua, &view->shape, view->values, view->count);
            view->room = view->count;
            view->frozen = true;
            lua_setiuservalue(lua, -2, PROXY_BLOCK);
        }
        lua_pop(lua, 1);
    }
    lua_pop(lua, 1);
    machine->unlimited = unlimited;
}

proxy *proxy_test(lua_State *lua, int index) {
    if (lua_type(lua, index) != LUA_TUSERDATA || !lua_getmetatable(lua, index))
        return NULL;
    bool ours = lua_topointer(lua, -1) == vm_of(lua)->proxy_metatable;
    lua_pop(lua, 1);
    return ours ? lua_touserdata(lua, index) : NULL;
}

static void push_extras(lua_State *lua, int index, proxy *self) {
    if (!self->has_extras) {
        lua_newtable(lua);
        lua_setiuservalue(lua, index, PROXY_EXTRAS);
        self->has_extras = true;
    }
    lua_getiuservalue(lua, index, PROXY_EXTRAS);
}

static int push_extra(lua_State *lua, int index, lua_Integer key) {
    lua_getiuservalue(lua, index, PROXY_EXTRAS);
    int type = lua_rawgeti(lua, -1, key);
    lua_replace(lua, -2);
    return type;
}

/* Pops a value into the extras. */
static void set_extra(lua_State *lua, int index, proxy *self, lua_Integer key) {
    push_extras(lua, index, self);
    lua_insert(lua, -2);
    lua_rawseti(lua, -2, key);
    lua_pop(lua, 1);
}

weir_value proxy_peek(lua_State *lua, int index, const proxy *self, uint32_t position) {
    if (position < self->count && self->values[position].type != PROXY_HELD)
        return self->values[position];
    if (push_extra(lua, index, (lua_Integer)position + 1) != LUA_TNIL)
        return (weir_value){.type = PROXY_HELD};
    lua_pop(lua, 1);
    return self->shape ? weir_absent() : weir_null();
}

weir_text proxy_name(lua_State *lua, int index, const proxy *self, uint32_t position) {
    if (position < self->count)
        return self->shape->names[position];
    push_extra(lua, index, -(lua_Integer)position - 1);
    weir_text name = vm_text(lua, -1);
    lua_pop(lua, 1);
    return name;
}

/* Makes sure that `count` values may be written. A draft is laid out as a record. */
static void make_room(lua_State *lua, proxy *self, uint32_t count) {
    if (self->room >= count)
        return;
    uint32_t room = count + SPARE_FIELDS + self->grown;
    weir_record *draft = vm_scratch(lua, sizeof *draft + room * sizeof(weir_value));
    draft->shape = self->shape;
    self->values = memcpy(draft->values, self->values, self->count * sizeof(weir_value));
    self->room = room;
}

static void put(lua_State *lua, proxy *self, uint32_t position, weir_value value) {
    make_room(lua, self, self->count);
    self->values[position] = value;
    self->patched |= value.type == WEIR_ABSENT || value.type == PROXY_HELD;
}

/* Pops an object into a position. */
static void hold(lua_State *lua, int index, proxy *self, uint32_t position) {
    set_extra(lua, index, self, (lua_Integer)position + 1);
    if (position < self->count)
        put(lua, self, position, (weir_value){.type = PROXY_HELD});
}

/* A nested proxy is made once and then held, so that writes to it reach its parent. */
static void push_child(lua_State *lua, proxy *self, uint32_t position) {
    proxy *child = push_new(lua, shown(self->values[position]));
    if (self->frozen) {
        child->frozen = true;
        child->room = child->count;
        lua_getiuservalue(lua, SELF, PROXY_BLOCK);
        lua_setiuservalue(lua, -2, PROXY_BLOCK);
    } else {
        list_view(lua);
    }
    lua_pushvalue(lua, -1);
    hold(lua, SELF, self, position);
}

static void push_item(lua_State *lua, proxy *self, uint32_t position) {
    weir_value value =
        position < self->length ? proxy_peek(lua, SELF, self, position) : weir_null();
    if (value.type <= WEIR_TEXT)
        convert_push(lua, value);
    else if (value.type != PROXY_HELD)
        push_child(lua, self, position);
    else if (lua_islightuserdata(lua, -1)) /* weir.null */
        lua_pushnil(lua);
}

/* The cache has two places for each pair of shape and key. */
static inline vm_slot *cache_place(vm *machine, const weir_shape *shape, const void *key) {
    uint64_t hash = ((uintptr_t)shape * 3 + (uintptr_t)key) * UINT64_C(0x9E3779B97F4A7C15);
    return &machine->slots[(hash >> (64 - VM_SLOT_CACHE_BITS)) & ~(uint64_t)1];
}

static inline vm_slot *cached_slot(lua_State *lua, const weir_shape *shape) {
    const void *key = lua_topointer(lua, KEY);
    vm_slot *place = cache_place(vm_of(lua), shape, key);
    if (place[0].key == key && place[0].shape == shape)
        return &place[0];
    return place[1].key == key && place[1].shape == shape ? &place[1] : NULL;
}

/* For a lasting shape and a key that is a string, which is anchored so that its address is not
 * used again. */
static vm_slot *find_slot(lua_State *lua, const weir_shape *shape) {
    vm_slot *place = cached_slot(lua, shape);
    if (place)
        return place;
    vm *machine = vm_of(lua);
    const void *key = lua_topointer(lua, KEY);
    place = cache_place(machine, shape, key);
    place += place[0].shape && (!place[1].shape || machine->slot_misses++ % 2);
    vm_push(lua, ANCHOR_SLOT_KEYS);
    lua_pushvalue(lua, KEY);
    lua_rawseti(lua, -2, place - machine->slots + 1);
    lua_pop(lua, 1);
    *place = (vm_slot){shape, key, NULL, weir_shape_find(machine->host, shape, vm_text(lua, KEY))};
    return place;
}

static void index_names(lua_State *lua, proxy *self) {
    push_extras(lua, SELF, self);
    for (uint32_t i = 0; i < self->count; i++) {
        if (self->values[i].type != WEIR_ABSENT) {
            vm_push_text(lua, self->shape->names[i]);
            lua_pushinteger(lua, (lua_Integer)i + 1);
            lua_rawset(lua, -3);
        }
    }
    lua_pop(lua, 1);
    self->indexed = true;
}

/* Where a record has the field that the string at KEY names. */
static uint32_t find_field(lua_State *lua, proxy *self) {
    int32_t slot = -1;
    if (self->shape->lasting)
        slot = find_slot(lua, self->shape)->slot;
    else if (!self->frozen)
        slot = weir_shape_find(vm_host(lua), self->shape, vm_text(lua, KEY));
    else if (!self->indexed)
        index_names(lua, self);
    if (slot >= 0 && self->values[slot].type != WEIR_ABSENT)
        return (uint32_t)slot;
    if (!self->has_extras)
        return NOWHERE;
    push_extras(lua, SELF, self);
    lua_pushvalue(lua, KEY);
    lua_rawget(lua, -2);
    uint32_t position = (uint32_t)(lua_tointeger(lua, -1) - 1);
    lua_pop(lua, 2);
    return position;
}

/* A number names a record's field by its text. */
static uint32_t find_position(lua_State *lua, proxy *self) {
    if (self->shape)
        return lua_tostring(lua, KEY) ? find_field(lua, self) : NOWHERE;
    lua_Integer number = lua_type(lua, KEY) == LUA_TNUMBER ? lua_tointeger(lua, KEY) : 0;
    return number >= 1 && number < NOWHERE ? (uint32_t)number - 1 : NOWHERE;
}

static int read_item(lua_State *lua) {
    proxy *self = lua_touserdata(lua, SELF);
    const vm_slot *known = self->shape ? cached_slot(lua, self->shape) : NULL;
    if (known && known->slot >= 0) {
        weir_value value = self->values[known->slot];
        if (value.type != WEIR_ABSENT && value.type <= WEIR_TEXT) {
            convert_push_scalar(lua, value);
            return 1;
        }
    }
    push_item(lua, self, find_position(lua, self));
    return 1;
}

/* What stands for the argument VALUE among a proxy's values. */
static inline weir_value incoming(lua_State *lua, const proxy *self) {
    int type = lua_type(lua, VALUE);
    if (type == LUA_TTABLE || (type == LUA_TUSERDATA && proxy_test(lua, VALUE)))
        return (weir_value){.type = PROXY_HELD};
    weir_value value = convert_scalar(lua, VALUE, type, true);
    if (value.type == WEIR_TEXT && (self->frozen || value.size > LONGEST_COPIED_TEXT))
        return (weir_value){.type = PROXY_HELD};
    if (value.type == WEIR_TEXT)
        value.text = vm_scratch_text(lua, weir_bytes(value)).data;
    return value;
}

static void assign(lua_State *lua, proxy *self, uint32_t position, weir_value value) {
    if (value.type == PROXY_HELD || position >= self->count) {
        lua_pushvalue(lua, VALUE);
        hold(lua, SELF, self, position);
    } else if (!convert_is_spelling(vm_host(lua), self->values[position], value)) {
        put(lua, self, position, value);
    }
}

/* Records where the field that KEY names is, or that it is gone. */
static void set_position(lua_State *lua, proxy *self, uint32_t position) {
    push_extras(lua, SELF, self);
    lua_pushvalue(lua, KEY);
    if (position == NOWHERE)
        lua_pushnil(lua);
    else
        lua_pushinteger(lua, (lua_Integer)position + 1);
    lua_rawset(lua, -3);
    lua_pop(lua, 1);
}

/* JSON may repeat a name, and the last one is the one found. */
static void remove_field(lua_State *lua, proxy *self, uint32_t position) {
    if (self->has_extras) {
        lua_pushnil(lua);
        set_extra(lua, SELF, self, (lua_Integer)position + 1);
    }
    for (uint32_t i = 0; position < self->count && i <= position; i++)
        if (weir_text_equal(self->shape->names[i], self->shape->names[position]))
            put(lua, self, i, weir_absent());
}

static inline bool can_grow(const proxy *self) {
    return !self->frozen && self->length == self->count && self->grown < MOST_GROWTH;
}

static inline void grow(lua_State *lua, proxy *self, const weir_shape *extended, weir_value value) {
    make_room(lua, self, self->count + 1);
    ((weir_record *)((char *)self->values - offsetof(weir_record, values)))->shape = extended;
    self->shape = extended;
    self->values[self->count] = value;
    self->length = ++self->count;
    self->grown++;
}

static void add_field(lua_State *lua, proxy *self, weir_value value) {
    weir_text name = weir_bytes(convert_scalar(lua, KEY, LUA_TSTRING, true));
    uint32_t position = self->length;
    vm_slot *known = self->shape->lasting && can_grow(self) ? find_slot(lua, self->shape) : NULL;
    if (known && known->slot < 0) {
        const weir_shape *extended = weir_shape_with(vm_host(lua), self->shape, name);
        known->extended = extended->lasting ? extended : NULL;
        grow(lua, self, extended, weir_null());
        assign(lua, self, position, value);
        return;
    }
    lua_pushvalue(lua, KEY);
    set_extra(lua, SELF, self, -(lua_Integer)position - 1);
    self->length++;
    set_position(lua, self, position);
    assign(lua, self, position, value);
}

static void write_field(lua_State *lua, proxy *self, weir_value value) {
    if (!lua_isstring(lua, KEY))
        luaL_error(lua, "a field's name must be text, not a %s value", luaL_typename(lua, KEY));
    uint32_t position = find_position(lua, self);
    if (!lua_isnil(lua, VALUE) && position == NOWHERE) {
        add_field(lua, self, value);
    } else if (!lua_isnil(lua, VALUE)) {
        assign(lua, self, position, value);
    } else if (position != NOWHERE) {
        remove_field(lua, self, position);
        if (self->has_extras)
            set_position(lua, self, NOWHERE);
    }
}

/* nil shortens an array at its end, and is null elsewhere. */
static void write_element(lua_State *lua, proxy *self, weir_value value) {
    uint32_t position = find_position(lua, self);
    if (lua_isnil(lua, VALUE) && position >= self->length)
        return;
    if (position > self->length)
        luaL_error(lua, "an array of %d items cannot take the index %s", (int)self->length,
                   luaL_tolstring(lua, KEY, NULL));
    assign(lua, self, position, value);
    if (position == self->length)
        self->length++;
    else if (position == self->length - 1 && lua_isnil(lua, VALUE))
        self->length--;
    if (self->count > self->length)
        self->count = self->length;
}

static int write_item(lua_State *lua) {
    proxy *self = lua_touserdata(lua, SELF);
    weir_value value = incoming(lua, self);
    const vm_slot *known = self->shape ? cached_slot(lua, self->shape) : NULL;
    if (known && known->extended && can_grow(self) && !weir_is_null(value) &&
        value.type != PROXY_HELD)
        grow(lua, self, known->extended, value);
    else if (self->shape)
        write_field(lua, self, value);
    else
        write_element(lua, self, value);
    return 0;
}

void proxy_replace(lua_State *lua, int index, const weir_record *before, const weir_record *after) {
    proxy *self = lua_touserdata(lua, index);
    proxy fresh = shown(weir_nested(after));
    lua_pushvalue(lua, index);
    if (self->frozen)
        list_view(lua);
    push_new(lua, (proxy){0}); /* which gathers the new extras */
    for (uint32_t position = 0, slot = 0; position < self->length; position++) {
        weir_value old = proxy_peek(lua, index, self, position);
        if (old.type == PROXY_HELD && before->values[slot].type > WEIR_TEXT &&
            before->values[slot].type == after->values[slot].type &&
            before->values[slot].items == after->values[slot].items)
            hold(lua, lua_gettop(lua) - 1, &fresh, slot);
        else if (old.type == PROXY_HELD)
            lua_pop(lua, 1);
        slot += old.type != WEIR_ABSENT;
    }
    lua_getiuservalue(lua, -1, PROXY_EXTRAS);
    lua_setiuservalue(lua, index, PROXY_EXTRAS);
    lua_pop(lua, 2);
    *self = fresh;
}

static int count_items(lua_State *lua) {
    const proxy *self = lua_touserdata(lua, SELF);
    lua_pushinteger(lua, self->shape ? 0 : self->length);
    return 1;
}

/* Pushes the first key and value, from `*position` on, that is not null, and moves past it. */
static int push_pair(lua_State *lua, proxy *self, uint32_t *position) {
    for (; *position < self->length; lua_pop(lua, 1)) {
        int top = lua_gettop(lua);
        push_item(lua, self, (*position)++);
        lua_copy(lua, -1, top + 1);
        lua_settop(lua, top + 1);
        if (lua_isnil(lua, -1))
            continue;
        if (self->shape)
            vm_push_text(lua, proxy_name(lua, SELF, self, *position - 1));
        else
            lua_pushinteger(lua, *position);
        lua_insert(lua, -2);
        return 2;
    }
    lua_pushnil(lua);
    return 1;
}

/* Its upvalues are the proxy, the next position and the end, so fields that the loop adds are not
 * visited. */
static int iterate(lua_State *lua) {
    lua_settop(lua, 0);
    lua_pushvalue(lua, lua_upvalueindex(1));
    uint32_t position = (uint32_t)lua_tointeger(lua, lua_upvalueindex(2));
    int results = push_pair(lua, lua_touserdata(lua, SELF), &position);
    lua_pushinteger(lua, position);
    lua_replace(lua, lua_upvalueindex(2));
    return position <= lua_tointeger(lua, lua_upvalueindex(3)) ? results : 0;
}

static int begin_pairs(lua_State *lua) {
    const proxy *self = lua_touserdata(lua, SELF);
    lua_settop(lua, SELF);
    lua_pushinteger(lua, 0);
    lua_pushinteger(lua, self->length);
    lua_pushcclosure(lua, iterate, 3);
    return 1;
}

static int next_pair(lua_State *lua) {
    proxy *self = proxy_test(lua, SELF);
    if (!self)
        return sandbox_call_wrapped(lua);
    lua_settop(lua, KEY);
    uint32_t position = lua_isnil(lua, KEY) ? 0 : find_position(lua, self) + 1;
    if (!position && !lua_isnil(lua, KEY))
        return luaL_error(lua, "invalid key to 'next'; use pairs() to remove fields in a loop");
    return push_pair(lua, self, &position);
}

static int name_type(lua_State *lua) {
    if (!proxy_test(lua, 1))
        return sandbox_call_wrapped(lua);
    lua_pushliteral(lua, "table");
    return 1;
}

static int write_as_json(lua_State *lua) {
    convert_push_json(lua, SELF);
    return 1;
}

void proxy_open(lua_State *lua) {
    static const luaL_Reg methods[] = {
        {"__index", read_item},   {"__newindex", write_item},    {"__len", count_items},
        {"__pairs", begin_pairs}, {"__tostring", write_as_json}, {NULL, NULL},
    };
    /* __index goes first into a table that never grows, where it is found in one step. */
    lua_createtable(lua, 0, 32);
    luaL_setfuncs(lua, methods, 0);
    lua_pushliteral(lua, "record");
    lua_setfield(lua, -2, "__name");
    vm_hide_metatable(lua);
    vm_of(lua)->proxy_metatable = lua_topointer(lua, -1);
    vm_store(lua, ANCHOR_PROXY_METATABLE);
    vm_weaken(lua, ANCHOR_VIEWS, "v");
    vm_weaken(lua, ANCHOR_SPELLINGS, "k");
    sandbox_wrap(lua, "_G", "next", next_pair);
    sandbox_wrap(lua, "_G", "type", name_type);
}
