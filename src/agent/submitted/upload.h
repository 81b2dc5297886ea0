/* Adding a call's jobs to the fleet, all of them or none.
 *
 * The caller first says what to expect. One transaction then reserves the ids, claims the keys and looks up
 * what the jobs name. The caller's steps add the jobs, which are sealed and sent in pieces. The last piece
 * shows them all, and is the only commit that is waited for. */
#pragma once

#include "agent/arrays/tasks.h"
#include "agent/submitted/exchange.h"
#include "agent/submitted/prerequisites.h"

typedef struct Upload Upload;

typedef struct UploadSteps {
    /* Before the first step. It may come again, if the reservation is lost. */
    int (*begin)(Upload *upload, Error *error);
    /* 1 while there is more to do. */
    int (*step)(Upload *upload, Error *error);
} UploadSteps;

/* Whose a job is, and the digest of its origin. */
typedef struct Applicant {
    uid_t uid;
    const char *user, *origin;
} Applicant;

struct Upload {
    const UploadSteps *steps;
    Exchange exchange;
    Prerequisites prerequisites;
    char *user; /* the caller, whose keys and ranges count */

    size_t id_count;
    json_t *users, *keys, *key_places, *origins;
    const char *origin_text, *directory;
    Seal origin;

    unsigned beginnings;
    json_t *reservation;
    JobId *holders; /* of each key */
    JobId end;
    Accepted accepted;
    size_t dependencies;
    json_t *piece, *arrays, *runs;
};

void upload_init(Upload *upload, Call *call, const UploadSteps *steps);
void upload_clear(Upload *upload);

/* A job, or with `tasks` above 0 an array. A key is in base64, and may be NULL. */
void upload_expect(Upload *upload, const char *key, size_t tasks);
/* Counts those jobs against a user's jobs-max, of which the keys' holders are taken off. */
void upload_expect_of(Upload *upload, const Applicant *applicant, size_t jobs);
/* Sets `origin`, and has the origin stored unless the fleet has it. The texts must outlast the upload. */
void upload_bring_origin(Upload *upload, const char *text, const char *directory);

/* 1 once the jobs are in the fleet, and 0 if the call has been put off. */
int upload_proceed(Upload *upload, Error *error);

/* For the steps. The first gives 0 if no job has the key yet. */
JobId upload_key_holder(const Upload *upload, const char *key);
/* Checks a job, and gives it its defaults. */
int upload_add_job(Upload *upload, const Applicant *applicant, Spec *spec, const char *key, JobId *ret,
                   Error *error);
/* Its tasks must be the next jobs. */
JobId upload_add_array(Upload *upload, const Applicant *applicant, const IndexSet *indices, int64_t cap,
                       const char *key);

/* The columns that repeat parts of a spec, as items of a row. */
void row_append_labels(json_t *row, const Spec *spec);
