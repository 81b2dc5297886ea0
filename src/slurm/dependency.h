/* --dependency, as nigh's --after options. */
#pragma once

#include "api/client.h"
#include "slurm/job_options.h"

/* Only `singleton` needs the agent. */
int dependency_translate(Client *client, const Given *options, Strv *native, Error *error);
