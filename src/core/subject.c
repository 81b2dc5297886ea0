/* Subjects, and how their context reaches their windows. */
#include "base/memory.h"
#include "core/internal.h"

/* So that a grace of 0 is not renewed without pause. */
#define GRACE_RENEWED_LEAST_USEC USEC_PER_SEC

/* From so many windows on, the way in which their jobs leave the order shows in the time. */
#define MANY_WINDOWS 4096

int subject_compare(const void *first, const void *second) {
    const Subject *a = first, *b = second;
    return COMPARE(a->user->uid, b->user->uid) ?: strcmp(a->name, b->name);
}

void subject_free(void *item) {
    Subject *subject = item;
    list_foreach (Window, window, &subject->windows, of_subject) {
        free(window);
    }
    free(subject->name);
    free(subject);
}

Subject *core_find_subject(const Core *core, uint32_t uid, const char *name) {
    return index_find(&core->subjects, &(Subject){.user = &(User){.uid = uid}, .name = (char *)name});
}

Subject *subject_obtain(Core *core, User *user, const char *name) {
    Subject *subject = core_find_subject(core, user->uid, name);
    if (!subject) {
        subject = NEW(Subject);
        *subject = (Subject){
            .user = user,
            .name = string_copy(name),
            .habit = predictor_hold_habit(core->predictor, user->uid, name),
            .proximity = PROXIMITY_DISTANT,
        };
        index_add(&core->subjects, subject);
        list_append(&user->subjects, &subject->of_user);
    }
    return subject;
}

void subject_collect(Core *core, Subject *subject) {
    if (subject->known || subject->windows.count > 0 || subject->proximity != PROXIMITY_DISTANT ||
        list_contains(&core->changed_subjects, &subject->changed))
        return;
    index_remove(&core->subjects, subject);
    list_remove(&subject->user->subjects, &subject->of_user);
    predictor_release_habit(core->predictor, subject->habit);
    subject_free(subject);
}

Subject *core_obtain_subject(Core *core, uint32_t uid, const char *name) {
    return subject_obtain(core, user_obtain(core, uid), name);
}

/* Saying `out` again does not lengthen the grace. */
static void note_proximity(Core *core, Subject *subject, Proximity proximity, usec_t now) {
    if (subject->proximity == proximity)
        return;
    subject->proximity = proximity;
    subject->since = now;
    (proximity == PROXIMITY_OUT ? list_append : list_remove)(&core->out_subjects, &subject->out);
}

/* Takes out the queued jobs that the move is about to reconsider. Backwards, since a heap gives up its last
 * items cheaply, and its first ones dearly. */
static void leave_order(Core *core, const Subject *subject, Proximity proximity, usec_t now) {
    for (Link *link = subject->windows.last; link; link = link->previous) {
        const Window *window = CONTAINER_OF(link, Window, of_subject);
        Job *job = window->job;
        if (job && job->waiting && !job_is_started(job) && !job->ties && !job->abandoned && !window->own &&
            window->proximity != proximity && window->proximity != PROXIMITY_CLOSED &&
            job->progress.proximity != job_proximity_from(job, proximity))
            job_stand_aside(core, job, now);
    }
}

static void subject_move(Core *core, Subject *subject, Proximity proximity, usec_t now) {
    subject->told = proximity;
    note_proximity(core, subject, proximity == PROXIMITY_CLOSED ? PROXIMITY_DISTANT : proximity, now);
    list_append(&core->changed_subjects, &subject->changed);
    if (subject->windows.count >= MANY_WINDOWS)
        leave_order(core, subject, proximity, now);
    list_foreach (Window, window, &subject->windows, of_subject) {
        if (!window->own)
            core_move_window(core, window, proximity, now);
    }
}

void core_set_proximity(Core *core, uint32_t uid, const char *subject, Proximity proximity, usec_t now) {
    subject_move(core, core_obtain_subject(core, uid, subject), proximity, now);
}

void core_restore_subject(Core *core, uint32_t uid, const char *name, Proximity proximity, usec_t since) {
    note_proximity(core, core_obtain_subject(core, uid, name), proximity, since);
}

void core_renew_grace(Core *core, Subject *subject, usec_t now) {
    subject->since = MAX(now, now + GRACE_RENEWED_LEAST_USEC - core->policy.grace_usec);
    list_remove(&core->out_subjects, &subject->out);
    list_append(&core->out_subjects, &subject->out);
}

usec_t subjects_expire(Core *core, usec_t now) {
    for (Subject *subject; (subject = list_first(&core->out_subjects, Subject, out));) {
        usec_t closes_at = subject->since + core->policy.grace_usec;
        if (closes_at > now)
            return closes_at;
        if (subject_is_awaited(subject)) {
            core_renew_grace(core, subject, now);
            continue;
        }
        /* A driver has more to do at a change than the core knows of, so it makes this one too. */
        if (subject->known)
            return now;
        subject_move(core, subject, PROXIMITY_CLOSED, now);
    }
    return USEC_NEVER;
}

void core_release_subjects(Core *core) {
    list_foreach (Subject, subject, &core->changed_subjects, changed) {
        list_remove(&core->changed_subjects, &subject->changed);
        subject_collect(core, subject);
    }
}
