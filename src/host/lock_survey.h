/* One look at which jobs wait for file locks that others hold.
 *
 * - A holder is known by its descriptors, as open_files.h says.
 * - A process that is blocked is in /proc/locks. For an OFD lock that does not say which, but the probes do.
 * Failing that, each job that has the file open counts.
 * - One that polls is known to the probes, which note each refusal.
 * - Without them, a job is taken to poll if it has the file open and uses little CPU time.
 *
 * A survey refers to nothing outside itself, so it can be carried out on another thread. */
#pragma once

#include "host/cgroup.h"

typedef struct LockSurvey LockSurvey;

typedef struct SurveyedJob {
    AttemptId id;
    bool is_holder; /* its locks matter */
    bool is_behind; /* they matter too, unless the probes show that no job wants any lock */
    /* A process that is frozen has left the kernel's queue, so any other job keeps what it last waited for.
     */
    bool is_running;
    usec_t freeze; /* tells the one that it is in from its others; 0 for none */
} SurveyedJob;

typedef struct LockWait {
    AttemptId waiter, holder;
} LockWait;

typedef struct LockFindings {
    LockWait *waits; /* by the waiter's job, and then the holder's */
    size_t wait_count;
    bool has_locks;   /* some holder has one */
    usec_t cost_usec; /* of CPU time */
} LockFindings;

LockSurvey *lock_survey_new(void);
void lock_survey_free(LockSurvey *survey);
/* In the order of the jobs' ids. What still holds is taken over from the earlier survey, which may be NULL.
 */
void lock_survey_add(LockSurvey *survey, SurveyedJob job, const Cgroup *cgroup, LockSurvey *earlier);
/* Takes descriptors of its own, which lock_survey_run() closes. */
int lock_survey_open(LockSurvey *survey, const Tree *tree);
/* May block. */
void lock_survey_run(LockSurvey *survey);

const LockFindings *lock_survey_findings(const LockSurvey *survey);
/* How many locks the job was seen to hold in this same freeze, or -1 if it must be read. Takes NULL. */
int lock_survey_count_known(const LockSurvey *survey, SurveyedJob job);
