/* Ties a job's calendar= condition to one occurrence of an event, and keeps the condition's times at those of
 * that occurrence. */
#pragma once

#include "agent/situation.h"

/* For a watch whose conditions have been parsed, and whose job is in the store. */
void bindings_open(Agent *agent, Watch *watch, const Spec *spec);
void bindings_close(Watch *watch);
