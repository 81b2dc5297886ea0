/* Judges from looks at a server what it is doing, and when it may sleep. It makes no system call.
 *
 * The probes tell requests from health checks and from replies. Where they do not see a server's traffic, it
 * is "unseen": then whatever wakes it, or is found connected to it, counts as a request. */
#pragma once

#include <stdbool.h>

#include "base/time.h"
#include "core/model.h"
#include "host/sleep.h"
#include "host/traffic.h"

typedef enum SleeperState {
    SLEEPER_STARTING,      /* it does not listen yet */
    SLEEPER_NOT_LISTENING, /* nor after a long time; no request could wake it, so it stays awake */
    SLEEPER_ANSWERING,
    SLEEPER_CONNECTED, /* an inbound connection is open, but quiet */
    SLEEPER_BUSY,      /* with work of its own */
    SLEEPER_QUIET,     /* its idle time is running */
    SLEEPER_ASLEEP,
    SLEEPER_SUSPENDED,
} SleeperState;

typedef struct SleeperStatus {
    SleeperState state;
    usec_t since;
    Proximity proximity; /* out only while it is asleep */
    bool has_traffic;    /* for env.traffic: it has had a request or a connection within its idle time */
    usec_t unused_since; /* while it is asleep: since it first fell asleep after its last work */
} SleeperStatus;

/* Which kind of SLEEPER_BUSY. */
typedef enum Work {
    WORK_CPU,
    WORK_DISK,
    WORK_REPLY, /* it waits for one */
} Work;

typedef struct Sockets {
    bool listens, listens_on_unix;
    size_t lone_udp_count; /* its UDP listeners, if it has no other kind */
    bool are_unnamed;      /* each of its listeners could be a UDP socket that has only sent */
    bool has_connection;   /* inbound, or input that it has yet to take */
    usec_t datagram_at;    /* of the last that it has read, or 0 */
} Sockets;

typedef struct Look {
    int64_t cpu_usec, io_bytes; /* so far */
    bool has_ready_thread;      /* that waits for a CPU or a disk; needed only if judge_may_doze() */
    bool has_probes;
    Traffic traffic;
    Sockets sockets;
} Look;

typedef struct Reading {
    usec_t at;
    int64_t cpu_usec, io_bytes;
    uint64_t visits;
} Reading;

typedef struct Judge {
    SleeperStatus status;
    usec_t idle_usec, began_at;
    usec_t due_at; /* of the next look, or of judge_advance() while it is asleep */

    Work work;
    double cpus; /* for WORK_CPU */
    bool is_unseen;
    usec_t used_at; /* its idle time runs from here */

    bool has_unseen_socket; /* of TCP or UDP */
    bool sees_inet;
    usec_t traffic_at; /* or 0 */
    usec_t answers_until;
    Reading window, last; /* where the span for its averages began, and the last look; `at` may be 0 */
    uint64_t packets;     /* at the last look */
    Sockets sockets;      /* likewise */
    bool is_held_open;    /* by a connection that is no health check */
} Judge;

Judge judge_new(usec_t idle_usec, bool has_unseen_socket, usec_t now);
/* It had traffic when it was last judged, by another Judge. That counts as a request now. */
void judge_inherit_traffic(Judge *judge, usec_t now);
/* For how long after a request's or an answer's last byte it counts as answering. */
usec_t judge_answer_usec(const Judge *judge);

/* Returns whether it should be frozen now. */
bool judge_look(Judge *judge, const Look *look, usec_t now);
/* Whether its idle time is over, so that the next look may say so. */
bool judge_may_doze(const Judge *judge, usec_t now);
/* Takes what the probes say between looks. True if it is answering, and so needs no look yet. */
bool judge_traffic(Judge *judge, const Traffic *traffic, usec_t now);
/* Whether it has had a request, or made one, since the last look. */
bool judge_has_news(const Judge *judge, const Traffic *traffic, const Sockets *sockets);
/* For how long the keeper must see no traffic before the freeze. */
usec_t judge_quiet_usec(const Judge *judge);
/* The keeper has seen traffic in that time. */
void judge_disturbed(Judge *judge, usec_t now);
/* A look or a freeze has failed. */
void judge_put_off(Judge *judge, usec_t now);

void judge_slept(Judge *judge, usec_t since);
void judge_advance(Judge *judge, usec_t now);
/* `traffic` is NULL without probes. */
void judge_woke(Judge *judge, WakeCause cause, const Traffic *traffic, usec_t now);
void judge_suspend(Judge *judge, bool is_suspended, usec_t now);
