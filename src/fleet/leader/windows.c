#include "fleet/leader/windows.h"

#include <inttypes.h>

#include "fleet/leader/endings.h"
#include "fleet/leader/internal.h"
#include "plan/charge.h"

/* The marks of unfinished jobs wait this long, so that they are not in the round that starts their jobs. */
#define MARKS_DELAY_USEC (50 * USEC_PER_MSEC)
#define MARKS_BESIDE_STARTS 64
#define MARKS_PER_ROUND 500
/* Far above any real attempt's, and safe to add up. */
#define CPU_MAX_USEC INT64_C(1000000000000000)
#define FOLD_INTERVAL_USEC USEC_PER_SEC
#define TIDY_INTERVAL_USEC USEC_PER_MINUTE

typedef struct Windows {
    json_t *next;  /* the next argument of context_round() */
    json_t *marks; /* rows that are not written yet, by job and oldest first */
    usec_t marks_at, fold_at, tidy_at;
} Windows;

extern const Extension windows_extension;

static Windows *windows_of(const Leader *leader) {
    return leader_state(leader, &windows_extension);
}

void round_add_context(Leader *leader, const char *list, json_t *item) {
    json_add_to(windows_of(leader)->next, list, item);
}

static json_t *label_new(const char *label) {
    CLEANUP(freep) char *text = base64_encode(label, strlen(label));
    return json_string(text);
}

static json_t *subject_news(const Leader *leader, uint32_t uid, const char *subject, usec_t now) {
    return must(json_pack("{s:s, s:o, s:I}", "user", leader_user(leader, uid), "subject", label_new(subject),
                          "at", (json_int_t)now + leader->core->wall_offset_usec));
}

void windows_note_arrival(Leader *leader, uint32_t uid, const char *subject, usec_t now) {
    round_add_context(leader, "subjects", subject_news(leader, uid, subject, now));
}

void windows_note_closing(Leader *leader, uint32_t uid, const char *subject, Closing closing, usec_t now) {
    json_t *news = subject_news(leader, uid, subject, now);
    json_object_set_new(news, "through", json_integer((json_int_t)closing.through));
    json_object_set_new(news, "before", json_integer(closing.before));
    round_add_context(leader, "subjects", news);
}

typedef struct JobKey {
    char text[24];
} JobKey;

static JobKey key_of(JobId id) {
    JobKey key;
    snprintf(key.text, sizeof(key.text), "%" PRIu64, id);
    return key;
}

static json_t *row_obtain(Leader *leader, JobId id, usec_t now) {
    Windows *self = windows_of(leader);
    json_t *row = json_object_get(self->marks, key_of(id).text);
    if (row)
        return row;
    if (json_object_size(self->marks) == 0)
        self->marks_at = now + MARKS_DELAY_USEC;
    row = must(json_pack("{s:I}", "job", (json_int_t)id));
    json_object_set_new_nocheck(self->marks, key_of(id).text, row);
    return row;
}

/* Only the first time counts, and nothing after the closing. */
static void mark(const Leader *leader, json_t *row, const char *column, usec_t at) {
    if (at != USEC_NEVER && !json_object_get(row, column) && !json_object_get(row, "closed_at"))
        json_object_set_new_nocheck(row, column, json_integer(at + leader->core->wall_offset_usec));
}

void windows_note_late(Leader *leader, const Job *job, usec_t now) {
    if (job_is_ended(job) || job->progress.stop == STOP_CANCEL)
        return;
    json_t *row = row_obtain(leader, job->id, now);
    mark(leader, row, "late_at", now);
    if (endings_want_late(leader, job))
        json_object_set_new(row, "tells_late", json_true());
}

static void take_marks(Leader *leader, usec_t now) {
    Core *core = leader->core;
    for (const WindowMark *next = core->marks; next < core->marks + core->mark_count; next++) {
        const Job *job = core_find_job(core, next->job);
        json_t *row = row_obtain(leader, next->job, now);
        if (next->proximity <= PROXIMITY_NEAR)
            mark(leader, row, "near_at", next->at);
        if (next->proximity != PROXIMITY_NEAR)
            mark(leader, row, next->proximity == PROXIMITY_IN ? "in_at" : "closed_at", next->at);
        if (next->proximity == PROXIMITY_IN && job)
            windows_note_late(leader, job, now);
        if (next->proximity == PROXIMITY_IN && (!job || job_entry(job)->is_recorded_end))
            json_object_set_new(row, "comes_in", json_true());
    }
    free(TAKE(core->marks));
    core->mark_count = 0;
}

static void windows_restore(Leader *leader, const json_t *tables, usec_t now) {
    *windows_of(leader) = (Windows){must(json_object()), must(json_object())};
    leader->core->keeps_marks = true;
}

/* What a rebuild marks was written by an earlier dispatcher. Whatever that left unwritten is made up for at
 * the job's end, but a command that announces `late` cannot wait until then. */
static void windows_job_entered(Leader *leader, Job *job, const Spec *spec, Entrance entrance, usec_t now) {
    if (leader->stage != STAGE_LOADING)
        return;
    leader->core->mark_count = 0;
    if (job->window && job->window->proximity == PROXIMITY_IN && endings_want_late(leader, job))
        windows_note_late(leader, job, now);
}

static void windows_window_leaving(Leader *leader, Job *job, usec_t now) {
    take_marks(leader, now);
    json_object_del(windows_of(leader)->marks, key_of(job->id).text);
    round_add_context(leader, "renewed", json_integer((json_int_t)job->id));
}

static void windows_attempt_ended(Leader *leader, Job *job, const json_t *report, usec_t now) {
    const Member *member = job_entry(job)->member;
    usec_t cpu_usec = json_clamped(report, "cpu_usec", CPU_MAX_USEC);
    int64_t price = json_clamped(member->terms, "price", UINT32_MAX);
    if (cpu_usec > 0 && (price > 0 || job->account->name))
        round_add_context(leader, "charges",
                          json_pack("{s:s, s:s, s:o, s:I, s:I}", "username",
                                    leader_user(leader, job->user->uid), "host", member->name, "account",
                                    label_new(job->account->name ?: ""), "cpu_usec", (json_int_t)cpu_usec,
                                    "charge", (json_int_t)charge_for(cpu_usec, price)));
}

static void windows_job_ended(Leader *leader, Job *job, usec_t now) {
    const Window *window = job->window;
    if (!window)
        return;
    take_marks(leader, now);
    json_t *row = json_incref(row_obtain(leader, job->id, now));
    json_object_del(windows_of(leader)->marks, key_of(job->id).text);
    mark(leader, row, "near_at", window->near_at);
    mark(leader, row, "in_at", window->in_at);
    if (window->proximity == PROXIMITY_CLOSED)
        mark(leader, row, "closed_at", window->since);
    bool is_done = leader_job_state(job) == JOB_DONE;
    json_object_update_new(row, json_pack("{s:b, s:b, s:b, s:b, s:o*}", "has_ended", true, "own", window->own,
                                          "awaits", is_done, "comes_in", window->proximity == PROXIMITY_IN,
                                          "ready", is_done ? endings_seal_ready(leader, job) : NULL));
    round_add_context(leader, "windows", row);
}

static void write_marks(Leader *leader, size_t count) {
    json_t *marks = windows_of(leader)->marks;
    for (void *first; count > 0 && (first = json_object_iter(marks)); count--) {
        round_add_context(leader, "windows", json_incref(json_object_iter_value(first)));
        json_object_del(marks, json_object_iter_key(first));
    }
}

static void windows_write(Leader *leader, json_t *round, usec_t now) {
    Windows *self = windows_of(leader);
    bool has_starts = json_object_get(round, "bound");
    take_marks(leader, now);
    /* The core has ended their graces. */
    list_foreach (Subject, subject, &leader->core->changed_subjects, changed) {
        if (subject->told == PROXIMITY_CLOSED)
            windows_note_closing(leader, subject->user->uid, subject->name, (Closing){JOB_ID_MAX, USEC_NEVER},
                                 now);
    }
    if (now >= self->marks_at)
        write_marks(leader, has_starts ? MARKS_BESIDE_STARTS : MARKS_PER_ROUND);
    if (json_object_size(self->marks) > 0)
        leader->due_at = MIN(leader->due_at, self->marks_at);
    /* Not in a round that somebody waits for, unless they all are. */
    usec_t patience_usec = has_starts ? FOLD_INTERVAL_USEC : 0;
    if (json_object_get(round, "news") && now >= self->fold_at + patience_usec) {
        self->fold_at = now + FOLD_INTERVAL_USEC;
        json_object_set_new(self->next, "fold", json_true());
    }
    if (now >= self->tidy_at + (has_starts ? TIDY_INTERVAL_USEC : 0)) {
        self->tidy_at = now + TIDY_INTERVAL_USEC;
        json_object_set_new(self->next, "tidy", json_true());
    }
    if (json_object_size(self->next) == 0)
        return;
    json_object_set_new(self->next, "order_number", json_integer(leader->election.order_number + 1));
    json_object_set_new(round, "context", self->next);
    self->next = must(json_object());
}

static void windows_free(Leader *leader) {
    json_decref(windows_of(leader)->next);
    json_decref(windows_of(leader)->marks);
}

const Extension windows_extension = {
    .state_size = sizeof(Windows),
    .restore = windows_restore,
    .job_entered = windows_job_entered,
    .window_leaving = windows_window_leaving,
    .attempt_ended = windows_attempt_ended,
    .job_ended = windows_job_ended,
    .write = windows_write,
    .free = windows_free,
};
