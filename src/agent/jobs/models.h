/* Keeps what the predictor has learned in the store, at most once a second. */
#pragma once

#include "agent/state/agent.h"

/* Has the next commit take it, however recent the last was. */
void models_save_now(Agent *agent);
