#include "engine/parcels.h"

weir_buffer *parcels_lend(struct parcels *parcels, struct batch *user) {
    for (size_t i = 0; i < COUNT_OF(parcels->items); i++) {
        if (!parcels->items[i])
            parcels->items[i] = batch_new();
        struct batch *parcel = parcels->items[i];
        if (atomic_load_explicit(&parcel->owners, memory_order_acquire) == 1) {
            batch_depend(user, parcel);
            parcel->bytes.size = 0;
            return &parcel->bytes;
        }
    }
    return &user->bytes;
}

void parcels_free(struct parcels *parcels) {
    for (size_t i = 0; i < COUNT_OF(parcels->items); i++)
        batch_release(parcels->items[i]);
}
