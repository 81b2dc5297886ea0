/* Whether any host of the fleet could take a job. Hosts that are down or draining count, since they may come
 * back. */
#pragma once

#include "format/spec.h"

/* `hosts` is the database's list of each one's "name", "slots", "memory_bytes" and "resources". The job's
 * --host gets the spelling that it has there. */
int capacity_check(const json_t *hosts, Spec *spec, Error *error);
/* The most that a host which the job allows has for all jobs. */
int64_t capacity_memory_bytes(const json_t *hosts, const Spec *spec);
