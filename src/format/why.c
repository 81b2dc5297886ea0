#include "format/why.h"

#include <inttypes.h>

#include "base/memory.h"
#include "core/array.h"
#include "format/units.h"

const char *const why_names[] = {
    [WHY_NO_SLOT] = "no-slot",
    [WHY_HAS_SLOT] = "has-slot",
    [WHY_DISPLACED] = "displaced",
    [WHY_PROXIMITY] = "proximity",
    [WHY_PAUSED] = "paused",
    [WHY_DEPENDENCY] = "dependency",
    [WHY_DRAINING] = "draining",
    [WHY_DETACHED] = "detached",
    [WHY_EXITED] = "exited",
    [WHY_CANCELLED] = "cancelled",
    [WHY_DEPENDENCY_FAILED] = "dependency-failed",
    [WHY_TIMEOUT] = "timeout",
    [WHY_CLIENT_GONE] = "client-gone",
    [WHY_SHUTDOWN] = "shutdown",
    [WHY_BACKFILL] = "backfill",
    [WHY_NO_ROOM] = "no-room",
    [WHY_USER_SLOTS] = "user-slots",
    [WHY_USER_MEMORY] = "user-memory",
    [WHY_HOST_MEMORY] = "host-memory",
    [WHY_PRESSURE] = "pressure",
    [WHY_GIVEN_UP] = "given-up",
    [WHY_CALENDAR] = "calendar",
    [WHY_POOL_SLOTS] = "pool-slots",
    [WHY_POOL_MEMORY] = "pool-memory",
    [WHY_NO_POOL] = "no-pool",
    [WHY_BUDGET] = "budget",
    [WHY_WORKFLOW] = "workflow",
    [WHY_ACCOUNT] = "account",
    [WHY_RESOURCE] = "resource",
    [WHY_NO_RESOURCE] = "no-resource",
    [WHY_USER_FROZEN] = "user-frozen",
    [WHY_ON_LOAN] = "on-loan",
    [WHY_IN_PIPELINE] = "in-pipeline",
    [WHY_HOLDS] = "holds",
    [WHY_SLOTS_IDLE] = "slots-idle",
    [WHY_PIPELINE_UNFIT] = "pipeline-unfit",
    [WHY_SERVING] = "serving",
    [WHY_ASLEEP] = "asleep",
    [WHY_RESTARTING] = "restarting",
    [WHY_CROWDED_OUT] = "crowded-out",
    [WHY_BEGIN] = "begin",
    [WHY_RETRY_DELAY] = "retry-delay",
    [WHY_REQUEUED] = "requeued",
    [WHY_ARRAY] = "array",
    [WHY_DEPENDENCY_SUCCEEDED] = "dependency-succeeded",
    [WHY_FLEET_WAIT] = "fleet-wait",
    NULL,
};

char *job_describe_context(const Job *job) {
    if (job->abandoned)
        return string_copy("the client that waited for it hung up");
    if (window_goes_by_conditions(job->window) && job->progress.proximity == PROXIMITY_CLOSED)
        return string_copy("its window closed");
    if (window_goes_by_conditions(job->window))
        return string_format("its conditions are %s", proximity_names[job->progress.proximity]);
    if (job->progress.proximity == PROXIMITY_CLOSED)
        return string_format("the window of %s closed", job->window->subject->name);
    return string_format("%s is %s", job->window->subject->name, proximity_names[job->progress.proximity]);
}

char *job_describe_memory_wait(const Job *job, const char *whose, const Limit *limit) {
    return string_format("waiting for %s of %s %s of memory", format_size(job->terms.memory_bytes).text,
                         whose, format_size(limit->capacity).text);
}

char *job_describe_why(const Job *job, Why why) {
    switch (why) {
    case WHY_NO_SLOT:
        return job->terms.cpus == 1 ? string_copy("waiting for a slot")
                                    : string_format("waiting for %u slots", job->terms.cpus);
    case WHY_PAUSED:
        return string_copy("paused by hand");
    case WHY_DEPENDENCY:
        return string_format("waiting for %" PRIu32 " earlier job%s", job->blockers,
                             job->blockers == 1 ? "" : "s");
    case WHY_CANCELLED:
        return string_copy("cancelled by hand");
    case WHY_DEPENDENCY_FAILED:
        return string_format("it comes after job %" PRIu64 ", which did not succeed", job->progress.other);
    case WHY_DEPENDENCY_SUCCEEDED:
        return string_format("it was to run only if job %" PRIu64 " failed, and that succeeded",
                             job->progress.other);
    case WHY_TIMEOUT:
        return string_format("timed out after %s", format_duration(job->terms.timeout_usec).text);
    case WHY_USER_FROZEN:
        return string_copy("its user has more frozen jobs, or frozen memory, than their share");
    case WHY_USER_SLOTS:
        return string_format("its user may hold only %" PRId64 " slot%s", job->user->slots.capacity,
                             job->user->slots.capacity == 1 ? "" : "s");
    case WHY_USER_MEMORY:
        return job_describe_memory_wait(job, "its user's", &job->user->memory);
    case WHY_ACCOUNT:
        return string_format("its account may run only %" PRId64 " job%s", job->account->running.capacity,
                             job->account->running.capacity == 1 ? "" : "s");
    case WHY_ARRAY:
        return string_format("its array may run only %" PRId64 " task%s", job->array->running.capacity,
                             job->array->running.capacity == 1 ? "" : "s");
    case WHY_GIVEN_UP:
        return string_copy("given up as the least needed job, because the host stayed short of memory");
    case WHY_FLEET_WAIT:
        return string_copy("waiting for the fleet's jobs, which may use its slots meanwhile");
    case WHY_REQUEUED:
        return string_copy("it is to be queued again, on request");
    default:
        return NULL;
    }
}
