/* Records how subjects and the windows of jobs with conditions move, for the jobs' timelines. It is kept for
 * as long as the history of context, and is erased with it. */
#pragma once

#include "agent/state/agent.h"

/* These three come before the core is told. */
void moves_note_subject(Agent *agent, const Subject *subject, Proximity to);
void moves_note_window(Agent *agent, const Window *window, Proximity to);
/* The job's subject or conditions change. This also comes before its row is rewritten. */
void moves_note_new_window(Agent *agent, const Job *job);

/* Of all the user's subjects, for NULL. */
void moves_erase(Agent *agent, uid_t uid, const char *subject);
