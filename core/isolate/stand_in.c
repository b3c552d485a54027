#include "isolate/stand_in.h"

#include "isolate/effects.h"
#include "isolate/isolation.h"
#include "shared/process/pool.h"

enum {
    USUAL_TIMEOUT = 10000,
    USUAL_ATTEMPTS = 3,
};

struct own {
    struct pool pool;
    weir_setting command[3];
    bool has_state;          /* for each call */
    bool opening;            /* the stage */
    const weir_timer *timer; /* that is firing, in place of rows */
    struct packer packer;
    struct shaper shaper;
    VECTOR(weir_value) heard;
};

/* A replica's data. */
struct line {
    weir_buffer input;
    bool opened;
};

static const weir_option options[] = {
    PROGRAM_OPTION(offsetof(struct own, pool.program), timeout, DURATION, .min = 1),
    INQUEST_OPTIONS(offsetof(struct own, pool.inquest)),
    REPLICAS_OPTION(offsetof(struct own, pool)),
    {0},
};

static bool start(void *self, struct program *program, struct replica *replica) {
    return child_start(&replica->child, program, &(struct launch){.input = true, .output = true});
}

static void stop(void *self, struct replica *replica) {
    free(((struct line *)replica->data)->input.data);
}

static bool has_frame(const weir_buffer *input) {
    uint32_t size;
    if (input->size < sizeof size)
        return false;
    memcpy(&size, input->data, sizeof size);
    return input->size - sizeof size >= size;
}

/* Waits for a frame, and puts its lists in `heard`. They lie in `arena`. */
static bool hear(struct own *own, struct replica *replica, struct arena *arena) {
    struct child *child = &replica->child;
    weir_buffer *input = &((struct line *)replica->data)->input;
    for (input->size = 0; !has_frame(input);)
        if (child_await(child, &(struct pollfd){child->output, POLLIN}, 1) != CHILD_READY ||
            !child_read(child, input))
            return false;
    weir_text lists = {input->data + sizeof(uint32_t), input->size - sizeof(uint32_t)};
    struct unpacker unpacker = {arena_text(arena, lists), &own->shaper, arena};
    for (own->heard.count = 0; unpacker.rest.size;) {
        weir_value list = unpack_value(&unpacker);
        VECTOR_PUSH(own->heard) = list;
    }
    return !unpacker.damaged || child_blame(child, "sent nonsense, so its memory may be damaged");
}

static void pack_call(struct own *own, weir_host *host, enum call_kind kind) {
    size_t key_count = weir_about(host)->key.count;
    weir_value *key = weir_scratch(host, (key_count + 1) * sizeof *key);
    for (size_t i = 0; i <= key_count; i++)
        key[i] = weir_key(host, i);
    bool is_keyed_open = kind == CALL_OPEN && key_count;
    const weir_timer *timer = own->timer ? own->timer : &(weir_timer){0};
    pack_value(&own->packer,
               LIST(weir_int(kind),
                    LIST(weir_int(weir_now(host, WEIR_EVENT_CLOCK)),
                         weir_int(weir_now(host, WEIR_WALL_CLOCK)),
                         weir_int(weir_now(host, WEIR_QUIET_CLOCK))),
                    weir_int(weir_arrived(host)), weir_bool(weir_ending(host)),
                    weir_bool(weir_about(host)->resumed || (own->has_state && !own->opening)),
                    weir_array(key, key_count + 1),
                    own->has_state && !is_keyed_open ? effects_state(host) : weir_absent(),
                    LIST(weir_int(timer->time), weir_int(timer->clock), weir_int(timer->tag),
                         weir_bool(timer->past_end))));
}

static bool send_frame(struct own *own, struct replica *replica) {
    return child_send(&replica->child, frame_end(&own->packer));
}

/* False if the guest has failed, and then the call has had no effect. */
static bool call(struct own *own, weir_host *host, struct replica *replica, enum call_kind kind,
                 const weir_row *rows, size_t count) {
    frame_begin(&own->packer);
    if (kind == CALL_OPEN)
        isolation_pack_setup(host, &own->packer);
    pack_call(own, host, kind);
    for (size_t i = 0; i < count; i++)
        pack_value(&own->packer, ROW_LIST(&rows[i], true));
    while (send_frame(own, replica) && hear(own, replica, isolation_scratch(host))) {
        if (!own->heard.count || number_at(own->heard.items[0], 0) < ASK_STATE) {
            effects_apply(host, own->heard.items, own->heard.count, rows, count);
            return true;
        }
        frame_begin(&own->packer);
        effects_answer(host, own->heard.items[0], &own->packer);
    }
    return false;
}

static size_t exchange(void *self, weir_host *host, struct replica *replica, const weir_row *rows,
                       size_t count) {
    struct own *own = self;
    struct line *line = replica->data;
    if (!line->opened && !(line->opened = call(own, host, replica, CALL_OPEN, NULL, 0))) {
        replica->untouched = true;
        child_blame(&replica->child, "stopped answering");
        child_stop(&replica->child, 0);
        return 0;
    }
    if (!count)
        return 0;
    return (own->timer ? call(own, host, replica, CALL_ON_TIMER, NULL, 0)
                       : call(own, host, replica, CALL_PROCESS, rows, count))
               ? count
               : 0;
}

static const struct protocol protocol = {sizeof(struct line), start, exchange, stop};

static void describe_guest(struct own *own, weir_host *host) {
    struct program *program = &own->pool.program;
    own->command[0].text = OWN_EXECUTABLE;
    own->command[1].text = GUEST_FLAG;
    own->command[2].text = weir_about(host)->stage;
    program->command = (weir_list){COUNT_OF(own->command), own->command};
    program->name = "the plugin";
    program->directory = ".";
    if (!program->timeout)
        program->timeout = USUAL_TIMEOUT;
    if (!own->pool.inquest.attempts)
        own->pool.inquest.attempts = USUAL_ATTEMPTS;
}

static weir_status configure(void *self, weir_host *host, weir_setup *setup) {
    const weir_plugin *real = isolation_real(host);
    struct own *own = isolation_own(host);
    weir_status status = real->configure ? real->configure(self, host, setup) : WEIR_OK;
    if (status != WEIR_OK)
        return status;
    if (setup->traits & WEIR_SINGLE)
        return weir_mistake(host, "isolate", "the transform \"%s\" cannot be isolated: %s",
                            real->name, NEEDS_ALL_KEYS);
    uint32_t traits = setup->traits & ~(uint32_t)WEIR_READS_FIELDS;
    bool stateless = traits & WEIR_PARALLEL && !weir_about(host)->key.count;
    own->has_state = !stateless && real->state.size;
    if (!stateless && own->pool.replicas)
        return weir_mistake(host, "replicas",
                            "`replicas` is for a stage with no state and no key, whose plugin says "
                            "so with the trait WEIR_PARALLEL");
    describe_guest(own, host);
    status = pool_configure(&own->pool, host, setup, &protocol, own);
    setup->traits = traits | WEIR_BLOCKS | WEIR_SINGLE;
    return status;
}

static weir_status open_stand_in(void *self, weir_host *host) {
    struct own *own = isolation_own(host);
    own->opening = true;
    weir_status status = pool_open(&own->pool, host);
    if (status == WEIR_OK)
        status = pool_rehearse(&own->pool, host);
    own->opening = false;
    return status;
}

static void close_stand_in(void *self, weir_host *host) {
    struct own *own = isolation_own(host);
    pool_close(&own->pool);
    free(own->packer.out.data);
    free(own->heard.items);
    if (isolation_real(host)->close)
        isolation_real(host)->close(self, host);
}

static weir_status process(void *self, weir_host *host, const weir_row *rows, size_t count) {
    return pool_process(&((struct own *)isolation_own(host))->pool, host, rows, count);
}

static weir_status on_timer(void *self, weir_host *host, const weir_timer *timer) {
    struct own *own = isolation_own(host);
    own->timer = timer;
    weir_status status = pool_process(&own->pool, host, &(weir_row){.time = timer->time}, 1);
    own->timer = NULL;
    return status;
}

/* The state is what the plugin saves, so a checkpoint is the same with and without isolation. */
static weir_value save(void *self, weir_host *host, void *state) {
    return *(weir_value *)state;
}

static weir_status load(void *self, weir_host *host, void *state, weir_value saved) {
    *(weir_value *)state = weir_keep(host, saved);
    return WEIR_OK;
}

static void drop(void *self, weir_host *host, void *state) {
    weir_discard(host, *(weir_value *)state);
}

const weir_plugin stand_in = {
    WEIR_DESCRIPTOR,         .kind = WEIR_TRANSFORM,
    .options = options,      .self_size = sizeof(struct own),
    .configure = configure,  .open = open_stand_in,
    .close = close_stand_in, .state = {sizeof(weir_value), save, load, drop},
    .process = process,      .on_timer = on_timer,
};
