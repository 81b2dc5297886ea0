/* From a job's row in the fleet's database, which may be forged, to a row in this host's store. */
#pragma once

#include "agent/state/agent.h"
#include "format/seal.h"
#include "format/spec.h"

/* The origin that was opened last, which the database then need not send again. */
typedef struct KnownOrigin {
    char *digest;
    json_t *text;
} KnownOrigin;

void known_origin_clear(KnownOrigin *origin);

/* What one sync has fetched. */
typedef struct Fetched {
    const json_t *jobs;
    json_t *origins;
    json_t *opened; /* origins' texts by digest, which this adds to */
    KnownOrigin *last;
} Fetched;

/* NULL if it was not sent. */
const json_t *fetched_job(const Fetched *fetched, JobId id);

typedef struct HiddenJob {
    JobId id;
    char *user, *directory; /* the second is its origin's */
    Seal seal;
    Spec spec; /* without what is the dispatcher's affair: retries, dependencies, conditions, a key, a start
                  time */
    int64_t attempts_max;
    json_t *origin, *facts;
    usec_t submitted_at;
} HiddenJob;

HiddenJob *hidden_job_free(HiddenJob *job);
DEFINE_CLEANUP(HiddenJob *, hidden_job_free)

/* For an item of a genuine order, with "job" and "seal". Checks that a host sealed the job and its origin,
 * and that it may run here. -ESTALE if it is not the version that the order names. */
int hidden_job_open(Agent *agent, const Fetched *fetched, const json_t *item, HiddenJob **ret, Error *error);
/* Admits the user as fleet_user_admit() does, and with its results. It then admits the job, by this host's
 * limits for that user, whose defaults it fills in. */
int hidden_job_admit(Agent *agent, HiddenJob *job, const Identity **ret, Error *error);
/* Writes its row, in that state, after so many attempts. The caller clears the result. */
int hidden_job_store(Agent *agent, const HiddenJob *job, const Identity *identity, JobState state,
                     uint32_t attempts, StoredJob *ret, Error *error);
