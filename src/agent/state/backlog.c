#include "agent/state/backlog.h"

#include "agent/state/budget.h"
#include "agent/state/module.h"
#include "base/memory.h"
#include "core/array.h"
#include "store/backlog.h"

/* Writing so many rows takes about one budget. */
#define NOTE_JOBS 500

typedef struct Deferred {
    Job *job; /* NULL once it has left */
    struct Note *note;
    WindowTimes times;
} Deferred;

typedef struct Note {
    int64_t number;
    bool is_dirty; /* the store has something else */
    Link link;
    size_t count, present;
    Deferred jobs[NOTE_JOBS];
} Note;

typedef struct Backlog {
    JobIds due;
    WindowMark *marks; /* likewise due */
    size_t mark_count;
    usec_t closed_at; /* 0 until something closes */

    List notes; /* oldest first */
    int64_t last_number;
    int64_t open_ticket, committed_ticket; /* 0 unless this commit, and the last, added to the backlog */
    Budget budget;

    BacklogRuns restored;
    int64_t restored_through; /* the last agent's notes, which the next commit replaces */
} Backlog;

void backlog_note(Agent *agent, Job *job) {
    if (!job->unsaved)
        job_ids_push(&agent->backlog->due, job->id);
    job->unsaved = true;
}

void backlog_note_repeat(Agent *agent, Job *job) {
    if (job->deferred)
        backlog_note(agent, job);
}

void backlog_note_revision(Job *job, bool has_new_window) {
    job->revised = true;
    if (job->deferred && has_new_window)
        job->deferred->times = (WindowTimes){};
}

void backlog_forget(Job *job) {
    Deferred *deferred = TAKE(job->deferred);
    if (!deferred)
        return;
    deferred->job = NULL;
    deferred->note->present--;
    deferred->note->is_dirty = true;
}

void backlog_refresh_times(const Job *job, StoredJob *stored) {
    if (!job->deferred || stored->closed_at != 0)
        return;
    WindowTimes times = job->deferred->times;
    stored->near_at = stored->near_at ?: times.near_at ?: times.in_at;
    stored->in_at = stored->in_at ?: times.in_at;
    stored->closed_at = times.closed_at;
}

bool backlog_has_task_ends(const Agent *agent, JobId id) {
    const Job *job = agent->backlog->notes.count > 0 ? core_find_earlier(agent->core, id) : NULL;
    return job && job->array && job->array->holders > job->array->unfinished;
}

/* What has a process, or has just had one, holds more than a note does. */
static bool may_defer(const Agent *agent, const Job *job) {
    return !job->run && !job_is_started(job) && !job->terms.service && !job->revised &&
           job->id <= transaction_stored_through(agent);
}

static Deferred *defer(Backlog *self, Job *job) {
    if (!job->deferred) {
        Note *note = list_item(self->notes.last, Note, link);
        /* A ticket that has been given out must not come to stand for more. */
        if (!note || note->count == NOTE_JOBS || self->open_ticket == 0) {
            note = NEW(Note);
            note->number = ++self->last_number;
            list_append(&self->notes, &note->link);
        }
        job->deferred = &note->jobs[note->count++];
        *job->deferred = (Deferred){job, note};
        note->present++;
    }
    job->deferred->note->is_dirty = true;
    self->open_ticket = self->last_number;
    return job->deferred;
}

static void add_due_mark(Backlog *self, WindowMark mark) {
    if (mark.at == 0)
        return;
    GROW(self->marks, self->mark_count);
    self->marks[self->mark_count++] = mark;
}

/* Its marks go with it, since they must be written before its end. */
static void release(Agent *agent, Job *job) {
    if (!job->deferred)
        return;
    WindowTimes times = job->deferred->times;
    add_due_mark(agent->backlog, (WindowMark){job->id, PROXIMITY_NEAR, times.near_at});
    add_due_mark(agent->backlog, (WindowMark){job->id, PROXIMITY_IN, times.in_at});
    add_due_mark(agent->backlog, (WindowMark){job->id, PROXIMITY_CLOSED, times.closed_at});
    backlog_forget(job);
    backlog_note(agent, job);
}

/* As a row does, it keeps the first of each, and nothing after the closing. */
static void keep_mark(WindowTimes *times, const WindowMark *mark) {
    usec_t *at = mark->proximity == PROXIMITY_CLOSED ? &times->closed_at
                 : mark->proximity == PROXIMITY_IN   ? &times->in_at
                                                     : &times->near_at;
    if (times->closed_at == 0 && *at == 0)
        *at = mark->at;
}

static usec_t closing_time(const Core *core, usec_t now) {
    for (size_t i = core->mark_count; i-- > 0;)
        if (core->marks[i].proximity == PROXIMITY_CLOSED)
            return core->marks[i].at;
    list_foreach (Subject, subject, &core->changed_subjects, changed) {
        if (subject->told == PROXIMITY_CLOSED)
            return now;
    }
    return USEC_NEVER;
}

static void sort_marks(Agent *agent, bool is_large, usec_t now) {
    Backlog *self = agent->backlog;
    Core *core = agent->core;
    usec_t offset = wall_offset(), closed_at = closing_time(core, now);
    if (self->closed_at == 0 && closed_at != USEC_NEVER)
        self->closed_at = closed_at + offset;
    for (size_t i = 0; i < core->mark_count; i++) {
        WindowMark mark = core->marks[i];
        mark.at = mark.proximity == PROXIMITY_CLOSED ? self->closed_at : mark.at + offset;
        Job *job = is_large || self->notes.count > 0 ? core_find_job(core, mark.job) : NULL;
        if (job && is_large && may_defer(agent, job)) {
            keep_mark(&defer(self, job)->times, &mark);
            continue;
        }
        if (job)
            release(agent, job);
        add_due_mark(self, mark);
    }
    free(TAKE(core->marks));
    core->mark_count = 0;
}

static void sort_jobs(Agent *agent, bool is_large) {
    Backlog *self = agent->backlog;
    size_t kept = 0;
    for (size_t i = 0; i < self->due.count; i++) {
        Job *job = core_find_job(agent->core, self->due.items[i]);
        if (job && is_large && may_defer(agent, job)) {
            defer(self, job);
            job->unsaved = false;
            continue;
        }
        if (job)
            release(agent, job);
        self->due.items[kept++] = self->due.items[i];
    }
    self->due.count = kept;
}

static void backlog_write(Agent *agent, usec_t now) {
    Backlog *self = agent->backlog;
    bool is_large = MAX(self->due.count, agent->core->mark_count) > BACKLOG_SPARED_JOBS;
    sort_marks(agent, is_large, now);
    if (is_large || self->notes.count > 0)
        sort_jobs(agent, is_large);
    if (self->notes.count == 0 || is_large || transaction_failure(agent) ||
        !budget_begin(&self->budget, agent, now))
        return;
    const Note *note = list_first(&self->notes, Note, link);
    for (size_t i = 0; i < note->count; i++)
        if (note->jobs[i].job)
            release(agent, note->jobs[i].job);
}

const JobIds *backlog_due_jobs(const Agent *agent) {
    return &agent->backlog->due;
}

const WindowMark *backlog_due_marks(const Agent *agent, size_t *ret_count) {
    *ret_count = agent->backlog->mark_count;
    return agent->backlog->marks;
}

usec_t backlog_closing_time(const Agent *agent) {
    return agent->backlog->closed_at;
}

void backlog_write_notes(Agent *agent) {
    const Backlog *self = agent->backlog;
    if (self->restored_through > 0)
        store_drop_backlog_through(agent->store, self->restored_through);
    list_foreach (Note, note, &self->notes, link) {
        if (!note->is_dirty)
            continue;
        CLEANUP(backlog_runs_clear) BacklogRuns runs = {};
        for (const Deferred *deferred = note->jobs; deferred < note->jobs + note->count; deferred++)
            if (deferred->job)
                backlog_runs_add(&runs, deferred->job->id, &deferred->job->progress, deferred->times);
        usec_t offset = wall_offset();
        for (size_t i = 0; i < runs.count; i++)
            runs.items[i].progress.since += offset;
        store_put_backlog(agent->store, note->number, &runs);
    }
}

JobIds backlog_take_saved(Agent *agent) {
    JobIds saved = agent->backlog->due;
    agent->backlog->due = (JobIds){};
    return saved;
}

static void backlog_committed(Agent *agent, const Commit *commit, usec_t now) {
    Backlog *self = agent->backlog;
    if (!commit->succeeded)
        return;
    free(TAKE(self->marks));
    self->mark_count = 0;
    self->closed_at = 0;
    self->restored_through = 0;
    self->committed_ticket = self->open_ticket;
    self->open_ticket = 0;
    list_foreach (Note, note, &self->notes, link) {
        note->is_dirty = false;
        if (note->present > 0)
            continue;
        list_remove(&self->notes, &note->link);
        free(note);
    }
}

static usec_t backlog_settle(Agent *agent, usec_t now) {
    return agent->backlog->notes.count > 0 ? MAX(now, transaction_retry_at(agent)) : USEC_NEVER;
}

int64_t backlog_ticket(const Agent *agent) {
    return agent->backlog->notes.count > 0 ? agent->backlog->last_number : 0;
}

int64_t backlog_commit_ticket(const Agent *agent) {
    return agent->backlog->committed_ticket;
}

bool backlog_holds(const Agent *agent, int64_t ticket) {
    const Note *oldest = list_first(&agent->backlog->notes, Note, link);
    return oldest && oldest->number <= ticket;
}

static int backlog_restore(Agent *agent, Error *error) {
    Backlog *self = agent->backlog;
    int64_t highest = store_read_backlog(agent->store, &self->restored);
    if (highest < 0)
        return store_read_error(agent->store, error);
    self->last_number = self->restored_through = highest;
    return 0;
}

static int find_in_run(const void *key, const void *item) {
    const BacklogRun *run = item;
    JobId id = *(const JobId *)key;
    return id < run->first ? -1 : id - run->first >= run->count;
}

void backlog_restore_progress(const Agent *agent, JobId id, JobProgress *progress) {
    const BacklogRuns *runs = &agent->backlog->restored;
    const BacklogRun *run =
        runs->count > 0 ? bsearch(&id, runs->items, runs->count, sizeof(*run), find_in_run) : NULL;
    if (!run)
        return;
    progress->proximity = run->progress.proximity;
    progress->paused = run->progress.paused;
    progress->price = run->progress.price;
}

void backlog_resume(Agent *agent, usec_t now) {
    Backlog *self = agent->backlog;
    const BacklogRuns *runs = &self->restored;
    /* The latest first, so that each dependent has its own reason. */
    for (size_t i = runs->count; i-- > 0;) {
        const BacklogRun *run = &runs->items[i];
        usec_t ended_at = MIN(run->progress.since - wall_offset(), now);
        for (JobId left = state_is_ended(run->progress.state) ? run->count : 0; left-- > 0;) {
            Job *job = core_find_job(agent->core, run->first + left);
            if (job)
                core_restore_cancel(agent->core, job, run->progress.why, run->progress.other, ended_at, now);
        }
    }
    for (size_t i = 0; i < runs->count; i++)
        for (JobId offset = 0; offset < runs->items[i].count; offset++) {
            Job *job = core_find_job(agent->core, runs->items[i].first + offset);
            if (job)
                defer(self, job)->times = runs->items[i].times;
        }
    backlog_runs_clear(&self->restored);
}

static void backlog_free(Agent *agent) {
    Backlog *self = agent->backlog;
    list_foreach (Note, note, &self->notes, link) {
        free(note);
    }
    job_ids_clear(&self->due);
    free(self->marks);
    backlog_runs_clear(&self->restored);
}

const Module backlog_module = {
    .state = {offsetof(Agent, backlog), sizeof(Backlog)},
    .restore = backlog_restore,
    .free = backlog_free,
    .write = backlog_write,
    .committed = backlog_committed,
    .settle = backlog_settle,
};
