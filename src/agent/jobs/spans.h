/* When a job waited, ran and was frozen, and where its window was meanwhile. */
#pragma once

#include "agent/state/agent.h"
#include "format/json.h"

/* Takes the job as it is stored, before that is brought up to date. */
void spans_note_progress(Agent *agent, const StoredJob *stored);
/* Adds "spans" and "window" for a refreshed job. */
void spans_describe(Agent *agent, const StoredJob *stored, bool has_window, json_t *object);
