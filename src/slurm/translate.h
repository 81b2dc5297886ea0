/* A job's options in nigh's terms. */
#pragma once

#include "api/client.h"
#include "slurm/job_options.h"

/* Refuses other nodes than this one, and what else the host cannot give. It holds for steps too. */
int placement_check(const Given *options, Error *error);

/* Adds options of `nigh submit`, each as --NAME=VALUE or --NAME, and makes this process's environment the
 * job's. -EINVAL means a mistake in the options themselves. */
int job_translate(Client *client, JobSort sort, const Given *options, Strv *native, Error *error);
