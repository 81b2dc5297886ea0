/* What is known of each subject. Times here are on the wall clock, and one timer on that clock serves the
 * facts and the watches. */
#pragma once

#include "agent/state/agent.h"
#include "core/condition.h"

/* It exists while the subject has facts, is watched or is out. */
typedef struct SubjectFacts {
    Subject *subject;
    Facts facts;
    List watchers;
    usec_t expires_at; /* of the first fact to go */
    HeapPlace place;
} SubjectFacts;

/* NULL if nothing is known. */
const Facts *facts_of_subject(const Agent *agent, uid_t uid, const char *name);
/* Refuses a subject that would be one too many for its user. */
int subject_check_room(const Agent *agent, uid_t uid, const char *name, Error *error);
/* The same for so many new ones. */
int subjects_check_room(const Agent *agent, uid_t uid, size_t count, Error *error);

SubjectFacts *subject_facts_obtain(Agent *agent, uid_t uid, const char *name);
/* Frees one that nothing needs. */
void subject_facts_collect(Agent *agent, SubjectFacts *subject_facts);

/* Changes a subject's context, as one event: stores it, and moves the windows that watch it. A fact with an
 * empty value is removed. The caller has checked the limits, and a proximity's name. */
void context_update(Agent *agent, uid_t uid, const char *subject, const Facts *facts);

/* A closing that took place on another host. */
typedef struct Closing {
    usec_t at;       /* the jobs that were submitted later go on */
    bool conditions; /* it also closes the jobs with conditions */
    bool resets;     /* the subject is distant afterwards, and not where it is now */
} Closing;

void context_close(Agent *agent, uid_t uid, const char *name, Closing closing);
/* Whether there is later news of its key. */
bool context_is_outdated(Agent *agent, uid_t uid, const char *subject, const Fact *fact);
