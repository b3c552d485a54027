#include "engine/keying.h"

#include "engine/key.h"
#include "engine/parcels.h"
#include "engine/share.h"

/* The `self` of a keying context, whose first fields are the key's. */
struct keyer {
    struct projection projection;
    size_t key_count, lane_count;
    uint8_t lane_of[GROUP_COUNT];
    VECTOR(struct key) keys;
    VECTOR(uint32_t) numbers; /* of the rows, lane by lane */
    struct parcels parcels;
};

static struct keyer *keyer_of(const struct context *context) {
    return context_head(context)->self;
}

static void deal(struct keyer *keyer, struct batch *out, struct share *shares) {
    VECTOR_RESERVE(keyer->numbers, out->rows.count + 1);
    uint32_t *ends[GROUP_COUNT], *numbers = keyer->numbers.items;
    const size_t lane_count = keyer->lane_count;
    for (size_t lane = 0; lane < lane_count; numbers += shares[lane++].count)
        ends[lane] = numbers;
    for (uint32_t i = 0; i < out->rows.count; i++)
        *ends[keyer->lane_of[key_group(keyer->keys.items[i])]]++ = i;

    weir_buffer *parcel = lane_count > 1 ? parcels_lend(&keyer->parcels, out) : &out->bytes;
    for (size_t lane = 0; lane < lane_count; lane++) {
        size_t count = shares[lane].count;
        struct selection selection = {out->rows.items, keyer->keys.items, ends[lane] - count,
                                      count};
        shares[lane] = lane_count == 1 || lane == out->home
                           ? share_list(&out->arena, selection)
                           : share_pack(parcel, selection, &keyer->projection);
    }
    const char *packed = buffer_text(parcel).data;
    for (size_t lane = 0; lane < keyer->lane_count; packed += shares[lane++].packed.size)
        shares[lane].packed.data = packed;
}

static struct batch *run(struct step *step, struct context *context, struct batch *input) {
    struct keyer *keyer = keyer_of(context);
    struct batch *out = context_direct(context, batch_view(input));
    struct share *shares = ARENA_NEW(&out->arena, struct share, keyer->lane_count);
    weir_text *parts = ARENA_NEW(&out->arena, weir_text, keyer->key_count);
    VECTOR_RESERVE(keyer->keys, out->rows.count);
    for (size_t i = 0; i < out->rows.count; i++) {
        const weir_record *record = out->rows.items[i].record;
        keyer->keys.items[i] = record_key(context, record, parts, keyer->key_count);
        shares[keyer->lane_of[key_group(keyer->keys.items[i])]].count++;
    }
    deal(keyer, out, shares);
    out->shares = shares;
    return out;
}

/* By now the lanes have said which fields they read. */
static void learn_fields(struct step *step) {
    if (!stage_has(step->account->stage, WEIR_READS_FIELDS))
        return;
    const struct context *lane = step_context(step->account->keepers.items[0]);
    for (size_t seat = 0; seat < step->seat_count; seat++) {
        struct context *context = keyer_of(step->seats[seat].context)->projection.context =
            step->seats[seat].context;
        for (size_t i = 0; i < lane->fields.count; i++) {
            const struct field *field = lane->fields.items[i];
            const char **names = ARENA_NEW(&context->lasting, const char *, field->name_count);
            for (size_t j = 0; j < field->name_count; j++)
                names[j] = field->names[j].data;
            context_field(context, names, field->name_count, field->need);
        }
    }
}

static void free_keyers(struct step *step) {
    for (size_t seat = 0; seat < step->seat_count; seat++) {
        struct keyer *keyer = keyer_of(step->seats[seat].context);
        projection_free(&keyer->projection);
        free(keyer->keys.items);
        free(keyer->numbers.items);
        parcels_free(&keyer->parcels);
    }
}

static const struct step_type keying = {run, .open = learn_fields, .free = free_keyers};

struct step *keying_new(struct account *account, struct outlet input, size_t lane_count) {
    const weir_list *key = &account->stage->rules.key;
    size_t threads = account->engine->setup.threads;
    struct step *step = step_new(account->engine, account, &keying, sizeof *step, 1, threads);
    step_connect(step, 0, input);
    for (size_t seat = 0; seat < threads; seat++) {
        struct context *context = step_seat(step, seat, stage_context(account->stage));
        struct keyer *keyer = instance_new(context, NULL, NULL, "")->self = NEW(struct keyer);
        *keyer = (struct keyer){.key_count = key->count, .lane_count = lane_count};
        for (size_t group = 0; group < GROUP_COUNT; group++)
            keyer->lane_of[group] = (uint8_t)(group % lane_count);
        for (size_t i = 0; i < key->count; i++)
            context_field(context, &key->items[i].text, 1, WEIR_NEEDED);
    }
    return step;
}
