#include "agent/fleet/permits.h"

#include <inttypes.h>

#include "base/memory.h"
#include "core/given_up.h"

/* It follows the ways in which core/lifecycle.c queues a job again by its own terms. */
static int64_t attempts_of(const Spec *spec) {
    if (spec->preempt == PREEMPT_REQUEUE)
        return ATTEMPT_NUMBER_MAX;
    return 1 + spec->retries + (spec->must_finish ? GIVEN_UP_REQUEUES : 0);
}

static Seal seal_of(const SealKey *key, const SealedJob *job, const char *kind, int64_t count) {
    char id[24], digits[24];
    snprintf(id, sizeof(id), "%" PRIu64, job->id);
    snprintf(digits, sizeof(digits), "%" PRId64, count);
    return seal_make(key, SEAL_PARTS("permit", kind, id, job->user, job->origin, digits));
}

static json_t *permit_new(const SealKey *key, const SealedJob *job, const char *kind, int64_t count) {
    return must(json_pack("[Is]", (json_int_t)count, seal_of(key, job, kind, count).text));
}

/* 0 if the row has none, and -1 if it is not genuine. */
static int64_t read_count(const SealKey *key, const SealedJob *job, const char *kind, const json_t *row) {
    const json_t *permit = json_object_get(row, kind);
    if (!permit || json_is_null(permit))
        return 0;
    int64_t count = json_integer_value(json_array_get(permit, 0));
    Seal seal = seal_of(key, job, kind, count);
    return seal_matches(&seal, json_string_value(json_array_get(permit, 1))) ? count : -1;
}

int64_t permitted_attempts(const SealKey *key, const SealedJob *job, const Spec *spec, const json_t *row) {
    int64_t own = attempts_of(spec), allowed = read_count(key, job, "allowed", row),
            requeues = read_count(key, job, "requeues", row);
    int64_t total = MAX(own, allowed) + MAX(requeues, 0);
    return MIN(total, ATTEMPT_NUMBER_MAX);
}

int permit_requeue(const SealKey *key, const SealedJob *job, const json_t *row, json_t **ret, Error *error) {
    int64_t count = read_count(key, job, "requeues", row);
    if (count < 0)
        return error_set(error, EBADMSG,
                         "the count of job %" PRIu64 "'s requeues was altered in the fleet's database",
                         job->id);
    *ret = permit_new(key, job, "requeues", count + 1);
    return 0;
}

json_t *permit_earlier_attempts(const SealKey *key, const SealedJob *job, const Spec *before,
                                const Spec *after) {
    int64_t count = attempts_of(before);
    return count > attempts_of(after) ? permit_new(key, job, "allowed", count) : json_null();
}
