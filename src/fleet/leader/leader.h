/* The fleet's dispatcher, for one epoch: it reads the tables into the pure dispatcher, and writes back what
 * that decides. Any error ends it, and the next begins from the tables alone.
 *
 * It has one call under way at a time: it reads the inbox, loads some of the jobs that are new, decides, and
 * writes a round. Times are on CLOCK_MONOTONIC. This header is for extensions too; internal.h is not. */
#pragma once

#include "dispatch/dispatcher.h"
#include "fleet/session.h"
#include "format/spec.h"

typedef struct Leader Leader;

/* A row of the inbox. Anyone with the database can have written it, so its form must be checked. */
typedef struct Message {
    int64_t id;
    char *host;
    json_t *body; /* NULL if it is not JSON that can be read */
    const struct MessageKind *kind;
    size_t holds; /* the work that it has begun, and that is not done */
    bool is_taken, is_placed;
    uint64_t ticket; /* once placed: it stays until the backlog has been written up to here */
    Link link;
} Message;

/* The messages of one lane are taken in order, and leave the inbox only once all that they changed is stored.
 * After a rebuild the last few may so be taken again. A message in none leaves with the next round. */
typedef enum Lane {
    LANE_NONE,
    LANE_STEERING,
    LANE_WAITERS,
    LANE_CONTEXT,
} Lane;
#define LANE_COUNT (LANE_CONTEXT + 1)

typedef struct MessageKind {
    const char *name;
    /* False has it offered again later. */
    bool (*take)(Leader *leader, Message *message, usec_t now);
    Lane lane;
    bool is_once; /* it keeps its turn in the lane, but must not be taken again */
} MessageKind;

typedef enum Entrance {
    ENTRANCE_SUBMITTED,
    ENTRANCE_RESTORED,
    ENTRANCE_REVISED,
    ENTRANCE_NEW_WINDOW, /* revised, with another subject or other conditions */
} Entrance;

/* A module that adds to the dispatcher. extensions.c lists them. Every member may be left out. */
typedef struct Extension {
    size_t state_size;        /* see leader_state(); it starts as zeros */
    const MessageKind *kinds; /* ends in a row with no name */
    /* Before the jobs, with the reply of nigh.leader_begin(). */
    void (*restore)(Leader *leader, const json_t *tables, usec_t now);
    void (*job_entered)(Leader *leader, Job *job, const Spec *spec, Entrance entrance, usec_t now);
    /* Before a revision that gives it another window. */
    void (*window_leaving)(Leader *leader, Job *job, usec_t now);
    /* A report that counts has ended an attempt. */
    void (*attempt_ended)(Leader *leader, Job *job, const json_t *report, usec_t now);
    /* Its end is in the round that is being made. Once that is stored, it is leaving and then forgotten, as
     * is its own window unless that still has a watch. */
    void (*job_ended)(Leader *leader, Job *job, usec_t now);
    void (*job_leaving)(Leader *leader, Job *job, usec_t now);
    /* Before the dispatcher's round. Returns when it is next due. */
    usec_t (*advance)(Leader *leader, usec_t now);
    /* Last. It may add members to the argument of nigh.leader_round(), and items to orders. */
    void (*write)(Leader *leader, json_t *round, usec_t now);
    /* Before the core goes. Nothing else may have been called. */
    void (*free)(Leader *leader);
} Extension;

extern const Extension *const leader_extensions[]; /* ends in NULL */

void *leader_state(const Leader *leader, const Extension *extension);
Session *leader_session(const Leader *leader);
/* NULL until just before `restore`. */
Dispatcher *leader_dispatcher(const Leader *leader);
Core *leader_core(const Leader *leader);

/* Users have numbers for as long as the leader lasts. So do the texts that are returned. */
uint32_t leader_uid(Leader *leader, const char *user);
const char *leader_user(const Leader *leader, uint32_t uid);

/* Whether some job up to that id has been submitted, and is not in the core yet. */
bool leader_is_loading_through(const Leader *leader, JobId last);

const char *leader_job_seal(const Job *job);
const char *leader_job_submitted_on(const Job *job);
/* Of its latest binding, or NULL. */
const char *leader_job_host(const Job *job);
/* As users see it: one that the dispatcher has given up is cancelled in the core, and failed here. */
JobState leader_job_state(const Job *job);

/* Adds an item to the host's order in the next round, and takes it. */
void leader_order(Leader *leader, const char *host, json_t *item);
