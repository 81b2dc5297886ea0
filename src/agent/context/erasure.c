#include "agent/context/erasure.h"

#include "agent/context/moves.h"
#include "agent/context/redact.h"
#include "agent/fleet/stamps.h"
#include "agent/state/module.h"
#include "agent/state/spec_cache.h"
#include "store/copies.h"
#include "store/facts.h"
#include "store/notifications.h"
#include "store/wipe.h"

/* Jobs that lose their context in one commit. */
#define COPIES_SHARE 500
/* A wipe syncs twice, and makes the next commits grow the log again. */
#define WIPE_SOON_USEC USEC_PER_MINUTE
#define RETRY_USEC USEC_PER_SEC
#define RETRY_FOR_CALL_USEC (20 * USEC_PER_MSEC)

typedef struct Erasure {
    usec_t copies_at;   /* when to look for copies that can be erased */
    bool copies_wait;   /* some are marked, so a commit may make them due */
    bool copies_remain; /* that are due */
    usec_t wipe_at;
    bool wipe_failed;
    List calls; /* the userdata of each is its deadline, which is 0 until its commit */
} Erasure;

static int erasure_restore(Agent *agent, Error *error) {
    agent->erasure->wipe_at = USEC_NEVER;
    return 0;
}

static usec_t *deadline_of(const Call *call) {
    return call->userdata;
}

int call_reply_when_erased(Call *call, Answer answer) {
    store_begin(call->agent->store);
    store_need_wipe(call->agent->store, WIPE_NOW);
    call->answer = answer;
    call_set_userdata(call, NEW(usec_t), free);
    return call_defer(call, &call->agent->erasure->calls);
}

static json_t *answer_erased_context(Call *call) {
    int64_t count = store_count_marked_copies(call->agent->store, call->uid, call->subject);
    return count > 0 ? json_pack("{s:I}", "jobs_pending", (json_int_t)count) : json_object();
}

static void erase_history(Agent *agent, uid_t uid, const char *subject) {
    store_erase_changes(agent->store, uid, subject);
    moves_erase(agent, uid, subject);
    store_mark_copies(agent->store, uid, subject);
    agent->erasure->copies_at = 0;
}

/* Nobody would be told of a failure, so it is repeated until it is stored. */
void erasure_erase_history(Agent *agent, uid_t uid, const char *subject) {
    store_redo_begin(agent->store);
    erase_history(agent, uid, subject);
    store_redo_end(agent->store);
    store_need_wipe(agent->store, WIPE_NOW);
}

int erasure_erase_context(Call *call) {
    erase_history(call->agent, call->uid, call->subject);
    stamps_note_key(call->agent, call->uid, call->subject ?: "", SHARED_ERASED, false);
    return call_reply_when_erased(call, answer_erased_context);
}

static void erase_copy(Agent *agent, JobId id) {
    Store *store = agent->store;
    CLEANUP(stored_job_clear) StoredJob job = {};
    CLEANUP(spec_clear) Spec spec = SPEC_INIT;
    store_begin(store); /* so that a failed read fails the commit */
    bool had = store_get_job_or_orphan(store, id, &job) >= 0 && job_read_spec(agent, &job, &spec) >= 0 &&
               spec_redact_context(&spec);
    json_auto_t *object = had ? spec_to_json(&spec) : NULL;
    CLEANUP(freep) char *line = had ? json_print(object) : NULL;
    store_erase_copy(store, id, line);
}

static void erasure_write(Agent *agent, usec_t now) {
    Erasure *erasure = agent->erasure;
    if (erasure->copies_at > now)
        return;
    CLEANUP(job_ids_clear) JobIds due = store_due_copies(agent->store, COPIES_SHARE);
    for (size_t i = 0; i < due.count; i++)
        erase_copy(agent, due.items[i]);
    erasure->copies_remain = due.count == COPIES_SHARE;
    erasure->copies_wait = due.count > 0 || store_count_marked_copies(agent->store, EVERY_USER, NULL) > 0;
    erasure->copies_at = erasure->copies_remain ? now : USEC_NEVER;
}

static int wipe_if_due(Agent *agent, usec_t now) {
    Erasure *erasure = agent->erasure;
    WipeNeed need = store_wipe_need(agent->store);
    if (need == WIPE_NONE)
        return 0;
    bool awaited = agent->erasure->calls.count > 0;
    if (awaited || !erasure->wipe_failed)
        erasure->wipe_at = MIN(erasure->wipe_at, need == WIPE_NOW ? now : now + WIPE_SOON_USEC);
    if (erasure->wipe_at > now)
        return 0;
    int r = store_wipe(agent->store);
    erasure->wipe_failed = r < 0;
    erasure->wipe_at = r >= 0 ? USEC_NEVER : now + (awaited ? RETRY_FOR_CALL_USEC : RETRY_USEC);
    return r;
}

static void fail_calls(Agent *agent, const Error *failure) {
    list_foreach (Call, call, &agent->erasure->calls, of_queue) {
        Error error;
        error_format(&error, "%s; %s; try again when that is mended", failure->message,
                     *deadline_of(call) == 0 ? "nothing was removed" : "not all of it has left the disk");
        call_fail(call, -EIO, &error);
    }
}

static void answer_calls(Agent *agent, int r, usec_t now) {
    list_foreach (Call, call, &agent->erasure->calls, of_queue) {
        Error error;
        *deadline_of(call) = *deadline_of(call) ?: now + STORE_PATIENCE_USEC;
        if (r >= 0) {
            call_reply(call, call->answer(call));
        } else if (r != -EBUSY || *deadline_of(call) <= now) {
            error_format(
                &error, "it is forgotten, but nigh.db-wal still holds it: %s; the agent keeps trying",
                r == -EBUSY ? "another process is reading the store" : store_last_error(agent->store));
            call_fail(call, -EIO, &error);
        }
    }
}

static void erasure_committed(Agent *agent, const Commit *commit, usec_t now) {
    Erasure *erasure = agent->erasure;
    if (!commit->succeeded) {
        erasure->copies_at = now + RETRY_USEC;
        erasure->copies_remain = false;
        if (commit->failure)
            fail_calls(agent, commit->failure);
        return;
    }
    if (commit->wrote && erasure->copies_wait)
        erasure->copies_at = MIN(erasure->copies_at, now + RETRY_USEC);
    if (!erasure->copies_remain)
        answer_calls(agent, wipe_if_due(agent, now), now);
    else
        list_foreach (Call, call, &agent->erasure->calls, of_queue) {
            *deadline_of(call) = now + STORE_PATIENCE_USEC;
        }
}

static usec_t erasure_next(Agent *agent, usec_t now) {
    /* While the store fails, commits come at their own pace. */
    return MAX(MIN(agent->erasure->copies_at, agent->erasure->wipe_at), transaction_retry_at(agent));
}

const Module erasure_module = {
    .state = {offsetof(Agent, erasure), sizeof(Erasure)},
    .restore = erasure_restore,
    .write = erasure_write,
    .committed = erasure_committed,
    .settle = erasure_next,
};
