/* Keeps `states`, `attempts` and `news` in line with the dispatcher. What concerns a binding is written in
 * the round that decides it, as is any small change. All else waits in a backlog, of which each round takes a
 * share, so that no change to many jobs holds up a start. */
#include "fleet/leader/internal.h"
#include "format/why.h"

/* Rows of the backlog in a round that has orders, and in one that has none; and jobs looked at for them. */
#define SHARE_BESIDE_ORDERS 64
#define SHARE 500
#define LOOKS_PER_ROW 4

#define SWEEP_INTERVAL_USEC (50 * USEC_PER_MSEC)
#define SWEEP_JOBS 2000
#define SWEEP_ROWS 250

const char *const stop_names[] = {
    [STOP_NONE] = "", [STOP_CANCEL] = "cancel", [STOP_FAIL] = "fail", [STOP_REQUEUE] = "requeue", NULL};

/* FNV-1a. */
uint64_t hash_text(uint64_t hash, const char *text) {
    const uint64_t prime = UINT64_C(0x100000001b3);
    for (; text && *text; text++)
        hash = (hash ^ (unsigned char)*text) * prime;
    return (hash ^ 0xff) * prime;
}

uint64_t hash_words(const char *keyword, const char *reason) {
    return hash_text(hash_text(0, keyword), reason);
}

void entry_touch(Leader *leader, Entry *entry) {
    if (entry->is_recorded_end)
        return;
    if (entry->recorded.is_bound || entry->result || fleet_job_host(entry->job)) {
        list_append(&leader->urgent, &entry->urgent);
    } else if (!list_contains(&leader->backlog, &entry->backlog)) {
        entry->ticket = ++leader->ticket;
        list_append(&leader->backlog, &entry->backlog);
    }
}

bool records_hurry(Leader *leader) {
    size_t unbound = 0;
    list_foreach (Job, job, &leader->core->changed_jobs, changed) {
        const Entry *entry = job_entry(job);
        if (!entry->recorded.is_bound && !fleet_job_host(job) && ++unbound > SHARE_BESIDE_ORDERS)
            return false;
    }
    list_foreach (Job, job, &leader->core->changed_jobs, changed) {
        list_append(&leader->urgent, &job_entry(job)->urgent);
    }
    return true;
}

static Recorded recorded_now(const Entry *entry, const Reason *reason) {
    const Job *job = entry->job;
    BindingState binding = fleet_job_binding(job);
    return (Recorded){hash_words(reason->keyword, reason->text),
                      binding.number,
                      job->progress.attempt,
                      leader_job_state(job),
                      job->progress.proximity,
                      job->need,
                      job->progress.stop,
                      job->progress.paused,
                      binding.host != NULL};
}

static bool is_same(const Recorded *a, const Recorded *b) {
    return a->words == b->words && a->n == b->n && a->attempt == b->attempt && a->state == b->state &&
           a->proximity == b->proximity && a->need == b->need && a->stop == b->stop &&
           a->is_paused == b->is_paused && a->is_bound == b->is_bound;
}

usec_t records_sweep(Leader *leader, usec_t now) {
    leader->sweep_left = MIN(leader->sweep_left, leader->entries.count);
    if (leader->sweep_left > 0 && now >= leader->sweep_at) {
        leader->sweep_at = now + SWEEP_INTERVAL_USEC;
        for (size_t i = 0; i < SWEEP_JOBS && leader->sweep_left > 0 && leader->backlog.count < SWEEP_ROWS;
             i++) {
            Entry *entry = list_first(&leader->entries, Entry, of_all);
            list_remove(&leader->entries, &entry->of_all);
            list_append(&leader->entries, &entry->of_all);
            leader->sweep_left--;
            entry_judge_refusals(leader, entry, now);
            CLEANUP(reason_clear) Reason reason = entry_reason(leader, entry);
            Recorded recorded = recorded_now(entry, &reason);
            if (!is_same(&recorded, &entry->recorded))
                entry_touch(leader, entry);
        }
    }
    return leader->sweep_left > 0 ? leader->sweep_at : USEC_NEVER;
}

/* What is left out is NULL, or 0. */
static void put_number(json_t *row, const char *column, int64_t number) {
    if (number > 0)
        json_object_set_new_nocheck(row, column, json_integer(number));
}

static void put_text(json_t *row, const char *column, const char *text) {
    if (text && *text)
        json_object_set_new_nocheck(row, column, json_string(text));
}

static void put_times(const Leader *leader, const Entry *entry, json_t *row) {
    const JobProgress *progress = &entry->job->progress;
    usec_t since = progress->since + leader->core->wall_offset_usec;
    usec_t ended_at = json_clamped(entry->result, "ended_at", TIME_MAX_USEC) ?: since;
    put_number(row, "retry_at", progress->retry_at);
    put_number(row, "ended_at", job_is_ended(entry->job) ? MAX(ended_at, 1) : 0);
    if (progress->attempt == 0)
        return;
    put_number(row, "since", since);
    put_number(row, "run_usec", progress->run_usec);
    put_number(row, "frozen_usec", progress->frozen_usec);
    put_number(row, "started_at",
               json_clamped(entry->result ?: entry->report, "started_at", TIME_MAX_USEC)
                   ?: ended_at - json_clamped(entry->result, "run_usec", TIME_MAX_USEC));
}

static json_t *row_of(const Leader *leader, const Entry *entry, const Recorded *recorded,
                      const Reason *reason) {
    const Job *job = entry->job;
    json_t *row = must(json_object());
    put_number(row, "job", (int64_t)job->id);
    put_text(row, "state", job_state_names[recorded->state]);
    put_text(row, "why", reason->keyword);
    put_text(row, "reason", reason->text);
    put_number(row, "other", (int64_t)reason->other);
    put_text(row, "host", leader_job_host(job));
    put_number(row, "n", recorded->n);
    put_number(row, "attempt", recorded->attempt);
    put_number(row, "failures", job->progress.failures);
    put_text(row, "stop", stop_names[recorded->stop]);
    put_text(row, "proximity", proximity_names[recorded->proximity]);
    put_text(row, "need", recorded->need != recorded->proximity ? proximity_names[recorded->need] : NULL);
    put_times(leader, entry, row);
    if (recorded->is_paused)
        json_object_set_new(row, "paused", json_true());
    if (entry->refusals)
        json_object_set(row, "refusals", entry->refusals);
    if (json_is_object(json_object_get(entry->result, "facts")))
        json_object_set(row, "facts", json_object_get(entry->result, "facts"));
    return row;
}

static void tell(json_t *round, const Job *job, const char *type, JobState state, const char *why) {
    json_add_to(round, "news",
                json_pack("{s:I, s:s, s:s, s:s, s:s, s:s*}", "job", (json_int_t)job->id, "type", type,
                          "state", job_state_names[state], "why", why ?: why_names[WHY_NO_SLOT], "proximity",
                          proximity_names[job->progress.proximity], "host",
                          state != JOB_QUEUED && job->progress.attempt > 0 ? leader_job_host(job) : NULL));
}

static void write_news(json_t *round, const Entry *entry, const Recorded *now, const char *why) {
    const Recorded *before = &entry->recorded;
    if (entry->is_new)
        tell(round, entry->job, "submitted", JOB_QUEUED,
             now->state == JOB_QUEUED && !now->is_bound ? why : NULL);
    else if (now->proximity != before->proximity)
        tell(round, entry->job, "proximity", now->state, why);
    /* Its host reports only the end of a short attempt. */
    if (now->attempt > before->attempt && (now->state == JOB_QUEUED || state_is_ended(now->state)))
        tell(round, entry->job, "state", JOB_RUNNING, why_names[WHY_HAS_SLOT]);
    if (now->state != before->state || now->attempt != before->attempt)
        tell(round, entry->job, "state", now->state, why);
}

/* The ids of the jobs that end in a round, by user: of those that never started, and of those that did. */
typedef struct Ends {
    json_t *by_user[2];
} Ends;

/* Returns whether it wrote a row. */
static bool record(Leader *leader, Entry *entry, json_t *round, const Ends *ends, usec_t now) {
    Job *job = entry->job;
    list_remove(&leader->urgent, &entry->urgent);
    list_remove(&leader->backlog, &entry->backlog);
    CLEANUP(reason_clear) Reason reason = entry_reason(leader, entry);
    Recorded recorded = recorded_now(entry, &reason);
    bool is_news = entry->is_stale || entry->result || !is_same(&recorded, &entry->recorded);
    write_news(round, entry, &recorded, reason.keyword);
    if (is_news)
        json_add_to(round, "states", row_of(leader, entry, &recorded, &reason));
    /* A resumed job that finds no slot changes only its reason, and the reply to Resume waits for that. */
    if (is_news && recorded.state == JOB_FROZEN)
        json_object_set_new(round, "steered", json_true());
    if (entry->recorded.is_bound && !recorded.is_bound)
        json_add_to(round, "unbound", json_integer((json_int_t)job->id));
    if (entry->member && !recorded.is_bound)
        list_remove(&entry->member->jobs, &entry->of_member);
    entry->recorded = recorded;
    entry->is_new = entry->is_stale = false;
    if (job_is_ended(job)) {
        entry->is_recorded_end = true;
        list_append(&leader->ended_entries, &entry->ended);
        json_add_to(ends->by_user[recorded.attempt > 0], leader_user(leader, job->user->uid),
                    json_integer((json_int_t)job->id));
        extensions_foreach (extension, job_ended)
            extension->job_ended(leader, job, now);
    }
    json_decref(TAKE(entry->result));
    return is_news;
}

void records_write(Leader *leader, json_t *round, usec_t now) {
    Ends ends = {{must(json_object()), must(json_object())}};
    for (Entry *entry; (entry = list_first(&leader->urgent, Entry, urgent));)
        record(leader, entry, round, &ends, now);
    int looks = LOOKS_PER_ROW * (leader->ordered.count > 0 ? SHARE_BESIDE_ORDERS : SHARE);
    for (Entry *entry; looks > 0 && (entry = list_first(&leader->backlog, Entry, backlog));)
        looks -= record(leader, entry, round, &ends, now) ? LOOKS_PER_ROW : 1;
    for (int started = 0; started < 2; started++) {
        const char *user;
        json_t *ids;
        json_object_foreach (ends.by_user[started], user, ids)
            json_add_to(round, "ends", json_pack("[s,b,O]", user, started, ids));
        json_decref(ends.by_user[started]);
    }
}

void records_committed(Leader *leader, usec_t now) {
    list_foreach (Entry, entry, &leader->ended_entries, ended) {
        list_remove(&leader->ended_entries, &entry->ended);
        if (entry->questions > 0)
            dependencies_drop_ended(leader);
        entry_forget(leader, entry, now);
    }
    /* Those that came after them may have another need now. */
    leader->wants_round |= leader->stage == STAGE_LEADING && leader->core->changed_jobs.count > 0;
}
