#include "agent/exec/spawn.h"

#include <inttypes.h>

#include "agent/exec/logs.h"
#include "agent/exec/resources.h"
#include "agent/fleet/link.h"
#include "agent/helpers/launch.h"
#include "agent/helpers/output_files.h"
#include "agent/helpers/share.h"
#include "agent/results/results.h"
#include "core/order.h"
#include "format/job_report.h"
#include "format/output_path.h"
#include "host/joblog.h"

static Input input_of(const Launch *launch) {
    const Input *own = &launch->origin.input;
    bool is_own = launch->spec.input && streq(launch->spec.input, SPEC_OWN_INPUT);
    return is_own && (own->bytes || own->path) ? *own : (Input){.path = launch->spec.input};
}

static int send_request(Run *run, const Launch *launch, bool tentative) {
    const Spec *spec = &launch->spec;
    const Identity *identity = &launch->identity;
    CLEANUP(origin_clear) Origin origin = launch_surroundings(launch);
    const UserLimits *limits = agent_limits(run->agent, identity->uid);
    const Pool *pool = run->agent->config.pool_count > 0 ? job_pool(run->agent->core, run->job) : NULL;
    CLEANUP(output_files_clear) OutputFiles files = output_files_of(run->job->id, spec, origin.directory);
    CLEANUP(freep) char *units = resources_print_units(run->job->holdings);
    SpawnRequest request = {
        .id = run_attempt(run),
        .uid = identity->uid,
        .gid = identity->gid,
        .groups = identity->groups,
        .group_count = identity->group_count,
        .argv = spec->argv,
        .environment = origin.environment,
        .directory = origin.directory,
        .umask = origin.umask,
        .limits = launch->origin.limits,
        .pool = pool ? pool->terms.name : NULL,
        .delegate = spec->delegate,
        .tentative = tentative,
        .leased = run->job->leased,
        .units = units,
        .weight = run->job->weight,
        .memory_max_bytes = spec->memory_bytes,
        .tasks_max = limits->tasks_max,
        .timeout_usec = run->job->terms.timeout_usec,
        .stop_grace_usec = run->agent->config.stop_grace_usec,
        .log_max_bytes = limits->log_max_bytes ?: limits->history_logs_bytes / 2,
        .log_is_shared = limits->log_max_bytes == LOG_MAX_AUTO,
        .log_is_followed = logs_are_awaited(run->agent, run->job->id),
        .input = input_of(launch),
        .output = files.output,
        .error = files.error,
        .output_folders = output_path_new_folders(spec->output),
        .error_folders = output_path_new_folders(spec->error),
        .append = spec->append || run_attempt(run).number > 1,
        .listen = spec->listen,
        .listen_name = spec->service,
        .stdio = run->attached ? run->stdio : NULL,
        .terminal = run->attached && launch->origin.terminal,
    };
    if (spec->timeout_signal)
        timeout_signal_parse(spec->timeout_signal, &request.warning, &(Error){});
    return keeper_link_spawn(run->agent->keeper, &request);
}

int run_spawn(Run *run, bool tentative) {
    Agent *agent = run->agent;
    /* A store put back from a backup can give out an id whose log, perhaps another user's, is still there. */
    if (run->job->progress.attempt == 1)
        joblog_remove(agent->logs_fd, run->job->id);
    CLEANUP(launch_clear) Launch launch = {.spec = SPEC_INIT};
    int r = launch_load(agent, run->job->id, &launch);
    if (r >= 0)
        run->retry_at = results_begin_attempt(agent, run_attempt(run), &launch, agent_now());
    if (run->retry_at > 0)
        return -EINPROGRESS;
    strv_push_owned(&launch.spec.env, string_format("NIGH_ATTEMPT=%" PRIu32, run->job->progress.attempt));
    const Membership *membership = fleet_membership(agent);
    if (membership)
        strv_push_owned(&launch.spec.env, string_format("NIGH_HOST=%s", membership->host));
    /* The submitter's names a socket on another host. */
    if (run->job->terms.hosted)
        strv_push_owned(&launch.spec.env, string_format("NIGH_SOCKET=%s", agent->config.socket));
    /* A keeper that takes reports puts its pipe in place of this. */
    strv_push(&launch.spec.env, JOB_REPORT_VARIABLE "=" JOB_REPORT_NOWHERE);
    resources_add_variables(agent, run->job->holdings, &launch.spec.env);
    share_add_cpus(&launch, job_slots(agent->core, run->job));
    return r < 0 ? r : send_request(run, &launch, tentative);
}
