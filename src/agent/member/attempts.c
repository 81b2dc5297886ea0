#include "agent/member/attempts.h"

#include "agent/member/check_in.h"
#include "store/hosted.h"

/* Notes that are no longer needed wait this long for a commit to share. */
#define SWEEP_USEC USEC_PER_SEC

static int compare_jobs(const void *a, const void *b) {
    return COMPARE(((const Attempt *)a)->job, ((const Attempt *)b)->job);
}

static int compare_bindings(const void *a, const void *b) {
    return compare_jobs(a, b) ?: COMPARE(((const Attempt *)a)->n, ((const Attempt *)b)->n);
}

Attempt *attempts_find(const Attempts *attempts, JobId job, int64_t n) {
    return attempts->by_binding.count > 0 ? index_find(&attempts->by_binding, &(Attempt){job, n}) : NULL;
}

Attempt *attempts_find_hosted(const Attempts *attempts, JobId job) {
    return attempts->hosted.count > 0 ? index_find(&attempts->hosted, &(Attempt){job}) : NULL;
}

Attempt *attempts_add(Attempts *attempts, JobId job, int64_t n) {
    Attempt *attempt = NEW(Attempt);
    *attempt = (Attempt){job, n, .is_unsaved = true};
    attempts->by_binding.compare = compare_bindings;
    attempts->hosted.compare = compare_jobs;
    index_add(&attempts->by_binding, attempt);
    list_append(&attempts->all, &attempt->link);
    return attempt;
}

void attempt_set_phase(Agent *agent, Attempts *attempts, Attempt *attempt, AttemptPhase phase) {
    if (attempt->phase == ATTEMPT_HOSTED)
        index_remove(&attempts->hosted, attempt);
    if (phase == ATTEMPT_HOSTED)
        index_add(&attempts->hosted, attempt);
    attempt->phase = phase;
    if (phase != ATTEMPT_OVER)
        return;
    attempt->ordered = hidden_job_free(attempt->ordered);
    attempt->revision = hidden_job_free(attempt->revision);
    attempt->hosted = (MemberJob){.person = core_untie(agent->core, attempt->hosted.person)};
}

void attempts_forget(Attempts *attempts, Attempt *attempt, usec_t now) {
    index_remove(&attempts->by_binding, attempt);
    list_remove(&attempts->all, &attempt->link);
    json_decref(TAKE(attempt->need));
    json_decref(TAKE(attempt->report));
    json_decref(TAKE(attempt->ending));
    if (attempts->gone.count == 0)
        attempts->sweep_at = now + SWEEP_USEC;
    list_append(&attempts->gone, &attempt->link);
}

static char *print_note(const Attempt *attempt) {
    json_t *report = attempt->ending ?: attempt->report;
    json_auto_t *note =
        attempt->ending || attempt->phase == ATTEMPT_OVER
            ? json_pack("{s:i, s:I, s:b, s:b, s:O*}", "phase", ATTEMPT_OVER, "number",
                        (json_int_t)attempt->number, "may_retry", attempt->may_retry, "dropped",
                        attempt->is_dropped, "report", report)
            : json_pack("{s:i, s:I, s:b, s:b, s:b, s:b, s:I, s:O*, s:O*}", "phase", attempt->phase, "number",
                        (json_int_t)attempt->number, "may_retry", attempt->may_retry, "paused",
                        attempt->is_paused, "stopped", attempt->is_stopped, "dropped", attempt->is_dropped,
                        "estimate_usec", (json_int_t)attempt->estimate_usec, "need", attempt->need, "report",
                        report);
    return json_print(must(note));
}

typedef struct Restoring {
    Agent *agent;
    Attempts *attempts;
} Restoring;

static void read_note(JobId job, int64_t n, const char *text, void *userdata) {
    const Restoring *restoring = userdata;
    json_auto_t *note = json_loads(text, 0, NULL);
    Attempt *attempt = attempts_add(restoring->attempts, job, n);
    attempt->is_unsaved = false;
    attempt->number = (uint32_t)json_integer_value(json_object_get(note, "number"));
    attempt->may_retry = json_is_true(json_object_get(note, "may_retry"));
    attempt->is_paused = json_is_true(json_object_get(note, "paused"));
    attempt->is_stopped = json_is_true(json_object_get(note, "stopped"));
    attempt->is_dropped = json_is_true(json_object_get(note, "dropped"));
    attempt->estimate_usec = json_integer_value(json_object_get(note, "estimate_usec"));
    attempt->need = json_incref(json_object_get(note, "need"));
    attempt->report = json_incref(json_object_get(note, "report"));
    int64_t phase = ATTEMPT_OVER;
    json_get_integer(note, "phase", 0, ATTEMPT_OVER, &phase, &(Error){});
    attempt_set_phase(restoring->agent, restoring->attempts, attempt, (AttemptPhase)phase);
}

int attempts_restore(Agent *agent, Attempts *attempts) {
    return store_visit_attempt_notes(agent->store, read_note, &(Restoring){agent, attempts});
}

bool attempts_write(Agent *agent, Attempts *attempts, usec_t now) {
    bool has_changed = false;
    list_foreach (Attempt, attempt, &attempts->all, link) {
        has_changed |= attempt->is_unsaved;
    }
    attempts->is_written = has_changed || (attempts->gone.count > 0 && attempts->sweep_at <= now);
    if (!attempts->is_written)
        return false;
    list_foreach (Attempt, attempt, &attempts->gone, link) {
        check_in_keep_attempt(agent, attempt->job, attempt->n);
        if (!attempts_find(attempts, attempt->job, attempt->n))
            store_drop_attempt_note(agent->store, attempt->job, attempt->n);
    }
    list_foreach (Attempt, attempt, &attempts->all, link) {
        CLEANUP(freep) char *note = attempt->is_unsaved ? print_note(attempt) : NULL;
        if (note)
            store_put_attempt_note(agent->store, attempt->job, attempt->n, note);
    }
    return has_changed;
}

static void free_gone(Attempts *attempts) {
    list_foreach (Attempt, attempt, &attempts->gone, link) {
        free(attempt);
    }
    attempts->gone = (List){};
}

void attempts_committed(Attempts *attempts, const Commit *commit) {
    if (!attempts->is_written || !commit->succeeded)
        return;
    attempts->is_written = false;
    list_foreach (Attempt, attempt, &attempts->all, link) {
        attempt->is_unsaved = false;
    }
    free_gone(attempts);
}

void attempts_clear(Agent *agent, Attempts *attempts) {
    list_foreach (Attempt, attempt, &attempts->all, link) {
        attempt_set_phase(agent, attempts, attempt, ATTEMPT_OVER);
        attempts_forget(attempts, attempt, 0);
    }
    free_gone(attempts);
}
