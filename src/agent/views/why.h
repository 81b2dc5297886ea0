/* The part of Why that needs only a job's row. */
#pragma once

#include "format/json.h"
#include "store/store.h"

/* Adds sentences on what would have made it end otherwise. */
void advise_ended(const StoredJob *stored, json_t *changes);
