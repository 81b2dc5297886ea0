/* What the predictor has learned. A row that is replaced moves to the end, so rows are in order of change. */
#include "store/sql.h"

void store_put_model(Store *store, const SavedModel *model) {
    SqlValue uid = sql_integer(model->uid), type = sql_integer(model->type),
             name = sql_bytes(model->name ?: "");
    if (model->data)
        sql_write(store, "REPLACE INTO models VALUES (?, ?, ?, ?)",
                  SQL_VALUES(uid, type, name, sql_blob(model->data, model->size)));
    else
        sql_write(store, "DELETE FROM models WHERE (uid, type, name) = (?, ?, ?)",
                  SQL_VALUES(uid, type, name));
}

int store_load_models(Store *store, Predictor *predictor) {
    CLEANUP(sqlite3_resetp)
    sqlite3_stmt *row = sql_query(store, "SELECT uid, type, name, data FROM models ORDER BY rowid", NULL);
    int r;
    while ((r = sql_step(store, row)) > 0)
        predictor_restore(predictor, &(SavedModel){
                                         .uid = (uint32_t)sqlite3_column_int64(row, 0),
                                         .type = sqlite3_column_int(row, 1),
                                         .name = sql_column_text(row, 2) ?: "",
                                         .data = sqlite3_column_blob(row, 3),
                                         .size = (size_t)sqlite3_column_bytes(row, 3),
                                     });
    return r;
}
