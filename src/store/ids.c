/* Ids are never reused, even after the store has been lost or an older copy put back: a small file beside
 * it holds a ceiling above every id that was given out. */
#include <inttypes.h>

#include "base/file.h"
#include "store/sql.h"

#define CEILING_FILE "id-ceiling"
#define CEILING_STEP 1000

JobId ids_read_ceiling(int state_fd) {
    CLEANUP(freep) char *text = NULL;
    return file_read(state_fd, CEILING_FILE, 64, &text, NULL) < 0 ? 0 : strtoull(text, NULL, 10);
}

void ids_load(Store *store) {
    /* Pruning records the last id, since it may remove that job. */
    int64_t last = sql_number(store, "SELECT max(id) FROM jobs WHERE " SQL_IS_LOCAL, NULL);
    int64_t pruned = store_get_number(store, "pruned_id");
    int64_t staged = sql_number(store, "SELECT max(last) FROM stages", NULL);
    store->next_id = (JobId)MAX(MAX(last, pruned), staged) + 1;

    store->id_ceiling = ids_read_ceiling(store->state_fd);
    /* A store that has kept up with the ceiling knows of it. */
    if (store->id_ceiling > (JobId)store_get_number(store, "id_ceiling"))
        store->next_id = MAX(store->next_id, store->id_ceiling);
}

bool ids_were_given(const Store *store) {
    return faccessat(store->state_fd, CEILING_FILE, F_OK, 0) == 0;
}

int ids_reserve(Store *store) {
    if (store->next_id <= MAX(store->id_ceiling, 1))
        return 0;
    JobId ceiling = (store->next_id / CEILING_STEP + 1) * CEILING_STEP;
    CLEANUP(freep) char *text = string_format("%" PRIu64 "\n", ceiling);
    int r = file_replace(store->state_fd, CEILING_FILE, text);
    if (r < 0) {
        snprintf(store->last_error, sizeof(store->last_error), "%s", strerror(-r));
        return r;
    }
    store->id_ceiling = ceiling;
    store_set_number(store, "id_ceiling", (int64_t)ceiling);
    return store->failure;
}

JobId store_next_id(const Store *store) {
    return store->entered ? store->entered->next : store->next_id;
}

JobId store_take_id(Store *store) {
    return store->entered ? store->entered->next++ : store->next_id++;
}
