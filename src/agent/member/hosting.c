#include "agent/member/hosting.h"

#include <inttypes.h>

#include "agent/accept/acceptance.h"
#include "agent/accept/arrivals.h"
#include "agent/exec/keeper.h"
#include "agent/exec/reason.h"
#include "agent/exec/run.h"
#include "agent/fleet/users.h"
#include "agent/jobs/admit.h"
#include "agent/jobs/progress.h"
#include "agent/jobs/submit.h"
#include "agent/member/attempt_report.h"
#include "agent/state/backlog.h"
#include "agent/state/spec_cache.h"
#include "base/log.h"
#include "format/kind.h"
#include "format/units.h"
#include "format/why.h"
#include "store/hosted.h"

static Attempts *attempts_of(Agent *agent) {
    return &agent->member->attempts;
}

/* A keeper that does not hold an attempt has not run it; see exec/keeper.c. */
static bool is_unspawned(const Job *job) {
    return !job_is_ended(job) && (!job->run || job->run->applied.phase == RUN_UNSPAWNED);
}

void hosting_hand_back(Agent *agent, Attempt *attempt, bool for_good, const char *reason) {
    attempt->report = attempt->report ?: report_handed_back(attempt, for_good, reason);
    attempt->is_unsaved = true;
    if (attempt->hosted.job)
        core_cancel(agent->core, attempt->hosted.job, WHY_CANCELLED, 0, agent_now());
    else
        attempt_set_phase(agent, attempts_of(agent), attempt, ATTEMPT_OVER);
}

void hosting_refuse(Agent *agent, Attempt *attempt, int r, const Error *error) {
    hosting_hand_back(agent, attempt, r != -ESTALE && r != -EIO && r != -EAGAIN && r != -EOPNOTSUPP,
                      error->message);
}

void hosting_drop(Agent *agent, Attempt *attempt) {
    Job *job = attempt->hosted.job;
    attempt->is_dropped = attempt->is_unsaved = true;
    if (!job) {
        attempt_set_phase(agent, attempts_of(agent), attempt, ATTEMPT_OVER);
        return;
    }
    core_cancel(agent->core, job, WHY_CANCELLED, 0, agent_now());
    if (job_is_ended(job) || is_unspawned(job))
        return;
    log_job(job->id, "attempt %" PRIu32 " is killed, since the fleet no longer counts it", attempt->number);
    /* At once, so that the keeper has this before the fence moves. */
    keeper_link_stop(agent->keeper, run_attempt(job->run), 0, run_stop_note(STOP_CANCEL, WHY_CANCELLED));
    job->run->applied.stop_sent = true;
}

void hosting_stop(Agent *agent, Attempt *attempt, const char *why) {
    Job *job = attempt->hosted.job;
    attempt->is_stopped = attempt->is_unsaved = true;
    if (!job || is_unspawned(job))
        hosting_hand_back(agent, attempt, false, "it was stopped before it started");
    else if (streq(why, why_names[WHY_REQUEUED]))
        core_requeue(agent->core, job, agent_now());
    else
        core_cancel(agent->core, job,
                    job->window && streq(why, why_names[WHY_PROXIMITY]) ? WHY_PROXIMITY : WHY_CANCELLED, 0,
                    agent_now());
}

/* Need */

typedef struct Need {
    FleetNeed need;
    char *subject;
} Need;

static void need_clear(Need *need) {
    free(need->subject);
}

static Need need_of(const Attempt *attempt, usec_t now) {
    Need need = {.need.awaited = json_is_true(json_object_get(attempt->need, "awaited")),
                 .need.is_ahead = json_is_true(json_object_get(attempt->need, "ahead"))};
    int proximity;
    if (parse_choice(json_string_value(json_object_get(attempt->need, "need")) ?: "", proximity_names,
                     &proximity, &(Error){}) < 0)
        return need;
    json_get_bytes(attempt->need, "subject", &need.subject, &(Error){});
    need.need.subject = need.subject;
    need.need.proximity = (Proximity)proximity;
    need.need.since = MIN(json_integer_value(json_object_get(attempt->need, "since")) - wall_offset(), now);
    return need;
}

static void word_window(const Attempt *attempt) {
    Window *window = attempt->hosted.job->window;
    if (window)
        window->is_relayed = !json_is_true(json_object_get(attempt->need, "by_conditions"));
}

static JobRequest request_of(const Agent *agent, JobId id, uid_t uid, const Spec *spec, const char *kind,
                             usec_t submitted_at) {
    return job_request_hosted(
        job_request(agent->core, id, uid, spec, kind, MIN(submitted_at - wall_offset(), agent_now())));
}

static int read_spec(Agent *agent, JobId id, Spec *spec) {
    CLEANUP(stored_job_clear) StoredJob stored = {};
    int r = store_get_job(agent->store, id, &stored);
    return r < 0 ? r : job_read_spec(agent, &stored, spec);
}

static void follow_need(Agent *agent, Attempt *attempt, usec_t now) {
    const Job *job = attempt->hosted.job;
    CLEANUP(spec_clear) Spec spec = SPEC_INIT;
    /* The reason for a stop may name the window that it has. */
    if (!job || job_is_ended(job) || job->progress.stop != STOP_NONE || read_spec(agent, job->id, &spec) < 0)
        return;
    CLEANUP(freep) char *kind = kind_of(&spec);
    CLEANUP(need_clear) Need need = need_of(attempt, now);
    JobRequest request = request_of(agent, job->id, job->user->uid, &spec, kind, 0);
    member_follow_need(agent->core, &attempt->hosted, &request, &need.need, now);
    word_window(attempt);
}

void hosting_set_need(Agent *agent, Attempt *attempt, const json_t *item) {
    usec_t wall_now = clock_usec(CLOCK_REALTIME), for_usec = 0;
    json_get_integer(item, "for_usec", 0, wall_now, &for_usec, &(Error){});
    json_decref(attempt->need);
    attempt->need = must(json_pack("{s:I}", "since", (json_int_t)(wall_now - for_usec)));
    for (const char *const *key =
             STRINGS("need", "subject", "subject_base64", "awaited", "ahead", "by_conditions");
         *key; key++)
        json_object_set(attempt->need, *key, json_object_get(item, *key));
    attempt->is_unsaved = true;
    follow_need(agent, attempt, agent_now());
}

/* Starting */

static int check_start(Agent *agent, const Attempt *attempt, uid_t uid, Error *error) {
    if (attempt->may_retry && keeper_is_first_release(agent))
        return error_set(error, EOPNOTSUPP,
                         "the host's keeper is too old to fence a job that may be retried");
    if (store_hosted_attempt(agent->store, attempt->job, attempt->ordered->seal.text) >= attempt->number)
        return error_set(error, EEXIST, "this host has already made attempt %" PRIu32, attempt->number);
    return jobs_check_room(agent, uid, 1, error) < 0 ? -EAGAIN : 0;
}

/* Returns 0 too if it has to wait. */
static int host_job(Agent *agent, Attempt *attempt, usec_t now, Error *error) {
    HiddenJob *ordered = attempt->ordered;
    const Identity *identity;
    if (transaction_failure(agent))
        return error_set(error, EIO, "the host cannot write its store");
    attempt->awaits_last = core_find_job(agent->core, attempt->job);
    if (attempt->awaits_last)
        return 0;
    int r = hidden_job_admit(agent, ordered, &identity, error);
    if (r <= 0 || (r = check_start(agent, attempt, identity->uid, error)) < 0 ||
        !transaction_lock(agent, now))
        return r;
    CLEANUP(stored_job_clear) StoredJob stored = {};
    if ((r = hidden_job_store(agent, ordered, identity, JOB_QUEUED, attempt->number - 1, &stored, error)) < 0)
        return r;
    spec_cache_add(agent, stored.id, stored.spec, &ordered->spec);
    CLEANUP(freep) char *kind = kind_of(&ordered->spec);
    CLEANUP(need_clear) Need need = need_of(attempt, now);
    JobRequest request = request_of(agent, stored.id, stored.uid, &ordered->spec, kind, stored.submitted_at);
    attempt->hosted = member_accept(agent->core, &request, &need.need, attempt->estimate_usec, now);
    Job *job = attempt->hosted.job;
    word_window(attempt);
    job->leased = attempt->may_retry;
    job->progress.attempt = stored.progress.attempt;
    job->progress.run_usec = job->progress.earlier_run_usec = stored.progress.run_usec;
    job->progress.frozen_usec = stored.progress.frozen_usec;
    progress_note(agent, job);
    attempt->ordered = hidden_job_free(ordered);
    attempt->start_by = now + HAND_BACK_USEC;
    attempt->is_new = attempt->is_unsaved = true;
    attempt_set_phase(agent, attempts_of(agent), attempt, ATTEMPT_HOSTED);
    return 0;
}

static void hand_back_if_late(Agent *agent, Attempt *attempt, usec_t now) {
    const Job *job = attempt->hosted.job;
    if (attempt->report || attempt->is_dropped || (job && !is_unspawned(job)))
        return;
    if (agent->core->draining && (!job || !job_is_started(job))) {
        hosting_hand_back(agent, attempt, false, "the host is draining");
    } else if (now >= attempt->start_by) {
        CLEANUP(freep) char *reason = job ? reason_unfinished(agent, NULL, job) : NULL;
        const char *delay = attempt->awaits_last ? "its last attempt there has not ended yet"
                                                 : "the host is slow to admit it";
        hosting_hand_back(agent, attempt, false, reason ?: delay);
    }
}

/* Revising */

#define SWAP(a, b)                                                                                           \
    do {                                                                                                     \
        typeof(a) first = (a);                                                                               \
        (a) = (b);                                                                                           \
        (b) = first;                                                                                         \
    } while (0)

/* A change that was meant for a queued job may have crossed with its start. */
static void keep_holdings(Spec *spec, Spec *started) {
    spec->cpus = started->cpus;
    spec->memory_bytes = started->memory_bytes;
    SWAP(spec->account, started->account);
    SWAP(spec->pool, started->pool);
    SWAP(spec->resources, started->resources);
}

static int revise(Agent *agent, Attempt *attempt, Spec *spec, usec_t now, Error *error) {
    Job *job = attempt->hosted.job;
    CLEANUP(spec_clear) Spec started = SPEC_INIT;
    CLEANUP(freep) char *line = NULL;
    if (read_spec(agent, job->id, &started) < 0)
        return store_read_error(agent->store, error);
    keep_holdings(spec, &started);
    int r;
    if ((r = admit_spec(agent, job->user->uid, spec, error)) < 0 ||
        (r = admitted_line(spec, &line, error)) < 0)
        return r;
    store_redo_begin(agent->store);
    store_revise_job(agent->store, job->id, line, false, false);
    store_redo_end(agent->store);
    CLEANUP(freep) char *kind = kind_of(spec);
    JobRequest request = request_of(agent, job->id, job->user->uid, spec, kind, 0);
    request.terms.estimate_usec = request.terms.estimate_usec ?: attempt->estimate_usec;
    core_revise(agent->core, job, &request, (Renewal){}, now);
    return 0;
}

/* The database hands out the ids, and so can have two users' jobs sealed under one. 0 if it has to wait. */
static int check_owner(Agent *agent, const Job *job, const HiddenJob *revision, Error *error) {
    const Identity *owner = NULL;
    int r = fleet_user_find(agent, revision->user, &owner, error);
    if (r > 0 && owner->uid != job->user->uid)
        return error_set(error, EPERM, "the fleet's database has put a job of %s in its place",
                         revision->user);
    return r;
}

static void take_revision(Agent *agent, Attempt *attempt, usec_t now) {
    const Job *job = attempt->hosted.job;
    Error error;
    int r = is_unspawned(job) ? 1 : check_owner(agent, job, attempt->revision, &error);
    if (r == 0)
        return;
    CLEANUP(hidden_job_freep) HiddenJob *revision = TAKE(attempt->revision);
    if (is_unspawned(job))
        hosting_hand_back(agent, attempt, false, "it was changed before it started");
    else if (!job_is_ended(job) && (r < 0 || revise(agent, attempt, &revision->spec, now, &error) < 0))
        log_write(LOG_WARNING, attempt->job, 0, "keeps its earlier terms: %s", error.message);
}

/* The flush */

void hosting_advance(Agent *agent, Attempt *attempt, usec_t now) {
    Error error;
    int r = attempt->phase == ATTEMPT_ORDERED && !agent->core->draining
                ? host_job(agent, attempt, now, &error)
                : 0;
    if (r < 0)
        hosting_refuse(agent, attempt, r, &error);
    if (attempt->phase == ATTEMPT_OVER)
        return;
    Job *job = attempt->hosted.job;
    if (job && attempt->revision && transaction_lock(agent, now))
        take_revision(agent, attempt, now);
    /* So that a fenced job gives up its slots, and nothing in the core has it thawed. */
    if (job)
        core_set_paused(agent->core, job, attempt->is_paused || job_is_fenced(agent, job), now);
    hand_back_if_late(agent, attempt, now);
}

usec_t hosting_next(const Agent *agent, const Attempt *attempt, usec_t now) {
    const Job *job = attempt->hosted.job;
    if (attempt->phase == ATTEMPT_OVER || attempt->report || attempt->is_dropped)
        return USEC_NEVER;
    if (attempt->awaits_last && !core_find_job(agent->core, attempt->job))
        return now;
    if (!job || is_unspawned(job))
        return attempt->start_by;
    if (!job->leased || job->progress.paused || job_is_ended(job))
        return USEC_NEVER;
    return now + MAX(keeper_link_info(agent->keeper)->fence_at - clock_usec(CLOCK_BOOTTIME), 0);
}

void hosting_resume(Agent *agent, Attempt *attempt, usec_t now) {
    Job *job = attempt->phase == ATTEMPT_HOSTED ? core_find_job(agent->core, attempt->job) : NULL;
    if (attempt->phase == ATTEMPT_ORDERED)
        hosting_hand_back(agent, attempt, false, "the host's agent was restarted");
    if (attempt->phase != ATTEMPT_HOSTED)
        return;
    attempt->hosted.job = job;
    attempt->start_by = now + HAND_BACK_USEC;
    if (job) {
        job->leased = attempt->may_retry;
        follow_need(agent, attempt, now);
        core_set_paused(agent->core, job, attempt->is_paused || job_is_fenced(agent, job), now);
    }
    /* An older store cannot say that it has not run. */
    if (!job || attempt->is_dropped || (agent->member->mark.is_unsure && is_unspawned(job)))
        hosting_drop(agent, attempt);
}

void hosting_job_ended(Agent *agent, Attempt *attempt, const StoredJob *stored) {
    json_decref(attempt->ending);
    attempt->ending = report_ended(agent, attempt, stored);
    attempt->is_unsaved = true;
    if (report_is_hand_back(attempt->ending))
        store_unmake_attempt(agent->store, attempt->job, attempt->number);
}

void hosting_committed(Agent *agent, Attempt *attempt, const Commit *commit) {
    json_auto_t *ending = TAKE(attempt->ending);
    if (commit->succeeded && ending) {
        json_decref(attempt->report);
        attempt->report = TAKE(ending);
        attempt_set_phase(agent, attempts_of(agent), attempt, ATTEMPT_OVER);
    } else if (!commit->succeeded && attempt->is_new) {
        attempt_set_phase(agent, attempts_of(agent), attempt, ATTEMPT_OVER);
        jobs_withdraw(agent, attempt->job - 1, attempt->job + 1);
        hosting_hand_back(agent, attempt, false, "the host cannot write its store");
    }
    attempt->is_new = false;
}
