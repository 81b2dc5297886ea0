/* Fetching jobs from the agent. */
#pragma once

#include <sys/types.h>

#include "api/client.h"
#include "format/ids.h"
#include "slurm/job_options.h"
#include "slurm/state.h"

#define RECENT_SECONDS 300 /* for which squeue lists a job that has ended */

typedef struct SlurmJob {
    json_t *record;
    JobId id, array; /* the latter is 0 outside one, and where the index is not shown */
    SlurmState state;
    JobSort sort;
    Given options;
    const char *partition;
    size_t followers; /* tasks with the next ids and the same state, whose records were not fetched */
    char *indices;    /* if it stands for several tasks, such as 3-9%2 */
    const char *step; /* if it stands for one of its steps, such as batch */
} SlurmJob;

typedef struct Jobs {
    SlurmJob *items; /* by rising id, as they are loaded */
    size_t count;
    json_t *pools;
    bool only_pending; /* they were chosen for that, so a call passes over one that has started since */
    bool skims;        /* set by a caller that can do with followers */
} Jobs;

void jobs_clear(Jobs *jobs);

bool job_is_unbegun_task(const SlurmJob *job);
/* Two such, of one array and in one state. */
bool tasks_are_alike(const SlurmJob *a, const SlurmJob *b);

/* Adds the ids that Select gives. It changes the request. */
int jobs_select(Client *client, json_t *request, bool unfinished, JobIds *ids, Error *error);

/* Each adds those that the caller may see. The names are such as 7,12_3,12_[5-6], and an array stands for its
 * tasks. -EINVAL for what is no such name. */
int jobs_load_named(Client *client, const char *names, Jobs *jobs, Error *error);
/* With those that ended in the last few minutes, if the states have such. */
int jobs_load_current(Client *client, unsigned states, Jobs *jobs, Error *error);
/* What the agent shows of other users' jobs to one who is not root. */
int jobs_load_others(Client *client, Jobs *jobs, Error *error);
/* Those that had not ended by then. */
int jobs_load_since(Client *client, time_t since, Jobs *jobs, Error *error);

void jobs_keep(Jobs *jobs, bool (*wanted)(const SlurmJob *job, const void *userdata), const void *userdata);

/* Calls a method that takes `ids`, with the rest of the request, for all of them. */
int jobs_call(Client *client, const Jobs *jobs, const char *method, json_t *request, Error *error);
