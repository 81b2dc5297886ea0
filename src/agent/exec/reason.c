#include "agent/exec/reason.h"

#include <inttypes.h>

#include "agent/controls/devices.h"
#include "agent/exec/resources.h"
#include "agent/exec/run.h"
#include "agent/helpers/launch.h"
#include "agent/helpers/output_files.h"
#include "agent/state/shortage.h"
#include "agent/state/spec_cache.h"
#include "agent/state/transaction.h"
#include "core/array.h"
#include "core/need.h"
#include "core/start_time.h"
#include "format/units.h"
#include "format/why.h"
#include "host/listen_socket.h"
#include "store/bindings.h"

static ShortText other_name(const Client *reader, const Job *job, const Job *other) {
    ShortText name = {"another job"};
    if (reader && other && other->user == job->user && !job_is_ended(other) &&
        client_may_see_live_job(reader, other))
        snprintf(name.text, sizeof(name.text), "job %" PRIu64, other->id);
    return name;
}

/* What a job holds of a limit, from its start to its end. */
static char *held_part(const Job *job, const Limit *limit) {
    const struct Portion *portion = job_portion_at(job, limit);
    if (portion)
        return string_format("the %s", portion->resource->name);
    return string_copy(limit->why == WHY_ACCOUNT      ? "a place under the account's cap"
                       : limit->why == WHY_ARRAY      ? "a place under the array's cap"
                       : limit->why == WHY_USER_SLOTS ? "a place under slots-max"
                                                      : "memory");
}

char *reason_needed(const Client *reader, const Job *job) {
    const Tie *tie = job_need_tie(job);
    if (!tie)
        return NULL;
    ShortText waiter = other_name(reader, job, tie->waiter);
    switch (tie->kind) {
    case TIE_PERSON:
        return string_copy("someone is waiting for it");
    case TIE_CALL:
        return string_format("%s is waiting for it", waiter.text);
    case TIE_LOCK:
        return string_format("%s wants a file lock that it holds", waiter.text);
    case TIE_PIPE:
        return string_format("it is in a pipeline with %s", waiter.text);
    case TIE_LIMIT: {
        CLEANUP(freep) char *part = held_part(job, tie->limit);
        return string_format("%s wants %s that it holds", waiter.text, part);
    }
    case TIE_TASK:
    case TIE_AFTER:
    case TIE_AFTER_ANY:
    case TIE_AFTER_FAILURE:
    case TIE_AFTER_START:
        break;
    }
    return string_format("%s depends on %s", waiter.text, tie->job == job ? "it" : "its array");
}

/* For a job that the policy freezes or cancels. */
static char *too_far(const Client *reader, const Job *job) {
    const Tie *tie = job_need_tie(job);
    if (!tie || job->progress.stop == STOP_CANCEL)
        return job_describe_context(job);
    return string_format("it is kept for %s, which is %s", other_name(reader, job, tie->waiter).text,
                         proximity_names[job->need]);
}

static bool has_called(const Job *caller, const Job *job) {
    list_foreach (Tie, tie, job_awaited_ties(caller), of_waiter) {
        if (tie->kind == TIE_CALL && tie->job == job)
            return true;
    }
    return false;
}

static char *holding(const Client *reader, const Job *job, const Job *other) {
    ShortText waiter = other_name(reader, job, other);
    if (has_called(job, other))
        return string_format("waiting for %s", waiter.text);
    const Tie *tie = job_need_tie(job);
    return tie && (tie->kind == TIE_LOCK || tie->kind == TIE_LIMIT)
               ? reason_needed(reader, job)
               : string_format("it holds something that %s wants", waiter.text);
}

static char *resource_wait(const Agent *agent, const Job *job) {
    const struct Portion *portion = holdings_oversized(job->holdings);
    const char *problem = portion ? devices_problem(agent, portion->resource->name) : NULL;
    if (problem && portion->resource->withheld)
        return string_format("no job is given %s for now: %s", portion->resource->name, problem);
    if (portion)
        return string_format("it wants %s=%u, and the agent now has %u%s%s", portion->resource->name,
                             portion->count, portion->resource->usable, problem ? ", since " : "",
                             problem ?: "");
    for (size_t i = 0; job->wait_queue && job->holdings && i < job->holdings->count; i++) {
        portion = &job->holdings->items[i];
        if (&portion->resource->limit == job->wait_queue->limit)
            return string_format("waiting for %s=%u", portion->resource->name, portion->count);
    }
    return string_copy("waiting for its resources");
}

static ShortText time_left(const Job *job) {
    usec_t left_usec = MAX(job_not_before(job) - clock_usec(CLOCK_REALTIME), 1);
    return format_duration((left_usec + USEC_PER_SEC - 1) / USEC_PER_SEC * USEC_PER_SEC);
}

static char *why_text(const Agent *agent, const Client *reader, const Job *job) {
    const Job *other_job = core_find_job(agent->core, job->progress.other);
    ShortText other = other_name(reader, job, other_job);
    Why why = job_present_why(job);
    switch (why) {
    case WHY_NO_SLOT:
    case WHY_PAUSED:
    case WHY_DEPENDENCY:
    case WHY_CANCELLED:
    case WHY_DEPENDENCY_FAILED:
    case WHY_DEPENDENCY_SUCCEEDED:
    case WHY_TIMEOUT:
    case WHY_USER_FROZEN:
    case WHY_USER_SLOTS:
    case WHY_USER_MEMORY:
    case WHY_ACCOUNT:
    case WHY_ARRAY:
    case WHY_GIVEN_UP:
    case WHY_REQUEUED:
    case WHY_FLEET_WAIT:
        return job_describe_why(job, why);
    case WHY_HAS_SLOT:
        return reason_needed(reader, job)
                   ?: job->window ? job_describe_context(job)
                                  : string_copy("has a slot");
    case WHY_DISPLACED:
        return string_format("gave way to %s", other.text);
    case WHY_PROXIMITY:
        return too_far(reader, job);
    case WHY_DRAINING:
        return string_copy("the agent is draining");
    case WHY_DETACHED:
        return string_copy("waiting for its `nigh run` to reconnect");
    case WHY_CLIENT_GONE:
        return string_copy("its `nigh run` has gone");
    case WHY_PIPELINE_UNFIT:
        return string_copy("the jobs of its pipeline could not all run at once");
    case WHY_SHUTDOWN:
        return string_copy("the agent was shut down");
    case WHY_BACKFILL:
        return string_copy("using CPU time that other jobs leave idle");
    case WHY_ON_LOAN:
        return string_format("borrowing the slot of %s", other.text);
    case WHY_IN_PIPELINE:
        return string_format("sharing the slot of %s, in its pipeline", other.text);
    case WHY_HOLDS:
        return holding(reader, job, other_job);
    case WHY_SLOTS_IDLE:
        return string_copy("thawed while the jobs with slots use no CPU");
    case WHY_NO_ROOM:
        return string_format("%s was out, and too much was frozen",
                             job->abandoned ? "it" : job->window->subject->name);
    case WHY_HOST_MEMORY:
        return job_describe_memory_wait(job, "the host's", &agent->core->memory);
    case WHY_POOL_SLOTS:
        if (job->progress.pool == 0)
            return string_copy("waiting for a pool whose slots are not being saved up for a wider job");
        return string_format("waiting for a slot in the pool %s", job_pool(agent->core, job)->terms.name);
    case WHY_POOL_MEMORY:
        if (job->progress.pool == 0)
            return string_copy("waiting for a pool with enough free memory");
        return job_describe_memory_wait(job, "its pool's", &job_pool(agent->core, job)->memory);
    case WHY_NO_POOL:
        return string_copy("the pools have changed, and none that it may use is left or large enough");
    case WHY_RESOURCE:
    case WHY_NO_RESOURCE:
        return resource_wait(agent, job);
    case WHY_BUDGET:
        return string_copy("its workflow was about to pass its budget");
    case WHY_WORKFLOW:
        return string_copy("its workflow has stopped");
    case WHY_PRESSURE:
        return string_copy("the host is short of memory");
    case WHY_CALENDAR:
        if (job->progress.state == JOB_QUEUED)
            return string_copy("waiting for its calendar to be read");
        return store_get_binding_problem(agent->store, job->id) ?: string_copy("its calendar cannot be read");
    case WHY_SERVING:
        return string_copy("it is a service");
    case WHY_ASLEEP:
        return string_copy("asleep until it is asked");
    case WHY_RESTARTING:
        return string_copy("it is to start again");
    case WHY_CROWDED_OUT:
        return string_copy("services hold too much of the memory or resources that it asks for");
    case WHY_BEGIN:
        return string_format("its start time is in %s", time_left(job).text);
    case WHY_RETRY_DELAY:
        return string_format("attempt %" PRIu32 " failed; the next is in %s", job->progress.attempt,
                             time_left(job).text);
    case WHY_EXITED:
        break;
    }
    return string_copy("ended");
}

char *reason_unfinished(const Agent *agent, const Client *reader, const Job *job) {
    const Run *run = job->run;
    CLEANUP(freep) char *why = why_text(agent, reader, job);
    JobState state = job_true_state(job);
    if (job->progress.stop != STOP_NONE)
        return string_format("stopping: %s", why);
    if (job_is_fenced(agent, job))
        return string_copy("fenced: its host has lost touch with the fleet, which may run it elsewhere");
    if (job->progress.state == JOB_FROZEN && state == JOB_RUNNING)
        return string_format("%s, but the kernel has not frozen it yet", why);
    if (job->progress.state != JOB_RUNNING || state != JOB_QUEUED)
        return TAKE(why);
    if (run && run->shortages > 0)
        return string_format("cannot start yet: %s", start_failure_text(run->shortage));
    return transaction_failure(agent)
               ? string_format("cannot start yet: %s", transaction_failure(agent)->message)
               : string_copy("starting");
}

static char *signal_text(int signal) {
    const char *name = sigabbrev_np(signal);
    return name ? string_format("killed by signal %d (%s)", signal, name)
                : string_format("killed by signal %d", signal);
}

char *reason_ending(Agent *agent, const StoredJob *stored, const Spec *spec, const AttemptEnd *end) {
    switch (end->ending) {
    case ENDING_EXITED:
        if (end->code == 0 && attempt_lacked_memory(end))
            return string_copy("out of memory: the kernel killed a part of it");
        if (end->strays_were_busy)
            return string_format(
                "processes that it left behind were still busy %s after it exited with status %d",
                format_duration(STRAYS_BUSY_USEC).text, end->code);
        return string_format("exited with status %d", end->code);
    case ENDING_SIGNALED:
        return signal_text(end->code);
    case ENDING_NO_PROGRAM:
        return string_format("cannot run %.256s: %s", spec->argv.count > 0 ? spec->argv.items[0] : "it",
                             *end->problem.cause ? end->problem.cause : strerror(end->code));
    case ENDING_NO_INPUT:
        if (end->code == ESTALE)
            return string_copy("the file that was its standard input has changed since it was submitted");
        return string_format("cannot read its input %.1024s: %s", spec->input ?: "", strerror(end->code));
    case ENDING_NO_OUTPUT:
    case ENDING_NO_ERROR_FILE: {
        CLEANUP(freep) char *directory = job_directory(agent, stored, spec);
        CLEANUP(output_files_clear) OutputFiles files = output_files_of(stored->id, spec, directory);
        return string_format("cannot write to %.1024s: %s",
                             (end->ending == ENDING_NO_OUTPUT ? files.output : files.error) ?: "its file",
                             end->code == OUTPUT_IS_INPUT ? "it is also the job's input"
                                                          : strerror(end->code));
    }
    case ENDING_NO_TERMINAL:
        return string_format("cannot make its output its controlling terminal: %s", strerror(end->code));
    case ENDING_NO_LISTEN:
        return listen_socket_failure(end->problem.cause, end->code);
    case ENDING_NO_DIRECTORY: {
        CLEANUP(freep) char *directory = job_directory(agent, stored, spec);
        bool has_tilde = end->code == ENOENT && spec->chdir && path_has_tilde(spec->chdir);
        return string_format("cannot enter the directory %.1024s: %s", directory,
                             has_tilde ? TILDE_ADVICE : strerror(end->code));
    }
    case ENDING_NO_IDENTITY:
        return string_format("cannot run as user %u: %s", stored->uid, strerror(end->code));
    case ENDING_NO_RESOURCES:
        return string_format("cannot start it: %s", start_failure_text(end->code));
    case ENDING_LOST:
        break;
    }
    return string_copy("the keeper or the host went down while it ran, so its result is unknown");
}

char *reason_ended(Agent *agent, const Job *job, const StoredJob *stored, const AttemptEnd *end) {
    if (end && job->progress.why == WHY_TIMEOUT && end->strays_were_busy)
        return string_format("timed out after %s, while processes that it left behind were still busy",
                             format_duration(job->terms.timeout_usec).text);
    if (!end || job->progress.why != WHY_EXITED)
        return why_text(agent, NULL, job);
    CLEANUP(spec_clear) Spec spec = SPEC_INIT;
    if (job->progress.state == JOB_DONE)
        return reason_ending(agent, stored, &spec, end);
    job_read_spec(agent, stored, &spec);
    if (end->memory_is_own_affair)
        return string_copy("out of memory, at a limit that it set itself");
    if (end->out_of_memory && spec.memory_bytes > 0)
        return string_format("out of memory: its limit was %s", format_size(spec.memory_bytes).text);
    return end->out_of_memory ? string_copy("out of memory: the kernel killed it")
                              : reason_ending(agent, stored, &spec, end);
}
