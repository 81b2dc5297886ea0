/* A fleet's job as its database keeps it. The spec's text is a batch line that anyone can read, except that
 * its
 * --env is encrypted into one variable. The key is the membership's. */
#pragma once

#include "format/seal.h"
#include "format/spec.h"

/* What a job's seal covers. */
typedef struct SealedJob {
    JobId id;
    const char *user, *spec, *origin; /* the last is a digest */
} SealedJob;

Seal sealed_job_seal(const SealKey *key, const SealedJob *job);
/* -EBADMSG unless a host sealed just this job. Any of the texts may be NULL. */
int sealed_job_check(const SealKey *key, const SealedJob *job, const char *seal, Error *error);
/* Checks it, and reads its spec, with the --env that was given. Clear the spec after a failure too. */
int sealed_job_open(const SealKey *key, const SealedJob *job, const char *seal, Spec *spec, Error *error);
/* The spec's text. The caller frees it. */
int sealed_spec_print(const SealKey *key, const Spec *spec, char **ret, Error *error);

/* These take an origin's JSON text. The caller frees the results. */
Seal sealed_origin_digest(const SealKey *key, const char *text);
char *sealed_origin_encrypt(const SealKey *key, const char *text);
/* -EBADMSG unless it is the origin with that digest. Both texts may be NULL. */
int sealed_origin_open(const SealKey *key, const char *digest, const char *sealed, char **ret, Error *error);
