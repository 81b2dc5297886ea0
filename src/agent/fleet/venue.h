/* Whether a job goes to the fleet or stays on the host where it was submitted. */
#pragma once

#include "agent/state/agent.h"
#include "format/origin.h"
#include "format/spec.h"

/* Why it stays, as a clause such as "it has --pool", or NULL if it goes. Of the origin only the directory and
 * the input's path count. The caller frees it. */
char *venue_obstacle(Agent *agent, uid_t uid, const Spec *spec, const Origin *origin);
/* Whether its --host names another host than this. */
bool venue_is_elsewhere(const Agent *agent, const Spec *spec);
/* Refuses a job that has to stay for that reason, if it does. */
int venue_check_stay(const Agent *agent, const Spec *spec, const char *obstacle, Error *error);
/* For `why`: a sentence on why a local job is not the fleet's, or NULL on a host that is in no fleet. The
 * caller frees it. */
char *venue_explain(Agent *agent, const StoredJob *stored);
