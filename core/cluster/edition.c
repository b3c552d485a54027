#include "cluster/edition.h"

#include "record/field.h"
#include "record/pack.h"

/* Beyond so many pieces, an upsert begins a new edition. */
enum {
    LONGEST_LIST = 2048
};

void edition_init(struct edition *edition, struct caller *caller, const struct stage *source) {
    *edition = (struct edition){caller};
    struct arena *arena = &edition->arena;
    const char *word = depot_word(arena, source->name);
    edition->key = arena_printf(arena, "table.%s", word);
    edition->subject = arena_printf(arena, "%s.pieces.%s.rows", caller->depot->prefix, word);
    edition->version =
        version_of(&(struct plan){.settings = source->settings}, &(struct stamps){0});
}

void edition_free(struct edition *edition) {
    if (edition->sent)
        table_unpin(edition->sent);
    arena_free(&edition->arena);
}

/* A count of rows, and the rows. True if they are the whole table. */
static bool pack_news(struct packer *packer, const struct table_version *before,
                      const struct table_version *now) {
    record_list rows = {0};
    bool is_whole = table_news(before, now, &rows);
    pack_unsigned(packer, rows.count);
    for (size_t i = 0; i < rows.count; i++)
        pack_value(packer, weir_nested(rows.items[i]));
    free((void *)rows.items);
    return is_whole;
}

/* Has the array `pieces` go on with those that it sends. */
static bool send_pieces(struct edition *edition, weir_text bytes, struct arena *arena,
                        weir_value *pieces) {
    size_t count = pieces->size;
    weir_value *items = ARENA_NEW(arena, weir_value, count + bytes.size / LARGEST_MESSAGE + 1);
    for (size_t i = 0; i < count; i++)
        items[i] = pieces->items[i];
    for (size_t at = 0; at < bytes.size; at += LARGEST_MESSAGE) {
        struct request request = {
            VERB_APPEND, edition->caller->depot->pieces, edition->subject,
            .bytes = {bytes.data + at, LESSER(bytes.size - at, (size_t)LARGEST_MESSAGE)}};
        if (!caller_demand(edition->caller, &request))
            return false;
        items[count++] = weir_int((int64_t)request.sequence);
    }
    *pieces = weir_array(items, count);
    return true;
}

/* The document is read before any piece is sent. So whoever wins the swap has pieces that are later
 * than any that a rival deletes. */
static enum reply send_version(struct edition *edition, const struct table_version *now,
                               struct arena *arena) {
    struct caller *caller = edition->caller;
    struct document document;
    if (!depot_get(caller, BUCKET_STATE, edition->key, arena, &document))
        return REPLY_REFUSED;
    weir_value pieces = value_member(document.value, "pieces");
    bool goes_on = document.revision == edition->revision && pieces.size < LONGEST_LIST;
    struct packer packer = {0};
    bool is_whole = pack_news(&packer, goes_on ? edition->sent : NULL, now);
    pieces = is_whole ? weir_array(NULL, 0) : pieces;
    bool sent = send_pieces(edition, buffer_text(&packer.out), arena, &pieces);
    free(packer.out.data);
    document.value =
        RECORD(arena, {"version", value_string(edition->version.text)}, {"pieces", pieces});
    enum reply reply =
        sent ? depot_swap(caller, BUCKET_STATE, edition->key, &document) : REPLY_REFUSED;
    if (reply != REPLY_DONE)
        return reply;
    edition->revision = document.revision;
    if (is_whole && pieces.items->integer > 1) /* a server takes 1 for all, as it does 0 */
        caller_ask(caller, &(struct request){VERB_TRIM, caller->depot->pieces, edition->subject,
                                             (uint64_t)pieces.items->integer});
    return REPLY_DONE;
}

bool edition_send(struct edition *edition, const weir_table *table) {
    struct arena arena = {0};
    struct table_version *now = table_pin(table);
    enum reply reply = now == edition->sent ? REPLY_DONE : REPLY_CONFLICT;
    while (reply == REPLY_CONFLICT)
        reply = send_version(edition, now, &arena);
    struct table_version *spare = reply == REPLY_DONE ? edition->sent : now;
    if (reply == REPLY_DONE)
        edition->sent = now;
    if (spare)
        table_unpin(spare);
    arena_free(&arena);
    return reply == REPLY_DONE;
}

/* REPLY_ABSENT if a new edition has come meanwhile. */
static enum reply fetch_piece(struct edition *edition, uint64_t sequence, weir_buffer *bytes) {
    return caller_ask(edition->caller,
                      &(struct request){VERB_GET, edition->caller->depot->pieces, edition->subject,
                                        sequence, .answer = bytes});
}

static bool put_rows(weir_table *table, weir_text bytes, struct arena *arena) {
    struct field **key = ARENA_NEW(arena, struct field *, table->key_count);
    weir_value *values = ARENA_NEW(arena, weir_value, table->key_count);
    for (size_t i = 0; i < table->key_count; i++)
        key[i] = field_new(arena, &table->key[i], 1, WEIR_OPTIONAL);
    struct unpacker unpacker = {bytes, &(struct shaper){0}, arena};
    while (unpacker.rest.size && !unpacker.damaged) {
        for (size_t count = unpack_count(&unpacker); count; count--) {
            weir_value row = unpack_value(&unpacker);
            if (unpacker.damaged || row.type != WEIR_RECORD)
                return false;
            for (size_t i = 0; i < table->key_count; i++)
                values[i] = field_get(key[i], row.record);
            table_put(table, values, row.record);
        }
    }
    return !unpacker.damaged;
}

static bool take_pieces(struct edition *edition, weir_value pieces, weir_table *table,
                        struct arena *arena) {
    uint64_t first = (uint64_t)pieces.items->integer;
    size_t known = first == edition->first_piece ? edition->piece_count : 0;
    if (known >= pieces.size)
        return true;
    weir_buffer bytes = {0};
    enum reply reply = REPLY_DONE;
    for (size_t i = known; reply == REPLY_DONE && i < pieces.size; i++)
        reply = fetch_piece(edition, (uint64_t)pieces.items[i].integer, &bytes);
    buffer_room(&bytes, WEIR_PADDING);
    bool is_put = reply == REPLY_DONE && put_rows(table, buffer_text(&bytes), arena);
    free(bytes.data);
    (!is_put ? table_abandon : known ? table_upsert : table_replace)(table);
    if (!is_put)
        return reply == REPLY_DONE
                   ? FAIL(&edition->caller->problem, "%s is damaged", edition->subject)
                   : reply == REPLY_ABSENT;
    edition->first_piece = first;
    edition->piece_count = pieces.size;
    return true;
}

bool edition_receive(struct edition *edition, weir_table *table) {
    struct arena arena = {0};
    struct document document;
    bool received = depot_get(edition->caller, BUCKET_STATE, edition->key, &arena, &document);
    weir_value pieces = value_member(document.value, "pieces");
    if (received && pieces.size &&
        text_is(weir_bytes(value_member(document.value, "version")), edition->version.text))
        received = take_pieces(edition, pieces, table, &arena);
    arena_free(&arena);
    return received;
}
