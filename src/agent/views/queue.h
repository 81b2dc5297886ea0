/* Queue: who holds the slots and resources, and who is next. Other users may read it, so it is made from the
 * core alone, and has none of the text that a user gave. */
#pragma once

#include "format/json.h"

int queue_read_limit(const json_t *request, int64_t *ret, Error *error);
