#include "agent/results/result_claim.h"

#include "agent/helpers/launch.h"
#include "agent/state/spec_cache.h"
#include "base/paths.h"
#include "format/template.h"
#include "store/results.h"

/* A ctime is the time of the kernel's last tick, of which there are at least 100 a second. */
#define TICK_USEC (10 * USEC_PER_MSEC)
/* What a file server's clock may be out by. FAT counts in such steps too. */
#define INEXACT_USEC (2 * USEC_PER_SEC)
#define ENDED_RIVALS_MAX 10000

void result_claim_clear(ResultClaim *claim) {
    free(claim->identity.groups);
    free(claim->path);
    free(claim->rivals);
    strv_clear(&claim->rival_paths);
}

/* An attempt as the store has it. */
typedef struct Party {
    StoredJob job;
    Spec spec;
    char *path;
    usec_t began_at;
    bool is_noted;
} Party;

static void party_clear(Party *party) {
    stored_job_clear(&party->job);
    spec_clear(&party->spec);
    free(party->path);
}

static int party_load(Agent *agent, JobId id, Party *party) {
    CLEANUP(stored_result_clear) StoredResult noted = {};
    int r;
    if ((r = store_get_job(agent->store, id, &party->job)) < 0 ||
        (r = job_read_spec(agent, &party->job, &party->spec)) < 0 ||
        (r = store_get_result(agent->store, id, &noted)) < 0 || !party->spec.result)
        return r;
    CLEANUP(freep) char *directory = job_directory(agent, &party->job, &party->spec);
    party->path = path_resolve(directory, party->spec.result);
    bool has_time = noted.attempt == party->job.progress.attempt && noted.began_at > 0;
    party->is_noted = has_time && !noted.has_moved;
    party->began_at = has_time ? noted.began_at : party->job.started_at;
    return 0;
}

static int add_rival(Agent *agent, ResultClaim *claim, JobId id) {
    CLEANUP(party_clear) Party party = {.spec = SPEC_INIT};
    int r = id == claim->id.job ? 0 : party_load(agent, id, &party);
    if (r < 0 || !party.path || party.began_at == 0 || party.began_at > claim->ended_at + TICK_USEC)
        return r;
    GROW(claim->rivals, claim->rival_paths.count);
    claim->rivals[claim->rival_paths.count] =
        (Rival){{id, party.job.progress.attempt}, party.began_at, party.job.ended_at ?: USEC_NEVER};
    strv_push_owned(&claim->rival_paths, TAKE(party.path));
    return 0;
}

static int add_rivals(Agent *agent, ResultClaim *claim) {
    uid_t uid = claim->identity.uid;
    CLEANUP(job_ids_clear) JobIds ids = {};
    if (claim->looks_back)
        ids = store_results_between(agent->store, uid, claim->began_at - TICK_USEC,
                                    claim->ended_at + TICK_USEC, ENDED_RIVALS_MAX);
    claim->has_too_many = ids.count == ENDED_RIVALS_MAX;
    list_foreach (Job, job, &agent->core->started, started) {
        if (job->user->uid == uid && store_job_names_result(agent->store, job->id))
            job_ids_push(&ids, job->id);
    }
    int r = 0;
    for (size_t i = 0; r >= 0 && i < ids.count; i++)
        r = add_rival(agent, claim, ids.items[i]);
    return r;
}

int result_claim_load(Agent *agent, AttemptId id, usec_t ended_at, ResultClaim *claim) {
    CLEANUP(party_clear) Party party = {.spec = SPEC_INIT};
    CLEANUP(freep) char *origin = NULL;
    *claim = (ResultClaim){id, .ended_at = ended_at};
    int r;
    if ((r = party_load(agent, id.job, &party)) < 0 ||
        (r = store_get_origin(agent->store, party.job.origin, &claim->identity, &origin)) < 0 || !party.path)
        return r;
    claim->path = TAKE(party.path);
    claim->began_at = party.began_at;
    claim->looks_back = !party.is_noted;
    claim->has_parameters = spec_has_parameters(&party.spec);
    return add_rivals(agent, claim);
}

/* Where the files could not be compared, their names have to do. */
static bool has_same_file(const ResultClaim *claim, const CopyOutcome *outcome, size_t index) {
    return outcome->has_report ? outcome->same[index]
                               : streq(basename(claim->path), basename(claim->rival_paths.items[index]));
}

static bool overlaps(const ResultClaim *claim, const Rival *rival) {
    return rival->began_at < claim->ended_at && rival->ended_at > claim->began_at;
}

void result_claim_share(Agent *agent, const ResultClaim *claim, const CopyOutcome *outcome) {
    for (size_t i = 0; i < claim->rival_paths.count; i++) {
        const Rival *rival = &claim->rivals[i];
        if (rival->ended_at != USEC_NEVER || !overlaps(claim, rival) || !has_same_file(claim, outcome, i))
            continue;
        store_share_result(agent->store, rival->id.job, rival->id.number);
        store_share_result(agent->store, claim->id.job, claim->id.number);
    }
}

static bool is_shared(Agent *agent, const ResultClaim *claim, const CopyOutcome *outcome) {
    usec_t changed_at = outcome->report.changed_at;
    for (size_t i = 0; i < claim->rival_paths.count; i++) {
        const Rival *rival = &claim->rivals[i];
        bool ran_then = changed_at >= rival->began_at - TICK_USEC && changed_at <= rival->ended_at;
        if (outcome->same[i] && (overlaps(claim, rival) || (claim->looks_back && ran_then)))
            return true;
    }
    CLEANUP(stored_result_clear) StoredResult noted = {};
    return store_get_result(agent->store, claim->id.job, &noted) < 0 ||
           (noted.is_shared && noted.attempt == claim->id.number);
}

/* With inexact times, one that is near the start may be from either side of it. It is the job's own unless a
 * job that ended just before had the same path. */
static bool follows_same_path(Agent *agent, const ResultClaim *claim, usec_t changed_at) {
    CLEANUP(job_ids_clear)
    JobIds ids = store_results_between(agent->store, claim->identity.uid, changed_at - INEXACT_USEC,
                                       claim->began_at, ENDED_RIVALS_MAX);
    for (size_t i = 0; i < ids.count; i++) {
        CLEANUP(party_clear) Party party = {.spec = SPEC_INIT};
        if (ids.items[i] != claim->id.job && party_load(agent, ids.items[i], &party) >= 0 && party.path &&
            streq(basename(party.path), basename(claim->path)))
            return true;
    }
    return false;
}

static int check_times(Agent *agent, const ResultClaim *claim, const ResultReport *report, Error *error) {
    usec_t changed_at = MAX(report->changed_at, report->linked_at),
           slack_usec = report->is_inexact ? INEXACT_USEC : 0;
    if (changed_at - slack_usec > claim->ended_at)
        return error_set(error, ESTALE, "its file was changed after the job ended");
    if (report->is_inexact && changed_at - slack_usec < claim->began_at &&
        follows_same_path(agent, claim, changed_at))
        return error_set(error, ESTALE,
                         "another job may have written its file, whose times are too rough to tell");
    if (changed_at + slack_usec + (claim->looks_back ? TICK_USEC : 0) >= claim->began_at)
        return 0;
    if (claim->has_parameters)
        return error_set(error, ESTALE, "the job did not write its file");
    if (store_other_job_ran(agent->store, claim->identity.uid, claim->id.job, changed_at - slack_usec,
                            changed_at + slack_usec + TICK_USEC))
        return error_set(error, ESTALE, "the job did not write its file, and another job may have");
    return 0;
}

int result_claim_judge(Agent *agent, const ResultClaim *claim, const CopyOutcome *outcome, Error *error) {
    if (outcome->r < 0) {
        *error = outcome->error;
        return outcome->r;
    }
    if (outcome->report.is_own || !claim->path)
        return 0;
    if (is_shared(agent, claim, outcome))
        return error_set(
            error, ESTALE,
            "another job with the same file ran at the same time; write to $NIGH_RESULT instead");
    if (claim->has_too_many ||
        (claim->looks_back &&
         store_unchecked_job_ran(agent->store, claim->identity.uid, claim->began_at, claim->ended_at)))
        return error_set(error, ESTALE, "another job with the same file may have run at the same time");
    return check_times(agent, claim, &outcome->report, error);
}
