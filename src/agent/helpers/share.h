/* The variables that tell a job its share of the CPUs. */
#pragma once

#include "agent/helpers/launch.h"

/* Takes out what nigh gave to the job from which this one was submitted, so that only a user's own settings
 * are inherited. */
void share_drop_inherited(Strv *environment);
/* Adds NIGH_CPUS and, if the job named its CPUs and its user set none, OMP_NUM_THREADS. */
void share_add_cpus(Launch *launch, uint32_t slots);
