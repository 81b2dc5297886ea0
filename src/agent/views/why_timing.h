/* The part of `why` about start times, retries and --preempt never. */
#pragma once

#include "core/core.h"
#include "format/json.h"

void explain_timing(const Core *core, const Job *job, json_t *details, json_t *changes);
