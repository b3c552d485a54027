/* Records and arrays as Lua sees them: userdata that read and write like tables.
 *
 * A proxy starts as a view of the host's memory, and its first write copies the values into a
 * draft. When the call ends, each view is frozen into Lua's memory, so a script may keep it. */
#ifndef WEIR_LUA_PROXY_H
#define WEIR_LUA_PROXY_H

#include "vm.h"

/* The type of a value that is really a Lua object, in the proxy's extras. */
#define PROXY_HELD 0x100

/* The user values of a proxy. */
enum {
    /* A table of what `values` cannot hold. With positions counted from 1, [position] is a Lua
     * object, [-position] the name of a field past `count`, and [name] that field's position. */
    PROXY_EXTRAS = 1,
    PROXY_BLOCK, /* the memory of a frozen proxy */
};

typedef struct proxy {
    const weir_shape *shape; /* NULL for an array */
    weir_value *values;      /* WEIR_ABSENT marks a field that was removed */
    uint32_t count;          /* of `values` */
    uint32_t length;         /* the positions in use; those past `count` are in the extras */
    uint32_t room;           /* for values that may be written; 0 while they are shared */
    uint8_t grown;           /* fields added to the shape, one at a time */
    bool frozen;
    bool patched; /* some values are absent or held */
    bool has_extras;
    bool indexed; /* the extras have the names of a frozen shape that does not last */
} proxy;

void proxy_open(lua_State *lua);

/* Pushes a view of a record or array that lasts until the current call ends. */
void proxy_push(lua_State *lua, weir_value container);

/* Pushes a proxy that is never frozen, for proxy_lend(). */
proxy *proxy_push_lendable(lua_State *lua);

/* Has it show another record. Only for a function that cannot keep it; see lending.h. */
static inline void proxy_lend(proxy *lent, const weir_record *record) {
    uint32_t count = record->shape->count;
    *lent = (proxy){record->shape, (weir_value *)record->values, count, count};
}

/* Freezes every view that is still in use. Raises no error. */
void proxy_release_views(lua_State *lua);

/* The proxy at `index`, or NULL if that is something else. */
proxy *proxy_test(lua_State *lua, int index);

/* The proxy's values, where it is neither frozen nor patched and has nothing past them. */
static inline bool proxy_is_whole(const proxy *self) {
    return !self->frozen && !self->patched && self->length == self->count;
}

/* Those values as a record, which later writes leave alone. */
static inline const weir_record *proxy_share(proxy *self) {
    self->room = 0;
    return (const weir_record *)((const char *)self->values - offsetof(weir_record, values));
}

/* The value at a position, from 0, of the proxy at the absolute `index`. For PROXY_HELD the object
 * is pushed. */
weir_value proxy_peek(lua_State *lua, int index, const proxy *self, uint32_t position);

/* The name at a position that is not absent. It lasts while the proxy is unchanged. */
weir_text proxy_name(lua_State *lua, int index, const proxy *self, uint32_t position);

/* Has the proxy at the absolute `index`, which was converted to `before`, show `after`, which
 * begins with the same fields. The objects in those that are unchanged stay part of it. */
void proxy_replace(lua_State *lua, int index, const weir_record *before, const weir_record *after);

#endif
