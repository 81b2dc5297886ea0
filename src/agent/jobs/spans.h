/* When a job waited, ran and was frozen, and where its window was meanwhile. */
#pragma once

#include "agent/state/agent.h"
#include "format/json.h"

/* Takes the job as it is stored, before that is brought up to date. */
void spans_note_progress(Agent *agent, const StoredJob *stored);
/* Adds "spans", "window", "follows" and "window_proximity" to the row of a refreshed job, which has "for". */
void spans_describe(Agent *agent, const StoredJob *stored, bool has_window, json_t *object);
