/* An array as one thing, for Show, List and Why. */
#pragma once

#include "agent/arrays/arrays.h"
#include "format/spec.h"

/* It has the description of its last task that is kept. NULL if that cannot be read. */
json_t *array_record(const Call *call, StoredArray array);
json_t *array_explain(const Call *call, StoredArray array);

/* Their parts, for an array that is not in the store. The task is its last. */
void record_put_array(Agent *agent, json_t *record, const StoredArray *array, const StoredJob *task,
                      Spec *spec);
void array_say_task(json_t *details, JobId array, const char *which, int64_t index, const json_t *outcome);
/* Makes an explanation of its outcome, which it returns. Takes the details. */
json_t *array_advise(json_t *outcome, const StoredArray *array, json_t *details, bool is_paused);
