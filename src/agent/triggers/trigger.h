/* Rules that start a template. What a trigger has fired for is in the store alone, and is written in the
 * transaction that stores the job. Times here are on the wall clock. */
#pragma once

#include "agent/context/calendars.h"
#include "core/condition.h"
#include "store/triggers.h"

#define TRIGGERS_MAX 100         /* of one user */
#define CALENDAR_TRIGGERS_MAX 16 /* of those; each file takes a process */
#define TRIGGER_BYTES_MAX ((size_t)64 << 10)

typedef struct Trigger Trigger;
typedef struct Interest Interest;

/* A trigger's place among those that one subject's context concerns. */
typedef struct Listener {
    Trigger *trigger;
    Interest *interest;
    Link link;
} Listener;

struct Trigger {
    Agent *agent;
    uid_t uid;
    char *name, *template, *subject;
    char *cause; /* the condition as text */
    Condition condition;
    Strv when;
    json_t *values;
    sd_event_source *retry;
    usec_t retry_usec;
    Link link;

    /* On context. */
    bool on_proximity; /* rather than on the condition */
    Proximity proximity;
    Listener listeners[2]; /* of its subject, and of the one to be beside */

    /* On a calendar. */
    usec_t before_usec, next_at;
    Follower *follower;
    Occurrences occurrences;
    char *calendar_problem;
    sd_event_source *timer;
};

/* The state of the module, which only the files of its folder see. */
typedef struct Triggers {
    List all;
    Index interests;
    sd_event_source *reload;
    bool unsaved;
} Triggers;

static inline TriggerKey trigger_key(const Trigger *trigger) {
    return (TriggerKey){trigger->uid, trigger->name};
}

static inline bool trigger_has_calendar(const Trigger *trigger) {
    return !trigger->on_proximity && trigger->condition.dimension == DIMENSION_CALENDAR;
}

/* trigger.c */

/* From AddTrigger's request. It does nothing until trigger_start(). */
int trigger_new(Agent *agent, uid_t uid, const json_t *definition, Trigger **ret, Error *error);
void trigger_free(Trigger *trigger);
DEFINE_CLEANUP(Trigger *, trigger_free)
/* A new one does not fire for a condition that holds already. */
void trigger_start(Trigger *trigger, bool is_new);

/* After its job, or the reading of its calendar, was refused. Each wait is longer than the last. */
void trigger_retry_later(Trigger *trigger);

/* trigger_fire.c */

/* Refuses values that its template would not take, so far as that can be known. */
int trigger_check_values(const Trigger *trigger, Error *error);
/* Submits a job, or else notes why not. The occurrence is NULL for a change of context. */
bool trigger_fire(Trigger *trigger, const Occurrence *occurrence);

/* trigger_context.c */

void trigger_listen(Trigger *trigger, bool is_new);
/* Fires if its condition holds and it has not fired for that. */
void trigger_judge(Trigger *trigger);
void trigger_unlisten(Trigger *trigger);
int interest_compare(const void *a, const void *b);
/* The subject's context has been set. */
void triggers_judge(Agent *agent, uid_t uid, const char *subject);

/* trigger_calendar.c */

void trigger_follow(Trigger *trigger);
void trigger_unfollow(Trigger *trigger);
/* The template has been replaced, and with it the identity that reads its calendars. */
void triggers_refollow(Agent *agent, uid_t uid, const char *template);
