/* The subjects of an overview. */
#pragma once

#include "agent/rpc/call.h"

/* The first 100 of those that the call covers, active ones first. With a search, they are those whose names
 * hold that text or could have been mistyped as it, the best first. `ret_count` is how many there are. */
json_t *subject_rows(const Call *call, const char *search, size_t *ret_count);
