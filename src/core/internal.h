/* What the core's own files share. */
#pragma once

#include "core/core.h"
#include "core/order.h"

/* lifecycle.c */

/* Brings a job's state into line with its context, its holds and the policy. */
void job_reconsider(Core *core, Job *job, usec_t now);
void job_seat(Core *core, Job *job, usec_t now);
void job_displace(Core *core, Job *job, const Job *by, usec_t now);
/* Takes it out of the order, and frees its slots. */
void job_stand_aside(Core *core, Job *job, usec_t now);
void job_hold_slots(Core *core, Job *job, bool seated, usec_t now);
void job_ring_alarm(Core *core, Job *job, usec_t now);
void job_update_weight(Core *core, Job *job, usec_t now);
void job_free(void *item);

/* A job that was accepted when there were more slots takes all that there are. */
static inline uint32_t job_slots(const Core *core, const Job *job) {
    return MIN(job->terms.cpus, core->slots);
}

static inline void job_changed(Core *core, Job *job) {
    job->progressed = true;
    list_append(&core->changed_jobs, &job->changed);
}

/* subject.c */

int subject_compare(const void *first, const void *second);
void subject_free(void *item);
Subject *subject_obtain(Core *core, User *user, const char *name);
void subject_collect(Core *core, Subject *subject);
/* Closes the subjects whose grace is over, and returns when the next one's will be. */
usec_t subjects_expire(Core *core, usec_t now);
Proximity job_proximity_from(const Job *job, Proximity window);

/* dispatch.c */

void core_dispatch(Core *core, usec_t now);

/* core.c */

User *user_obtain(Core *core, uint32_t uid);
