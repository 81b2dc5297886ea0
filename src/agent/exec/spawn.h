/* Puts together the keeper's request for a job, from the store. */
#pragma once

#include "agent/exec/run.h"

/* -EINPROGRESS if it is to be asked again at the run's retry_at. */
int run_spawn(Run *run, bool tentative);
