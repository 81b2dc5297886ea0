/* When a job waited, ran and was frozen, and where its window was meanwhile. */
#pragma once

#include "agent/state/agent.h"
#include "format/json.h"

/* Takes the job as it is stored, before that is brought up to date. */
void spans_note_progress(Agent *agent, const StoredJob *stored);
/* Adds "spans", "window", "follows" and "window_proximity" to the row of a refreshed job, which has "for".
 * A caller that is confined to the job's subject is not told how the job's earlier subjects moved. */
void spans_describe(Agent *agent, const StoredJob *stored, bool is_confined, json_t *object);
