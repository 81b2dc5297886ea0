/* An array as one thing, for Show, List and Why. */
#pragma once

#include "agent/arrays/arrays.h"

/* It has the description of its last task that is kept. NULL if that cannot be read. */
json_t *array_record(const Call *call, StoredArray array);
json_t *array_explain(const Call *call, StoredArray array);
