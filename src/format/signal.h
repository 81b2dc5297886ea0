/* Signals for a job, as people name them. */
#pragma once

#include "base/error.h"
#include "base/time.h"

/* Which of a job's processes get it. The keeper is given these numbers. */
typedef enum SignalScope {
    SIGNAL_TO_GROUP, /* the main one's process group, as from a terminal */
    SIGNAL_TO_MAIN,
    SIGNAL_TO_ALL,
} SignalScope;

extern const char *const signal_scope_names[];

typedef struct JobSignal {
    int number;
    SignalScope scope;
} JobSignal;

/* What a job is sent before its timeout. */
typedef struct TimeoutSignal {
    JobSignal signal; /* its number is 0 for none */
    usec_t before_usec;
} TimeoutSignal;

/* USR1, sigusr1, 10 or RTMIN+2. */
int signal_parse(const char *text, int *ret, Error *error);
/* The same, for all processes unless it follows a scope's name and a colon: main:USR1. */
int job_signal_parse(const char *text, JobSignal *ret, Error *error);
/* main:USR1@5m */
int timeout_signal_parse(const char *text, TimeoutSignal *ret, Error *error);

/* HUP, INT, QUIT or TERM. */
bool signal_asks_to_end(int number);
