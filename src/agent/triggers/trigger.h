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
typedef struct Schedule Schedule;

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
    bool owns_template; /* which was added with it, and goes with it */
    JobId last_job;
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

    Schedule *schedule; /* of one on a cron line, which also sets next_at */
};

/* The state of the module, which only the files of its folder see. */
typedef struct Triggers {
    List all;
    Index interests;
    List zones;
    List waiting; /* schedules, for the end of their last job */
    sd_event_source *reload, *clock_watch;
    bool unsaved;
} Triggers;

static inline TriggerKey trigger_key(const Trigger *trigger) {
    return (TriggerKey){trigger->uid, trigger->name};
}

static inline bool trigger_has_calendar(const Trigger *trigger) {
    return !trigger->on_proximity && trigger->condition.dimension == DIMENSION_CALENDAR;
}

/* From AddTrigger's request. It does nothing until trigger_start(). */
int trigger_new(Agent *agent, uid_t uid, const json_t *definition, Trigger **ret, Error *error);
void trigger_free(Trigger *trigger);
DEFINE_CLEANUP(Trigger *, trigger_free)
/* A new one does not fire for a condition that holds already. */
void trigger_start(Trigger *trigger, bool is_new);

/* After its job, or the reading of its calendar, was refused. Each wait is longer than the last. */
void trigger_retry_later(Trigger *trigger);
