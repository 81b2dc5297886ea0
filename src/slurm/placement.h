/* The options that say where a job runs. */
#pragma once

#include "slurm/job_options.h"
#include "slurm/node.h"

/* For a job or a step that runs on this host: refuses a --nodelist or an --exclude that says otherwise. */
int placement_check_here(const Given *options, const char *why, Error *error);
/* Adds the options of `nigh submit` that follow from them and from --exclusive. `ret_slots` is what the
 * latter takes, or 0 without it. */
int placement_choose(Client *client, const Node *node, const json_t *pool, JobSort sort, const Given *options,
                     Strv *native, int64_t *ret_slots, Error *error);
