/* Windows that follow conditions. Times here are on the wall clock. */
#pragma once

#include "agent/context/subject_facts.h"
#include "format/spec.h"

typedef struct Watch Watch;

typedef struct Watcher {
    Watch *watch;
    SubjectFacts *subject_facts;
    Link link;
} Watcher;

/* A window has it until it closes. It outlasts a job that is done, to see whether the result is needed. */
struct Watch {
    Window *window;
    Condition *conditions;
    Watcher *watchers; /* for each condition, of the subject to be beside; then of its own subject */
    size_t count;
    usec_t lead_usec, due_at;
    usec_t spared_until; /* on the agent's clock: the end of a grace that was renewed */
    HeapPlace place;
    List bindings; /* of its calendar conditions */
    Link link;
};

/* For a job that has just entered the core. */
void watch_open(Agent *agent, Job *job, const Spec *spec);
/* Moves the window to where its conditions put it. If that is closed, it frees the watch. */
void watch_judge(Agent *agent, Watch *watch);
/* The same in the next flush. */
void watch_judge_soon(Agent *agent, Watch *watch);
void watch_free(Agent *agent, Watch *watch);
/* Frees it, and closes its window. */
void watch_close(Agent *agent, Watch *watch);

/* When the grace of a window that is out ends, on the agent's clock, if nobody waits for its job by then. */
usec_t window_grace_end(const Agent *agent, const Window *window);

void watches_judge(Agent *agent, SubjectFacts *subject_facts);
/* Judges those that are due, and returns when the next is. */
usec_t watches_advance(Agent *agent, usec_t wall_now);
void watches_close(Agent *agent, const Subject *subject);
/* The window of a job that is done, if its conditions are still followed. */
const Window *watches_find_lingering(const Agent *agent, JobId id);
/* The jobs that have been foreseen to be late since the last commit. */
const JobIds *watches_late_jobs(const Agent *agent);

/* As core_forget(), for a job that may have conditions. */
void job_forget(Agent *agent, Job *job);
