/* Announces that a result is ready or will be late: as an event, and by the job's --notify command. That
 * command can also announce the job's end. */
#include "store/notifications.h"
#include "agent/commands/notify_commands.h"
#include "agent/context/watch.h"
#include "agent/jobs/submit.h"
#include "agent/rpc/events.h"
#include "agent/state/backlog.h"
#include "agent/state/module.h"
#include "agent/state/spec_cache.h"
#include "format/kind.h"
#include "format/membership.h"
#include "host/joblog.h"

#define RESTORED_MAX 20000

/* The core takes it as a job that has just ended, and keeps the window. */
static void restore_window(Agent *agent, JobId id) {
    CLEANUP(stored_job_clear) StoredJob stored = {};
    CLEANUP(spec_clear) Spec spec = SPEC_INIT;
    if (store_get_job_or_orphan(agent->store, id, &stored) < 0 || job_read_spec(agent, &stored, &spec) < 0)
        return;
    usec_t now = agent_now(), submitted_at = stored.submitted_at - wall_offset();
    CLEANUP(freep) char *kind = kind_of(&spec);
    JobRequest request = job_request(agent->core, id, stored.uid, &spec, kind, MIN(submitted_at, now));
    Job *job = core_restore_job(agent->core, &request, &stored.progress, now);
    watch_open(agent, job, &spec);
    job_forget(agent, job);
}

/* Follows the windows of done jobs again. */
static int notifications_restore(Agent *agent, Error *error) {
    CLEANUP(job_ids_clear) JobIds ids = store_waiting_notifications(agent->store, RESTORED_MAX);
    for (size_t i = 0; i < ids.count; i++)
        restore_window(agent, ids.items[i]);
    return 0;
}

static void add_event(Agent *agent, const Notification *notification, const JobProgress *progress) {
    events_add(agent->events, (Event){notification_names[notification->type], notification->uid,
                                      notification->job, progress->state, progress->why,
                                      proximity_names[progress->proximity], (char *)notification->subject});
}

static void announce(Agent *agent, const Notification *notification, const JobProgress *progress) {
    add_event(agent, notification, progress);
    store_add_due_notification(agent->store, notification);
    notify_commands_wake(agent);
}

static JobProgress ready_progress(const char *subject) {
    return (JobProgress){
        .state = JOB_DONE, .why = WHY_EXITED, .proximity = subject ? PROXIMITY_IN : PROXIMITY_NEAR};
}

static void announce_ready(Agent *agent, JobId id, uid_t uid, const char *subject) {
    JobProgress done = ready_progress(subject);
    announce(agent, &(Notification){id, NOTIFICATION_READY, uid, subject}, &done);
}

static void announce_late(Agent *agent, JobId id) {
    const Job *job = core_find_job(agent->core, id);
    if (job && !job_is_ended(job) && job->progress.stop != STOP_CANCEL &&
        store_mark_late(agent->store, id, clock_usec(CLOCK_REALTIME)))
        announce(agent, &(Notification){id, NOTIFICATION_LATE, job->user->uid, job->window->subject->name},
                 &job->progress);
}

/* There is no event, since the change of its state is one. */
static void announce_end(Agent *agent, const StoredJob *stored) {
    CLEANUP(spec_clear) Spec spec = SPEC_INIT;
    if (job_read_spec(agent, stored, &spec) < 0 ||
        !notify_command_event(&spec, NOTIFICATION_END, stored->progress.state))
        return;
    /* As before a first attempt: a store from a backup can give out an id whose log is still there. */
    if (stored->progress.attempt == 0)
        joblog_remove(agent->logs_fd, stored->id);
    store_add_due_notification(agent->store, &(Notification){stored->id, NOTIFICATION_END, stored->uid});
    notify_commands_wake(agent);
}

static void notifications_job_ended(Agent *agent, const StoredJob *stored) {
    /* See member/announcements.h. */
    if (id_is_fleets(stored->id))
        return;
    const Job *job = core_find_job(agent->core, stored->id);
    const Window *window = job ? job->window : NULL;
    /* Most jobs have no command, and the store need not be asked. */
    bool may_have_command = strstr(stored->spec, "\"notify");
    /* That it will be late is old news by now. */
    if (window || may_have_command)
        store_drop_job_notifications(agent->store, stored->id);
    if (may_have_command)
        announce_end(agent, stored);
    if (!job || stored->progress.state != JOB_DONE || stored->closed_at > 0)
        return;
    const char *subject = window ? window->subject->name : NULL;
    Notification ready = {job->id, NOTIFICATION_READY, stored->uid, subject};
    JobProgress done = ready_progress(subject);
    if (!window || window->proximity == PROXIMITY_IN)
        (may_have_command ? announce : add_event)(agent, &ready, &done);
    else if (window->proximity != PROXIMITY_CLOSED)
        store_add_waiting_notification(agent->store, &ready, window->own);
}

/* By the store, since the core follows only so many of a subject's windows once their jobs have ended. */
static void follow_subject(Agent *agent, const Subject *subject) {
    uid_t uid = subject->user->uid;
    if (subject->told == PROXIMITY_CLOSED)
        store_drop_subject_notifications(agent->store, uid, subject->name);
    if (subject->told != PROXIMITY_IN)
        return;
    CLEANUP(job_ids_clear) JobIds ids = store_take_subject_notifications(agent->store, uid, subject->name);
    for (size_t i = 0; i < ids.count; i++)
        announce_ready(agent, ids.items[i], uid, subject->name);
}

static void follow_mark(Agent *agent, const WindowMark *mark) {
    if (mark->proximity == PROXIMITY_CLOSED)
        store_drop_job_notifications(agent->store, mark->job);
    if (mark->proximity != PROXIMITY_IN)
        return;
    CLEANUP(freep) char *subject = NULL;
    uid_t uid;
    if (store_take_job_notification(agent->store, mark->job, &uid, &subject))
        announce_ready(agent, mark->job, uid, subject);
    else
        announce_late(agent, mark->job);
}

static void notifications_write(Agent *agent, usec_t now) {
    list_foreach (Subject, subject, &agent->core->changed_subjects, changed) {
        follow_subject(agent, subject);
    }
    size_t count;
    const WindowMark *marks = backlog_due_marks(agent, &count);
    for (size_t i = 0; i < count; i++)
        follow_mark(agent, &marks[i]);
    const JobIds *late = watches_late_jobs(agent);
    for (size_t i = 0; i < late->count; i++)
        announce_late(agent, late->items[i]);
}

const Module notifications_module = {
    .restore = notifications_restore,
    .write = notifications_write,
    .job_ended = notifications_job_ended,
};
