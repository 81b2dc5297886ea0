/* Triggers that fire as a calendar's event approaches. */
#pragma once

#include "agent/triggers/trigger.h"

void trigger_follow(Trigger *trigger);
void trigger_unfollow(Trigger *trigger);
/* The template has been replaced, and with it the identity that reads its calendars. */
void triggers_refollow(Agent *agent, uid_t uid, const char *template);
