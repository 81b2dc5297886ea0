/* One start of a job: what the keeper is asked for, and what it reports at the end. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/input.h"
#include "base/process_limits.h"
#include "base/program.h"
#include "base/strv.h"
#include "base/time.h"
#include "core/model.h"
#include "core/usage.h"
#include "format/signal.h"

typedef struct AttemptId {
    JobId job;
    uint32_t number; /* from 1 */
} AttemptId;

/* In the number of a process that is run for a user, but is no attempt at a job. */
#define ATTEMPT_HELPER (UINT32_C(1) << 31)

typedef struct SpawnRequest {
    AttemptId id;
    uid_t uid;
    gid_t gid;
    const gid_t *groups;
    size_t group_count;
    Strv argv;             /* the program is looked up in the environment's PATH */
    Strv environment;      /* whole, but for NIGH_JOB_ID, NIGH_CGROUP, NIGH_SUBTREE and NIGH_PROGRESS */
    const char *directory; /* absolute */
    mode_t umask;
    ProcessLimits limits;
    const char *pool;  /* whose cgroup has been made, or NULL */
    const char *units; /* of resources that it holds, as in "gpu.0 gpu.3", or NULL */
    bool delegate;     /* it gets cgroups of its own, below the one that has its weight and limits */
    bool tentative;    /* it stops short of becoming its user, unreported, until it may proceed */
    bool leased;       /* see keeper/fence.h */
    uint32_t weight;
    int64_t memory_max_bytes; /* 0: no limit */
    int64_t tasks_max;        /* 0: no limit */
    usec_t timeout_usec;      /* of unfrozen time, from its exec; 0: no limit */
    usec_t stop_grace_usec;   /* for a stop that the keeper begins by itself */
    TimeoutSignal warning;
    int64_t log_max_bytes;
    bool log_is_shared;   /* that bounds the logs that its user's attempts are writing, together */
    bool log_is_followed; /* a reader is waiting for its first output */
    Input input;          /* in place of the first of stdio; it stays the caller's */
    const char *output;   /* a file in place of stdout, and of stderr unless that has its own */
    const char *error;
    /* How many of the folders above each it makes, if they are missing. */
    uint32_t output_folders, error_folders;
    Strv listen;             /* addresses whose sockets it gets from descriptor 3 on; not with stdio */
    const char *listen_name; /* for LISTEN_FDNAMES */
    const int *stdio;        /* three descriptors, which stay the caller's; NULL for /dev/null and the log */
    bool append;             /* the output and error files are not emptied */
    bool terminal;           /* the second of those is to be its controlling terminal */
} SpawnRequest;

typedef enum AttemptEnding {
    ENDING_EXITED,     /* code is the exit status */
    ENDING_SIGNALED,   /* code is the signal */
    ENDING_NO_PROGRAM, /* code is an errno, here and in the next three */
    ENDING_NO_DIRECTORY,
    ENDING_NO_IDENTITY,  /* it could not become its user */
    ENDING_NO_RESOURCES, /* the host had no cgroup, process or descriptor for it; nothing ran */
    ENDING_LOST,         /* an earlier keeper died and left it behind; it has been killed */
    ENDING_NO_INPUT,     /* code is an errno; ESTALE if the file has changed */
    ENDING_NO_LISTEN,    /* code is an errno, and the problem's cause is the address */
    ENDING_NO_OUTPUT,    /* code is an errno or OUTPUT_IS_INPUT, here and in the next */
    ENDING_NO_ERROR_FILE,
    ENDING_NO_TERMINAL, /* code is an errno */
} AttemptEnding;

#define OUTPUT_IS_INPUT EDEADLK
/* The code of ENDING_NO_RESOURCES for a leased attempt that came too late. */
#define START_IS_FENCED ETIME

/* Reported once the attempt's cgroup is empty and its output is in the log. The cgroup is gone too, or about
 * to go if the main process exited unasked. */
typedef struct AttemptEnd {
    AttemptId id;
    AttemptEnding ending;
    int code;
    bool out_of_memory; /* the kernel killed one of its processes for memory */
    bool stopped;       /* the keeper was asked to stop it before its main process ended */
    usec_t ended_at;    /* CLOCK_MONOTONIC */
    Usage usage;
    bool memory_is_own_affair; /* those kills were at a limit that it set for a part of itself */
    uint8_t stop_note;         /* what came with the agent's last request to stop it; 0 if nothing did */
    bool timed_out;            /* then it was stopped, too */
    bool strays_were_busy;     /* when their time was up */
    uint32_t strays;           /* processes that outlived the main one, and had to be ended */
    int64_t unlogged_bytes;    /* output that the disk refused */
    ProgramProblem problem;    /* for ENDING_NO_PROGRAM */
} AttemptEnd;

/* For how long strays must be idle to be ended, and for how long they may be busy. Frozen time counts for
 * neither. */
#define STRAYS_IDLE_USEC (3 * USEC_PER_SEC)
#define STRAYS_BUSY_USEC (10 * USEC_PER_MINUTE)

/* Whether the kernel killed a part of it for memory, other than at a limit of its own making. */
bool attempt_lacked_memory(const AttemptEnd *end);
/* Whether it did all its work: an exit status of 0 is not enough. */
bool attempt_succeeded(const AttemptEnd *end);

/* By job, then by number. It takes two AttemptId pointers, as qsort() and tsearch() pass them. */
int attempt_id_compare(const void *a, const void *b);

/* "JOB.NUMBER", the name of its cgroup. */
typedef struct AttemptName {
    char text[32];
} AttemptName;

AttemptName attempt_name(AttemptId id);
/* Takes only what attempt_name() makes. */
int attempt_name_parse(const char *text, AttemptId *ret);
