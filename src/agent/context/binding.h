/* Ties a job's calendar= condition to one occurrence of an event, and keeps the condition's times at those of
 * that occurrence. */
#pragma once

#include "agent/context/watch.h"

/* For a watch whose conditions have been parsed, and whose job is in the store. */
void bindings_open(Agent *agent, Watch *watch, const Spec *spec);
/* For a watch that outlasts its job. It does not free the watch. */
void bindings_job_ended(Watch *watch);
void bindings_close(Watch *watch);
