/* What is known of each subject, and the windows whose conditions watch it. Times here are on the wall
 * clock, and one timer on that clock serves them all. */
#pragma once

#include "agent/state/agent.h"
#include "core/condition.h"

/* A Subject's driver. It exists while the subject has facts, is watched or is out. */
typedef struct SubjectFacts {
    Subject *subject;
    Facts facts;
    List watchers;
    usec_t expires_at; /* of the first fact to go */
    HeapPlace place;
} SubjectFacts;

typedef struct Watch Watch;

typedef struct Watcher {
    Watch *watch;
    SubjectFacts *subject_facts;
    Link link;
} Watcher;

/* A Window's driver, until it closes. It outlasts a job that is done, to see whether the result is needed. */
struct Watch {
    Window *window;
    Condition *conditions;
    Watcher *watchers; /* for each condition, of the subject to be beside; then of its own subject */
    size_t count;
    usec_t lead_usec, due_at;
    HeapPlace place;
    List bindings; /* of its calendar conditions */
    Link link;
};

struct Subjects {
    Heap expiring, due;
    List with_jobs, lingering; /* watches */
    sd_event_source *timer;
    usec_t grace_usec;       /* that the watches last went by */
    usec_t oldest_change_at; /* in the store; 0 for none */
};

/* facts.c */

/* Restores the facts. It comes after the subjects, and before the jobs. */
int subjects_open(Agent *agent);
void subjects_free(Agent *agent);
/* Carries out what is due, and sets the timer. */
void subjects_advance(Agent *agent);

SubjectFacts *subject_facts_obtain(Agent *agent, uid_t uid, const char *name);
/* Frees one that nothing needs. */
void subject_facts_collect(Agent *agent, SubjectFacts *subject_facts);

/* Changes a subject's context, as one event: stores it, and moves the windows that watch it. A fact with an
 * empty value is removed. The caller has checked the limits, and a proximity's name. */
void context_update(Agent *agent, uid_t uid, const char *subject, const Facts *facts);
/* Whether there is later news of its key. */
bool context_is_outdated(Agent *agent, uid_t uid, const char *subject, const Fact *fact);

/* standing.c */

/* Each condition with its proximity and the reason, which are null once it is not followed. The job may be
 * NULL. */
json_t *job_conditions(const Job *job, const Spec *spec);

/* watch.c */

/* For a job that has just entered the core. */
void watch_open(Agent *agent, Job *job, const Spec *spec);
/* Moves the window to where its conditions put it. If that is closed, it frees the watch. */
void watch_judge(Agent *agent, Watch *watch);
void watches_judge(Agent *agent, SubjectFacts *subject_facts);
/* After the policy's grace has changed. */
void watches_renew_graces(Agent *agent);
void watches_close(Agent *agent, const Subject *subject);
void watch_free(Agent *agent, Watch *watch);
