/* Metrics on a host that is in a fleet. The usual series stay this host's own, so they add up over the hosts.
 * The fleet's jobs have series of their own, which every host gives alike, and no host gives one for each
 * other host. */
#include <inttypes.h>

#include "agent/fleet/users.h"
#include "agent/state/module.h"
#include "agent/totals/fleet_status.h"
#include "agent/totals/question.h"
#include "agent/views/metrics.h"

static void print_own(FILE *out, const char *name, const char *help, const char *host, bool value) {
    metric_print_head(out, name, help);
    metric_print_labelled(out, name, "host", host);
    fprintf(out, "} %d\n", value);
}

static void print_by_state(FILE *out, const char *name, const char *help, const json_t *counts,
                           const char *const *states) {
    metric_print_head(out, name, help);
    for (; *states; states++)
        fprintf(out, "nigh_%s{state=\"%s\"} %" PRId64 "\n", name, *states, total_of(counts, *states));
}

static void print_stock(FILE *out, const json_t *stock) {
    const json_t *slots = total_find_named(stock, "");
    metric_print(out, "fleet_slots", "The slots of the hosts that are up.", (double)total_of(slots, "count"));
    metric_print(out, "fleet_slots_used", "The slots that the fleet's jobs hold.",
                 (double)total_of(slots, "used"));
    for (int used = 0; used <= 1 && json_array_size(stock) > 1; used++) {
        const char *name = used ? "fleet_resources_used" : "fleet_resources";
        metric_print_head(out, name,
                          used ? "Counted resources that the fleet's jobs hold."
                               : "The counted resources of the hosts that are up.");
        for (size_t i = 0; i < json_array_size(stock); i++) {
            const json_t *row = json_array_get(stock, i);
            if (row == slots)
                continue;
            metric_print_labelled(out, name, "resource",
                                  json_string_value(json_object_get(row, "name")) ?: "");
            fprintf(out, "} %" PRId64 "\n", total_of(row, used ? "used" : "count"));
        }
    }
}

static void print_totals(FILE *out, const json_t *totals) {
    static const struct {
        const char *name, *key, *help;
        double unit;
    } series[] = {
        {"fleet_results_in_time_total", "in_time", "The fleet's needed results that were in time.", 1},
        {"fleet_results_late_total", "late", "The fleet's needed results that came late or never.", 1},
        {"fleet_cpu_seconds_total", "cpu_usec", "CPU time of the fleet's ended jobs.", USEC_PER_SEC},
        {"fleet_wasted_cpu_seconds_total", "wasted_usec",
         "CPU time of the fleet's jobs that were not done, late or never needed.", USEC_PER_SEC},
        {"fleet_preemptions_total", "preemptions", "Times that a job of the fleet gave way to another.", 1},
        {"fleet_requests", "requests", "The fleet's needed requests that were served or missed.", 1},
        {"fleet_served", "served", "The fleet's requests whose needed jobs were all in time.", 1},
    };
    print_by_state(out, "fleet_jobs_ended_total", "The fleet's jobs that have ended, by state.", totals,
                   &job_state_names[JOB_DONE]);
    for (size_t i = 0; i < COUNT_OF(series); i++)
        metric_print(out, series[i].name, series[i].help,
                     (double)total_of(totals, series[i].key) / series[i].unit);
}

static void print_accounts(FILE *out, const json_t *jobs, const json_t *use) {
    metric_print_head(out, "fleet_account_jobs", "Your accounts' unfinished jobs in the fleet, by state.");
    for (size_t i = 0; i < json_array_size(jobs); i++) {
        CLEANUP(freep) char *name = total_label(json_array_get(jobs, i));
        for (JobState state = JOB_QUEUED; name && !state_is_ended(state); state++) {
            metric_print_labelled(out, "fleet_account_jobs", "account", name);
            fprintf(out, ",state=\"%s\"} %" PRId64 "\n", job_state_names[state],
                    total_of(json_array_get(jobs, i), job_state_names[state]));
        }
    }
    metric_print_head(out, "fleet_account_cpu_seconds_total",
                      "CPU time of your accounts' ended attempts in the fleet, since midnight UTC.");
    for (size_t i = 0; i < json_array_size(use); i++) {
        CLEANUP(freep) char *name = total_label(json_array_get(use, i));
        metric_print_labelled(out, "fleet_account_cpu_seconds_total", "account", name ?: "");
        fprintf(out, "} %.15g\n", usec_to_seconds(total_of(json_array_get(use, i), "cpu_usec")));
    }
}

static void print_fleet(FILE *out, const json_t *answer) {
    const json_t *jobs = json_object_get(answer, "jobs");
    print_by_state(out, "fleet_hosts", "The fleet's hosts, by state.", json_object_get(answer, "hosts"),
                   fleet_host_states);
    metric_print(out, "fleet_held", "1 while the fleet is held, so that nothing starts.",
                 json_is_string(json_object_get(answer, "held")));
    metric_print(out, "fleet_queue_depth", "The fleet's jobs that wait to start.",
                 (double)total_of(jobs, job_state_names[JOB_QUEUED]));
    print_by_state(out, "fleet_jobs", "The fleet's jobs that are kept, by state.", jobs, job_state_names);
    print_stock(out, json_object_get(answer, "stock"));
    print_totals(out, json_object_get(answer, "totals"));
    print_accounts(out, json_object_get(answer, "account_jobs"), json_object_get(answer, "account_use"));
}

static void amend_metrics(Call *call, json_t *reply, const json_t *answer) {
    const Membership *membership = fleet_membership(call->agent);
    if (!membership)
        return;
    CLEANUP(freep) char *text = NULL;
    size_t size;
    FILE *out = must(open_memstream(&text, &size));
    fputs(json_string_value(json_object_get(reply, "text")), out);
    print_own(out, "fleet_connected", "1 while this host gets answers from the fleet's database.",
              membership->host, answer);
    print_own(out, "fleet_dispatcher", "1 on the host that dispatches the fleet's jobs.", membership->host,
              streq(json_string_value(json_object_get(answer, "dispatcher")) ?: "", membership->host));
    if (answer)
        print_fleet(out, answer);
    fclose(out);
    json_object_set_new(reply, "text", json_string(text));
}

static int route_metrics(Call *call, json_t *request, Error *error) {
    const char *owner = NULL;
    if (fleet_caller_name(call, &owner, error) == 0)
        return 0;
    uid_t uid = call->client->identity.uid;
    return totals_ask(call, (TotalsQuestion){"metrics", uid == 0 ? EVERY_USER : uid,
                                             json_pack("{s:s*}", "owner", owner), amend_metrics, true});
}

static const Route routes[] = {
    {"Metrics", route_metrics},
    {},
};

const Module fleet_metrics_module = {.routes = routes};
