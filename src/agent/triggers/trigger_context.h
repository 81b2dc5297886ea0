/* Triggers that fire when a subject's context comes to meet a condition. */
#pragma once

#include "agent/triggers/trigger.h"

void trigger_listen(Trigger *trigger, bool is_new);
/* Fires if its condition holds and it has not fired for that. */
void trigger_judge(Trigger *trigger);
void trigger_unlisten(Trigger *trigger);
int interest_compare(const void *a, const void *b);
/* The subject's context has been set. */
void triggers_judge(Agent *agent, uid_t uid, const char *subject);
