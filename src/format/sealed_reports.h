/* A list of a host's reports on its attempts, as it travels through the fleet's database: [text, seal]. The
 * key is the one for orders, which the dispatcher has. */
#pragma once

#include "format/json.h"
#include "format/seal.h"

json_t *reports_seal(const SealKey *key, const char *host, const json_t *reports);
/* NULL unless they were sealed for that host. */
json_t *reports_open(const SealKey *key, const char *host, const json_t *sealed);
