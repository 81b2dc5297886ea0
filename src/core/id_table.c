#include "core/id_table.h"

#include "base/memory.h"

#define SIZE_LEAST 64

static void resize(IdTable *table, size_t size) {
    Job **places = NEW_ARRAY(Job *, size);
    for (size_t i = 0; i < table->size; i++)
        if (table->places[i])
            places[table->places[i]->id & (size - 1)] = table->places[i];
    free(table->places);
    *table = (IdTable){places, size};
}

void id_table_add(IdTable *table, Job *job, size_t count) {
    if (count > table->size)
        resize(table, MAX(2 * table->size, SIZE_LEAST));
    table->places[job->id & (table->size - 1)] = job;
}

void id_table_remove(IdTable *table, const Job *job, size_t count) {
    if (id_table_find(table, job->id))
        table->places[job->id & (table->size - 1)] = NULL;
    if (table->size > SIZE_LEAST && count < table->size / 8)
        resize(table, table->size / 2);
}
