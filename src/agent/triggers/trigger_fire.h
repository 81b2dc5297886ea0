/* From a trigger to its job. */
#pragma once

#include "agent/triggers/trigger.h"

/* Refuses values that its template would not take, so far as that can be known. */
int trigger_check_values(const Trigger *trigger, Error *error);
/* Submits a job, or else notes why not. The occurrence is a calendar's, or NULL. */
bool trigger_fire(Trigger *trigger, const Occurrence *occurrence);
