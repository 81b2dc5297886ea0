/* What a request of Set makes of one job's options, and whether the job may have that. */
#pragma once

#include "agent/rpc/call.h"
#include "format/spec.h"
#include "store/arrays.h"

typedef struct JobToChange {
    const Call *call;
    uid_t uid;
    json_t *line; /* as spec_to_json() writes it */
    bool is_started, is_service;
    const StoredJob *stored; /* NULL for a fleet's job */
    int64_t memory_bytes;    /* of that one: see admit_for_fleet() */
} JobToChange;

typedef struct ChangedJob {
    Spec spec;
    Renewal renewal;
    bool is_for_queued;    /* a job that has started could not take it */
    bool needs_other_host; /* it may: its size, its host or its files have changed */
} ChangedJob;

/* The spec begins as SPEC_INIT. Clear it after a failure too. */
int change_prepare(const JobToChange *job, const json_t *request, ChangedJob *changed, Error *error);
/* Whether the request names a file. Jobs that shared one already were given it one by one. */
bool change_names_files(const json_t *request);
/* Takes "array" out of the request, since that is no option of a task. Returns 1 if it was there. */
int change_take_cap(const json_t *request, int64_t *ret, Error *error);
/* Whether it has no option, as after its cap has been taken. */
bool change_is_empty(const json_t *request);
/* Refuses a cap for what is no array, or has ended. The array is NULL for the first. */
int change_check_capped(const Call *call, JobId id, const StoredArray *array, Error *error);
