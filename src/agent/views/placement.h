/* What clients are told of the choice of a job's pool. */
#pragma once

#include "core/core.h"
#include "format/json.h"

/* Appends sentences. With one pool there are none. */
void placement_explain(const Core *core, const Job *job, json_t *sentences);
