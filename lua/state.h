/* ctx.state. The host keeps a cell, one weir_value, for each key. A cold cell holds the state as
 * saved.h describes it. A live one refers to a Lua table, and only so many are live at once.
 *
 * A stage with no key has a sole state instead, which stays in `ctx` itself. */
#ifndef WEIR_LUA_STATE_H
#define WEIR_LUA_STATE_H

#include "vm.h"

typedef struct live_state {
    weir_value *cell;   /* NULL if the place is free */
    uint32_t next_free; /* counted from 1 */
    bool recent;
    bool pinned; /* by a call that waits, and may hold the table */
} live_state;

typedef struct script_states {
    live_state *places; /* their tables are in ANCHOR_STATES */
    uint32_t count, capacity, live, first_free, hand;
    size_t crowded; /* the interpreter's memory at which tables are put away, however few */

    bool sole;
    bool in_context; /* the sole state has been moved there */
    bool in_cell;    /* but it is the cell that is to be saved: a source's snapshot */
    bool expired;    /* the host has dropped it since */
    bool closing;
} script_states;

/* For a cell, and for a pointer to one where the host's memory may move. */
extern const weir_state_type script_state_type, script_indirect_state_type;

void script_open_states(lua_State *lua);
void script_free_states(script_states *states);

/* Before each callback: puts tables away if there are too many. False if one is not data. */
bool script_tidy_states(struct stage *self);

/* The current call's state. Replacing it pops the new one. */
void script_push_state(lua_State *lua);
void script_replace_state(lua_State *lua);

/* Pushes a cell's own table, or a copy of it. */
void script_push_cell(lua_State *lua, weir_value *cell);
void script_push_cell_copy(lua_State *lua, const weir_value *cell);
weir_value *script_indirect_cell(weir_host *host, void *state);

/* After a call that asked for a key's state: forgets the key if that is empty. */
void script_forget_if_empty(struct stage *self, const weir_value *cell);

/* Keeps a cell's table live, or lets it go. `cell` may be NULL. */
void script_pin_state(script_states *states, const weir_value *cell, bool pinned);

/* Saves the sole state into its cell, where later changes do not reach it. Returns the scratch
 * memory that this took, as a measure of its size. */
size_t script_snapshot_state(lua_State *lua);

#endif
