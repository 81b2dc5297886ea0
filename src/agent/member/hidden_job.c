#include "agent/member/hidden_job.h"

#include <inttypes.h>

#include "agent/fleet/facts.h"
#include "agent/fleet/link.h"
#include "agent/fleet/permits.h"
#include "agent/fleet/users.h"
#include "agent/helpers/launch.h"
#include "agent/jobs/admit.h"
#include "base/paths.h"
#include "format/shared_directories.h"
#include "format/units.h"
#include "host/joblog.h"
#include "store/hosted.h"

static const char *text_of(const json_t *object, const char *key) {
    return json_string_value(json_object_get(object, key));
}

void known_origin_clear(KnownOrigin *origin) {
    free(origin->digest);
    json_decref(origin->text);
    *origin = (KnownOrigin){};
}

const json_t *fetched_job(const Fetched *fetched, JobId id) {
    char key[24];
    snprintf(key, sizeof(key), "%" PRIu64, id);
    return json_object_get(fetched->jobs, key);
}

HiddenJob *hidden_job_free(HiddenJob *job) {
    if (!job)
        return NULL;
    free(job->user);
    free(job->directory);
    spec_clear(&job->spec);
    json_decref(job->origin);
    json_decref(job->facts);
    free(job);
    return NULL;
}

static int open_origin(Agent *agent, const Fetched *fetched, const char *digest, HiddenJob *job,
                       Error *error) {
    json_t *text = json_object_get(fetched->opened, digest);
    if (!text) {
        CLEANUP(freep) char *opened = NULL;
        int r = sealed_origin_open(&fleet_membership(agent)->key, digest, text_of(fetched->origins, digest),
                                   &opened, error);
        if (r < 0)
            return r;
        text = must(json_string_nocheck(opened));
        json_object_set_new(fetched->opened, digest, text);
        known_origin_clear(fetched->last);
        *fetched->last = (KnownOrigin){string_copy(digest), json_incref(text)};
    }
    CLEANUP(origin_clear) Origin origin = {};
    int r = launch_parse_origin(agent, json_string_value(text), &origin, error);
    if (r < 0)
        return r;
    job->origin = json_incref(text);
    job->directory = TAKE(origin.directory);
    return 0;
}

/* If its own host has gone, its --cleanup and --notify may run wherever its directory is the same. */
static int check_place(const Agent *agent, const HiddenJob *job, bool only_commands, Error *error) {
    const char *host = fleet_membership(agent)->host;
    if (job->spec.host && (!only_commands || streq(job->spec.host, host)))
        return streq(job->spec.host, host)
                   ? 0
                   : error_set(error, EPERM, "it is for the host %s, and not for %s", job->spec.host, host);
    CLEANUP(freep) char *directory = path_resolve(job->directory, job->spec.chdir);
    if (shared_directories_hold(&agent->config.shared_directories, directory))
        return 0;
    return error_set(error, EPERM, "its directory %.200s is not under the shared-directories of %s",
                     directory, host);
}

static void keep_one_attempt(Spec *spec) {
    for (Dependency kind = 0; kind < DEPENDENCY_COUNT; kind++)
        earlier_clear(&spec->after[kind]);
    earlier_clear(&spec->after_each);
    strv_clear(&spec->when);
    free(TAKE(spec->key));
    free(TAKE(spec->retry_delay));
    spec->retries = spec->begin_at = spec->delay_usec = 0;
    spec->hold = false;
}

int hidden_job_open(Agent *agent, const Fetched *fetched, const json_t *item, HiddenJob **ret, Error *error) {
    CLEANUP(hidden_job_freep) HiddenJob *job = NEW(HiddenJob);
    *job = (HiddenJob){(JobId)json_integer_value(json_object_get(item, "job")), .spec = SPEC_INIT};
    const json_t *row = fetched_job(fetched, job->id);
    SealedJob sealed = {job->id, text_of(row, "user"), text_of(row, "spec"), text_of(row, "origin")};
    const char *seal = text_of(row, "seal");
    int r = sealed_job_open(&fleet_membership(agent)->key, &sealed, seal, &job->spec, error);
    if (r < 0)
        return r;
    if (!streq(seal, text_of(item, "seal") ?: ""))
        return error_set(error, ESTALE, "it has changed since it was sent to this host");
    if ((r = open_origin(agent, fetched, sealed.origin, job, error)) < 0 ||
        (r = check_place(agent, job, json_object_get(item, "event"), error)) < 0)
        return r;
    snprintf(job->seal.text, sizeof(job->seal.text), "%s", seal);
    job->user = string_copy(sealed.user);
    job->attempts_max = permitted_attempts(&fleet_membership(agent)->key, &sealed, &job->spec, row);
    job->facts = json_incref(json_object_get(row, "facts"));
    usec_t now = clock_usec(CLOCK_REALTIME);
    job->submitted_at = now;
    json_get_integer(row, "submitted_at", 1, now, &job->submitted_at, &(Error){});
    keep_one_attempt(&job->spec);
    *ret = TAKE(job);
    return 0;
}

int hidden_job_admit(Agent *agent, HiddenJob *job, const Identity **ret, Error *error) {
    const Identity *identity;
    int r = fleet_user_admit(agent, job->user, &identity, error);
    if (r <= 0 || (r = admit_spec(agent, identity->uid, &job->spec, error)) < 0)
        return r;
    *ret = identity;
    return 1;
}

int hidden_job_store(Agent *agent, const HiddenJob *job, const Identity *identity, JobState state,
                     uint32_t attempts, StoredJob *ret, Error *error) {
    StoredJob stored = {
        .id = job->id,
        .uid = identity->uid,
        .submitted_at = job->submitted_at,
        .ended_at = state_is_ended(state) ? clock_usec(CLOCK_REALTIME) : 0,
        .progress = {.state = state, .proximity = PROXIMITY_NEAR, .attempt = attempts, .since = agent_now()},
        .exit_code = NO_STATUS,
        .signal = NO_STATUS,
    };
    int r = admitted_line(&job->spec, &stored.spec, error);
    if (r < 0)
        return r;
    facts_carry_over(attempts > 0 ? job->facts : NULL, &stored);
    stored.progress.earlier_run_usec = stored.progress.run_usec;
    /* A later attempt adds to the log that is here, unless that is of another job with this id. */
    if (attempts == 0 || !store_has_hosted_job(agent->store, job->id, stored.uid))
        joblog_remove(agent->logs_fd, job->id);
    stored.origin = store_add_origin(agent->store, identity, job->directory, json_string_value(job->origin));
    store_add_hosted_job(agent->store, &stored, job->seal.text);
    *ret = stored;
    return 0;
}
