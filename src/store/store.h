/* The store: every job and subject, in SQLite. docs/architecture.md describes the format.
 *
 * The first write opens a transaction. Once any call in it has failed, further writes do nothing and
 * store_commit() takes it all back, so writers need not check each step. Reads see uncommitted writes. */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "core/job.h"
#include "core/predict/predictor.h"
#include "core/usage.h"

#define STORE_FILE "nigh.db"
#define STORE_FORMAT 2

/* For how long another process's lock is waited for. */
#define STORE_PATIENCE_USEC (30 * USEC_PER_SEC)

typedef struct Store Store;

typedef struct Identity {
    uid_t uid;
    gid_t gid;
    gid_t *groups;
    size_t group_count;
} Identity;

/* A process, told from later ones with its PID by its start time. */
typedef struct ProcessId {
    pid_t pid;
    int64_t start_ticks;
} ProcessId;

#define NO_STATUS (-1)
#define LOG_REMOVED INT64_C(-1)
#define LOG_CUT_UNKNOWN INT64_C(-1)

typedef struct StoredJob {
    JobId id;
    uid_t uid;
    int64_t origin;
    char *spec;    /* a batch line */
    bool attached; /* by `nigh run` */
    ProcessId client;
    usec_t submitted_at, started_at, ended_at; /* on the wall clock; 0 until then */
    usec_t near_at, in_at, closed_at;          /* of its window, likewise */
    JobProgress progress;                      /* but for the pool, which is kept by name */
    char *pool;
    char *indices;  /* of its resources */
    Usage usage;    /* of the attempts that have ended */
    int64_t charge; /* likewise; only store_add_charge() writes it */

    /* Once it has ended. */
    char *reason;
    int exit_code, signal;
    int64_t log_bytes;
    int64_t log_cut_bytes; /* output that the log lacks; until the end, only what the disk refused */
    int64_t strays;
} StoredJob;

void stored_job_clear(StoredJob *job);

/* Creates the store, or checks it and brings it to this format. A damaged one is moved aside. */
int store_open(const char *state_dir, int state_fd, Store **ret, Error *error);
void store_free(Store *store);

/* Takes the write lock until the commit, though there may be nothing to write. It never waits: -EBUSY if
 * another process has the lock, or had it when a write that is yet to be taken back was tried. */
int store_lock(Store *store);
void store_begin(Store *store);
bool store_is_writing(const Store *store);
int store_commit(Store *store, Error *error);
/* Writes between these two are kept or undone together. */
void store_mark(Store *store);
void store_unmark(Store *store, bool keep);
/* Writes between these two are of what is in force already, and must not be lost. If their commit fails, each
 * later transaction begins by repeating them, until one succeeds. That holds for STORE_REDO_BYTES_MAX of
 * them. */
#define STORE_REDO_BYTES_MAX ((size_t)64 << 20)
void store_redo_begin(Store *store);
void store_redo_end(Store *store);
bool store_has_redo(const Store *store);
/* The cause of the last failure. */
const char *store_last_error(const Store *store);
/* Reports that as a failed read, and yields -EIO. */
int store_read_error(const Store *store, Error *error);

/* Small values by name. One that was never set is 0. */
int64_t store_get_number(Store *store, const char *key);
void store_set_number(Store *store, const char *key, int64_t value);

/* The same for text, which is NULL when unset. The caller frees it. */
char *store_get_text(Store *store, const char *key);
void store_set_text(Store *store, const char *key, const char *value);

/* jobs.c */

JobId store_next_id(const Store *store);
JobId store_take_id(Store *store);

/* Jobs from the same surroundings share one origin. */
int64_t store_add_origin(Store *store, const Identity *identity, const char *directory, const char *origin);
/* The caller frees it. */
char *store_origin_directory(Store *store, int64_t id);
/* The caller frees the groups and the text. */
int store_get_origin(Store *store, int64_t id, Identity *ret_identity, char **ret_origin);

void store_add_job(Store *store, const StoredJob *job, const char *key);
/* Takes what store_get_job() gave, with its progress changed. Call it just once for a job that has ended. */
void store_update_job(Store *store, const StoredJob *job);
/* With a new window, what was noted of the old one goes; with a new place, so does a plan's choice. */
void store_revise_job(Store *store, JobId id, const char *spec, bool new_window, bool new_place);
/* -ENOENT if it is not kept. */
int store_get_job(Store *store, JobId id, StoredJob *ret);
/* This and the keys below cover arrays too. */
int store_get_job_state(Store *store, JobId id, uid_t *ret_uid, JobState *ret_state);
/* The same, with the state, why, other and stop of its progress, and whether its window has closed. */
int store_get_job_cause(Store *store, JobId id, JobProgress *ret, bool *ret_closed);
/* 0 if there is none. It may be a staged one; see staging.h. */
JobId store_find_key(Store *store, uid_t uid, const char *key);
void store_release_key(Store *store, JobId id);
/* Whether a job ended before that one of its --after was done. It answers for one that is not kept. */
bool store_dependency_is_unmet(Store *store, JobId id, JobId earlier);
JobId store_latest_job(Store *store, uid_t uid);

#define STATES_UNFINISHED (1 << JOB_QUEUED | 1 << JOB_RUNNING | 1 << JOB_FROZEN)
#define STATES_ALL ((1 << JOB_STATE_COUNT) - 1)
#define STATES_UNSUCCESSFUL (1 << JOB_FAILED | 1 << JOB_CANCELLED | 1 << JOB_LOST)
#define EVERY_USER ((uid_t)-1)

/* Jobs with after < id <= through, by rising id. */
typedef struct JobQuery {
    uid_t uid;
    JobId after, through;
    unsigned states;  /* a bit for each JobState; 0 for all */
    bool with_fleets; /* the attempts that this host runs for a fleet are otherwise left out */
} JobQuery;

/* The visitor returns 0 to go on; anything else ends the visit and is returned. */
int store_visit_jobs(Store *store, const JobQuery *query, int (*visit)(StoredJob *job, void *userdata),
                     void *userdata);
int64_t store_count_jobs(Store *store, const JobQuery *query);

/* windows.c */

/* Notes the first time that a job's window, until it closed, came so close. Windows that close together must
 * be given the same time, since that makes their jobs one request. */
void store_mark_window(Store *store, JobId id, Proximity proximity, usec_t at);
/* Notes `in` or `closed` for the jobs that followed a subject and have ended, and for those that were
 * dropped. */
void store_mark_subject(Store *store, uid_t uid, const char *name, Proximity proximity, usec_t at);

/* history.c */

typedef struct History {
    int64_t jobs[JOB_STATE_COUNT]; /* ended, and still kept */
    int64_t fleets_jobs;           /* which those leave out */
    int64_t log_bytes;
} History;

History store_history(Store *store, uid_t uid);
/* For an ended job whose log has grown since. */
void store_resize_log(Store *store, const StoredJob *job, int64_t log_bytes);

/* Drops a user's oldest ended jobs and logs until both fit, or it has done one call's share. Jobs that never
 * started go first. The logs' files are the caller's to remove, after the commit. True if it has stopped at
 * its share. */
bool store_prune(Store *store, uid_t uid, int64_t jobs_max, int64_t log_bytes_max,
                 void (*drop_log)(JobId id, void *userdata), void *userdata);

/* Drops one job whose end is stored, and what its workflow has of its text. Its log is likewise the caller's
 * to remove. */
void store_forget_job(Store *store, JobId id);

typedef struct WaitMark {
    JobId through;        /* what the user's last `wait --all` covered */
    JobId pruned_failure; /* the highest id among the user's pruned jobs that were not done */
} WaitMark;

/* For EVERY_USER, the highest of each. */
WaitMark store_wait_mark(Store *store, uid_t uid);
void store_set_waited(Store *store, uid_t uid, JobId through);

/* subjects.c */

typedef struct StoredSubject {
    uid_t uid;
    const char *name;
    Proximity proximity;
    usec_t since; /* on the wall clock */
} StoredSubject;

/* One with the default context takes no row. */
void store_put_subject(Store *store, const StoredSubject *subject);
/* Oldest context first. */
int store_visit_subjects(Store *store, void (*visit)(const StoredSubject *subject, void *userdata),
                         void *userdata);

/* adoptions.c */

/* A unit of systemd that follows a subject or, with an idle time, its own traffic. */
typedef struct Adoption {
    char *unit;
    uid_t uid; /* the subject's */
    char *subject;
    Proximity proximity; /* unlike a subject's, it stays `closed` */
    bool stop;
    uint64_t earlier_weight;
    usec_t idle_usec; /* 0 for none */
    char *health;     /* may be NULL */
} Adoption;

void store_put_adoption(Store *store, const Adoption *adoption);
void store_drop_adoption(Store *store, const char *unit);
int store_visit_adoptions(Store *store, void (*visit)(const Adoption *adoption, void *userdata),
                          void *userdata);

/* models.c */

void store_put_model(Store *store, const SavedModel *model);
int store_load_models(Store *store, Predictor *predictor);
