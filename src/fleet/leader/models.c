/* What the dispatcher has learned, as rows of [user, type, name, data]. The last two are in base64. */
#include "fleet/leader/internal.h"

static void ignore_model(const SavedModel *model, void *userdata) {
}

void models_restore(Leader *leader, const json_t *rows) {
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const char *user, *encoded_name, *encoded_data;
        CLEANUP(freep) char *name = NULL, *data = NULL;
        SavedModel model = {};
        if (json_unpack(json_array_get(rows, i), "[s,i,s,s]", &user, &model.type, &encoded_name,
                        &encoded_data) < 0 ||
            base64_decode(encoded_name, &name, &(size_t){0}) < 0 ||
            base64_decode(encoded_data, &data, &model.size) < 0)
            continue;
        model.uid = leader_uid(leader, user);
        model.name = name;
        model.data = data;
        predictor_restore(leader->core->predictor, &model);
    }
    /* From here on it notes what changes. */
    predictor_visit_changes(leader->core->predictor, ignore_model, NULL);
}

typedef struct Visit {
    const Leader *leader;
    json_t *rows; /* by key, so that one which was dropped and learned anew is there once */
} Visit;

static void add_model(const SavedModel *model, void *userdata) {
    const Visit *visit = userdata;
    CLEANUP(freep) char *name = base64_encode(model->name ?: "", strlen(model->name ?: ""));
    CLEANUP(freep) char *data = model->data ? base64_encode(model->data, model->size) : NULL;
    CLEANUP(freep) char *key = string_format("%u %d %s", model->uid, model->type, name);
    json_object_set_new(
        visit->rows, key,
        json_pack("[s,i,s,s?]", leader_user(visit->leader, model->uid), model->type, name, data));
}

/* If the round fails, the leader ends, and so need not know what was not saved. */
void models_write(Leader *leader, json_t *round) {
    json_auto_t *rows = must(json_object());
    predictor_visit_changes(leader->core->predictor, add_model, &(Visit){leader, rows});
    predictor_mark_saved(leader->core->predictor);
    const char *key;
    json_t *row;
    json_object_foreach (rows, key, row)
        json_add_to(round, "models", json_incref(row));
}
