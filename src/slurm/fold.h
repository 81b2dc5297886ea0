/* One line for an array's tasks that have not started, such as 12_[3-9%2]. */
#pragma once

#include "slurm/lookup.h"

/* Leaves the first of those that are alike, with the indices of all. */
int jobs_fold(Client *client, Jobs *jobs, Error *error);
