/* The commands about the agent: status, reload, backup, drain and shutdown. */
#include <inttypes.h>

#include "cli/command.h"
#include "cli/record.h"
#include "format/output.h"
#include "format/units.h"

static void print_job_counts(const json_t *counts) {
    CLEANUP(strv_clear) Strv parts = {};
    for (const char *const *state = job_state_names; *state; state++)
        if (record_integer(counts, *state) > 0)
            strv_push_owned(&parts, string_format("%" PRId64 " %s", record_integer(counts, *state), *state));
    CLEANUP(freep) char *text = strv_join(&parts, ", ");
    output_fact("Jobs", text ?: "none");
}

/* NULL if all are 0. */
static char *join_counts(json_t *counts) {
    CLEANUP(strv_clear) Strv parts = {};
    const char *state;
    json_t *count;
    json_object_foreach (counts, state, count)
        if (json_integer_value(count) > 0)
            strv_push_owned(&parts, string_format("%lld %s", json_integer_value(count), state));
    return strv_join(&parts, ", ");
}

static void print_service_counts(json_t *counts) {
    CLEANUP(freep) char *text = join_counts(counts);
    if (text)
        output_fact_format("Services", "%s (counted among the jobs)", text);
}

static const char *yes_or_no(const json_t *object, const char *key) {
    return record_flag(object, key) ? "yes" : "no";
}

static void print_pressure(const json_t *pressure) {
    if (!json_is_object(pressure))
        output_fact("Memory", "not watched");
    else
        output_fact_format("Memory", "%s available; %s below %s%s",
                           format_size(record_integer(pressure, "available_bytes")).text,
                           record_flag(pressure, "short") ? "no job starts, as the host is short" : "short",
                           format_size(record_integer(pressure, "below_bytes")).text,
                           record_flag(pressure, "psi") ? " with tasks stalling" : "");
}

static void print_justice(const json_t *justice) {
    int64_t jobs = record_integer(justice, "jobs");
    if (jobs > 0)
        output_fact_format("Justice", "%.2f over %" PRId64 " job%s (0 is best); shortfall %.2f",
                           json_number_value(json_object_get(justice, "system")), jobs, jobs == 1 ? "" : "s",
                           json_number_value(json_object_get(justice, "shortfall")));
}

static void print_results(const json_t *results) {
    int64_t requests = record_integer(results, "requests"), served = record_integer(results, "served");
    if (requests > 0)
        output_fact_format("Requests", "%" PRId64 " of %" PRId64 " served (%" PRId64 "%%)", served, requests,
                           100 * served / requests);
    if (record_integer(results, "needed") > 0)
        output_fact_format("Results", "%" PRId64 " of %" PRId64 " in time",
                           record_integer(results, "in_time"), record_integer(results, "needed"));
}

static void print_fleet(const json_t *status) {
    const json_t *fleet = json_object_get(status, "fleet");
    if (!fleet)
        return;
    output_fact("Host", record_text(fleet, "host"));
    if (record_text(status, "fleet_error")) {
        output_fact_format("Fleet", "its jobs are left out: %s", record_text(status, "fleet_error"));
        return;
    }
    CLEANUP(freep) char *hosts = join_counts(json_object_get(fleet, "hosts"));
    output_fact_format("Fleet", "%" PRId64 " of %" PRId64 " slots in use; hosts: %s%s",
                       record_integer(fleet, "slots_used"), record_integer(fleet, "slots"), hosts ?: "none",
                       record_text(fleet, "dispatcher") ? "" : "; none dispatches");
    output_fact("Fleet held", record_text(fleet, "held"));
}

static void print_status(const json_t *status, const char *socket) {
    const json_t *host = json_object_get(status, "host");
    output_fact_format("Agent", "nighd %s, PID %" PRId64, record_text(status, "version") ?: "",
                       record_integer(status, "pid"));
    if (record_text(status, "keeper_outdated"))
        output_fact_format("Keeper", "outdated: %s", record_text(status, "keeper_outdated"));
    output_fact("Policy", record_text(status, "policy"));
    output_fact_format("Slots", "%" PRId64 " of %" PRId64 " in use", record_integer(status, "slots_used"),
                       record_integer(status, "slots"));
    if (record_integer(status, "backfilled") > 0)
        output_fact_format("Backfill", "%" PRId64 " more at idle weight",
                           record_integer(status, "backfilled"));
    print_fleet(status);
    print_job_counts(json_object_get(status, "jobs"));
    print_service_counts(json_object_get(status, "services"));
    print_results(json_object_get(status, "results"));
    print_justice(json_object_get(status, "justice"));
    if (record_flag(status, "draining"))
        output_fact("Draining", "no queued job starts until `nigh drain --off`");
    print_pressure(json_object_get(status, "pressure"));
    output_fact("Socket", socket);
    output_fact("State", record_text(status, "state_dir"));
    output_fact("Store error", record_text(status, "store_error"));
    output_fact_format("Cgroup", "%s%s", record_text(host, "cgroup") ?: "none",
                       record_flag(host, "hybrid") ? " (hybrid)" : "");
    output_fact_format("Controls", "CPU weights: %s, memory limits: %s, task limits: %s",
                       yes_or_no(host, "weights"), yes_or_no(host, "memory"), yes_or_no(host, "tasks"));
    output_fact("Measured by", record_text(host, "usage_source"));
    output_fact("eBPF error", record_text(host, "probes_error"));
}

static int status(Invocation *invocation) {
    json_auto_t *reply = NULL;
    Error error;
    if (client_call(&invocation->client, "Status", NULL, &reply, &error) < 0)
        return fail(&error);
    if (invocation->json)
        output_json(reply);
    else
        print_status(reply, invocation->client.socket);
    return EXIT_SUCCESS;
}

static int reload(Invocation *invocation) {
    json_auto_t *reply = NULL;
    Error error;
    if (client_call_patiently(&invocation->client, "Reload", NULL, &reply, &error) < 0)
        return fail(&error);
    const json_t *keys = json_object_get(reply, "need_restart");
    if (invocation->json)
        output_json(reply);
    for (size_t i = 0; !invocation->json && i < json_array_size(keys); i++)
        printf("The change of %s takes effect when the agent is restarted.\n",
               json_string_value(json_array_get(keys, i)));
    return EXIT_SUCCESS;
}

static int drain(Invocation *invocation) {
    bool off = invocation_option(invocation, "off"), wait = invocation_option(invocation, "wait");
    if (off && wait)
        return refuse("drain takes either --off or --wait");
    json_auto_t *request = must(json_pack("{sb sb}", "off", off, "wait", wait)), *reply = NULL;
    Error error;
    if (client_call_patiently(&invocation->client, "Drain", request, &reply, &error) < 0)
        return fail(&error);
    const json_t *services = json_object_get(reply, "services");
    int64_t running = record_integer(json_object_get(reply, "jobs"), "running") -
                      record_integer(services, "starting") - record_integer(services, "running");
    if (invocation->json)
        output_json(reply);
    else if (record_flag(reply, "draining"))
        printf("Draining, with %" PRId64 " running. No queued job starts until `nigh drain --off`.\n",
               MAX(running, 0));
    else
        puts("Not draining: queued jobs may start.");
    return EXIT_SUCCESS;
}

static int shut_down(Invocation *invocation) {
    bool keep_queued = invocation_option(invocation, "keep-queued");
    json_auto_t *request = must(json_pack("{sb}", "keep_queued", keep_queued)), *reply = NULL;
    CLEANUP(freep) char *text = json_print(request);
    Error error;
    if (client_call_with(&invocation->client, "Shutdown", (Arguments){text}, &reply, &error) < 0)
        return fail(&error);
    if (invocation->json)
        output_json(reply);
    return EXIT_SUCCESS;
}

const Command status_command = {
    .name = "status",
    .arguments = "[OPTION...]",
    .summary = "Show the state of the agent, its slots and your job counts",
    .examples = "nigh status\n"
                "nigh status --json | jq .jobs.queued\n",
    .run = status,
};

const Command reload_command = {
    .name = "reload",
    .arguments = "[OPTION...]",
    .summary = "Reload the agent's configuration",
    .details = "If the file has an error, the old settings stay in use. Only root and the\n"
               "agent's own user may do this.\n",
    .examples = "nigh reload\n",
    .run = reload,
};

const Command backup_command = {
    .name = "backup",
    .arguments = "FILE",
    .summary = "Back up the database and the logs, while the agent runs",
    .details = "The file holds the environment of every user's jobs, so only you can read it.\n"
               "An existing file is replaced only once the backup is complete. Only root and\n"
               "the agent's own user may do this. `nighd --restore FILE` restores it.\n",
    .examples = "nigh backup /var/backups/nigh\n",
    .min_words = 1,
    .max_words = 1,
    .run = command_execute,
};

const Command drain_command = {
    .name = "drain",
    .arguments = "[--wait | --off]",
    .summary = "Let running jobs finish, and start no more",
    .details = "Services go on, but one that ends is not started again meanwhile. Only root and\n"
               "the agent's own user may do this.\n",
    .options = OPTIONS({"wait", NULL, "return when no job is running"}, {"off", NULL, "start jobs again"}),
    .examples = "nigh drain --wait && nigh shutdown --keep-queued\n"
                "nigh drain --off\n",
    .run = drain,
};

const Command shutdown_command = {
    .name = "shutdown",
    .arguments = "[--keep-queued]",
    .summary = "Cancel all jobs, and stop the agent",
    .details = "It returns once the jobs, nigh-keeper and the cgroups are gone. Services are\n"
               "stopped, and the next agent starts them again. Only root and the agent's own\n"
               "user may do this.\n",
    .options = OPTIONS({"keep-queued", NULL, "leave queued jobs for the next agent"}),
    .examples = "nigh shutdown\n",
    .run = shut_down,
};
