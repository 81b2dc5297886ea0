/* The latest events, in a ring in memory. Each reader has a cursor, the sequence number that it has reached.
 * Events are delivered at the end of a flush, and so after the commit of what they tell. */
#pragma once

#include "agent/rpc/client.h"
#include "format/json.h"

#define EVENTS_KEPT 16384

typedef struct Event {
    const char *type; /* a literal */
    uid_t uid;        /* only this user and root see it; EVERY_USER if a fleet's user has no uid here */
    JobId job;        /* 0 for none, and then the next two mean nothing */
    JobState state;
    Why why;
    const char *proximity; /* one of proximity_names, or NULL */
    char *subject;         /* or NULL */
    json_t *details;       /* further keys, or NULL; those of a fleet's job win over the members */
    usec_t at;             /* set by events_add() */
} Event;

typedef struct Events Events;

/* Copies the subject, and takes the reference to the details. */
void events_add(Events *events, Event event);
/* Tells every reader that some events have been lost here. */
void events_note_gap(Events *events);
/* Whether a call waits for the next. */
bool events_are_awaited(const Events *events);
/* The cursor after the latest event. */
uint64_t events_end(const Events *events);

/* Moves a cursor that is not in the ring to its start, and returns whether it had to. */
bool events_catch_up(const Events *events, uint64_t *cursor);
/* The next one that the client may see, or NULL. Moves the cursor, which must be in the ring. */
json_t *events_next(const Events *events, const Client *client, uint64_t *cursor);

/* Adds one for each job that is not committed yet. */
void events_note_submissions(Agent *agent);
/* The same for the jobs with first <= id < end. */
void events_note_new_jobs(Agent *agent, JobId first, JobId end);
/* Adds what sets the job apart from what is stored of it. */
void events_note_progress(Agent *agent, const StoredJob *stored);
void events_note_context(Agent *agent, const Subject *subject);
