#include "agent/views/metrics.h"

#include <inttypes.h>

#include "agent/rpc/methods.h"
#include "agent/services/report.h"
#include "agent/state/module.h"
#include "agent/views/status.h"
#include "base/text.h"
#include "store/bills.h"
#include "store/counters.h"
#include "store/requests.h"

void metric_print_head(FILE *out, const char *name, const char *help) {
    fprintf(out, "# HELP nigh_%s %s\n# TYPE nigh_%s %s\n", name, help, name,
            strstr(name, "_total") ? "counter" : "gauge");
}

void metric_print(FILE *out, const char *name, const char *help, double value) {
    metric_print_head(out, name, help);
    fprintf(out, "nigh_%s %.15g\n", name, value);
}

static void print_by_state(FILE *out, const char *name, const char *help, const int64_t *counts,
                           size_t first) {
    metric_print_head(out, name, help);
    for (size_t state = first; state < JOB_STATE_COUNT; state++)
        fprintf(out, "nigh_%s{state=\"%s\"} %" PRId64 "\n", name, job_state_names[state], counts[state]);
}

static void print_present(FILE *out, const Agent *agent, uid_t scope) {
    const Core *core = agent->core;
    int64_t jobs[JOB_STATE_COUNT];
    status_count_jobs(agent, scope, jobs);
    metric_print(out, "queue_depth", "Jobs that wait to start.", (double)jobs[JOB_QUEUED]);
    print_by_state(out, "jobs", "Jobs that are kept, by state.", jobs, JOB_QUEUED);
    metric_print(out, "slots", "The host's slots.", core->slots);
    metric_print(out, "slots_used", "The host's slots that jobs hold.", core->slots_held);
    metric_print(out, "memory_pressure", "1 while the host is too short of memory to start jobs.",
                 core->pressed);
}

static void print_services(FILE *out, const Agent *agent, uid_t scope) {
    int64_t services[SERVICE_STATE_COUNT];
    services_count(agent, scope, services);
    metric_print_head(out, "services", "Services, by state. Each is also one of the jobs.");
    for (size_t state = 0; state < SERVICE_STATE_COUNT; state++)
        fprintf(out, "nigh_services{state=\"%s\"} %" PRId64 "\n", service_state_names[state],
                services[state]);
}

static void print_totals(FILE *out, const int64_t *of) {
    print_by_state(out, "jobs_ended_total", "Jobs that have ended, by state.", &of[COUNTER_ENDED], JOB_DONE);
    metric_print(out, "results_needed_total", "Ended jobs whose subject came in.",
                 (double)(of[COUNTER_IN_TIME] + of[COUNTER_LATE]));
    metric_print(out, "results_in_time_total", "Needed results that were done before their window closed.",
                 (double)of[COUNTER_IN_TIME]);
    metric_print(out, "results_late_total", "Needed results that came late or never.",
                 (double)of[COUNTER_LATE]);
    metric_print(out, "cpu_seconds_total", "CPU time of ended jobs.", usec_to_seconds(of[COUNTER_CPU_USEC]));
    metric_print(out, "wasted_cpu_seconds_total",
                 "CPU time of jobs that were not done, late or never needed.",
                 usec_to_seconds(of[COUNTER_WASTED_USEC]));
    metric_print(out, "preemptions_total", "Times that a running job was frozen or requeued for another.",
                 (double)of[COUNTER_PREEMPTIONS]);
}

/* They are gauges, since an open request leaves them while a further job of it runs. */
static void print_requests(FILE *out, RequestTotals totals) {
    metric_print(out, "requests", "Needed requests that were served or missed.", (double)totals.requests);
    metric_print(out, "served", "Requests whose needed jobs were all in time.", (double)totals.served);
    if (totals.requests > 0)
        metric_print(out, "served_rate", "The share of those requests that were served.",
                     (double)totals.served / (double)totals.requests);
}

void metric_print_labelled(FILE *out, const char *name, const char *label, const char *bytes) {
    CLEANUP(freep) char *text = text_lossy(bytes);
    fprintf(out, "nigh_%s{%s=\"", name, label);
    for (const char *letter = text; *letter; letter++) {
        if (strchr("\\\"\n", *letter))
            fputc('\\', out);
        fputc(*letter == '\n' ? 'n' : *letter, out);
    }
    fputc('"', out);
}

static void print_resources(FILE *out, const Agent *agent) {
    for (int used = 0; used <= 1 && agent->config.resource_count > 0; used++) {
        const char *name = used ? "resources_used" : "resources";
        metric_print_head(out, name,
                          used ? "Counted resources that jobs hold." : "The host's counted resources.");
        for (size_t i = 0; i < agent->config.resource_count; i++) {
            const Resource *resource = core_find_resource(agent->core, agent->config.resources[i].stock.name);
            metric_print_labelled(out, name, "resource", resource->name);
            fprintf(out, "} %" PRId64 "\n", used ? resource->limit.used : resource->limit.capacity);
        }
    }
}

static void print_account_use(const char *account, const BillSums *sums, void *out) {
    if (!*account)
        return;
    metric_print_labelled(out, "account_cpu_seconds_total", "account", account);
    fprintf(out, "} %.15g\n", usec_to_seconds(sums->cpu_usec));
}

/* Only the caller's own, even for root: accounts are named after people. */
static void print_accounts(FILE *out, const Agent *agent, uid_t uid) {
    const User *user = core_find_user(agent->core, uid);
    metric_print_head(out, "account_jobs", "Your accounts' unfinished jobs, by state.");
    list_foreach (Account, account, user ? &user->accounts.named : &(List){}, of_user) {
        for (JobState state = JOB_QUEUED; account->holders > 0 && !state_is_ended(state); state++) {
            metric_print_labelled(out, "account_jobs", "account", account->name);
            fprintf(out, ",state=\"%s\"} %zu\n", job_state_names[state],
                    account->jobs[state] - account->hosted[state]);
        }
    }
    int64_t today = clock_usec(CLOCK_REALTIME) / USEC_PER_DAY;
    metric_print_head(out, "account_cpu_seconds_total",
                      "CPU time of your accounts' ended jobs, since midnight UTC.");
    store_visit_bill(agent->store, &(BillQuery){uid, today, today, BILL_BY_ACCOUNT}, print_account_use, out);
}

static int method_metrics(Call *call, const json_t *request, Error *error) {
    /* Root's token too: totals name no user and no job. */
    uid_t uid = call->client->identity.uid, scope = uid == 0 ? EVERY_USER : uid;
    CLEANUP(freep) char *text = NULL;
    size_t size;
    FILE *out = must(open_memstream(&text, &size));
    Counters counters = store_counters(call->agent->store, scope);
    print_present(out, call->agent, scope);
    print_services(out, call->agent, scope);
    print_requests(out, store_request_totals(call->agent->store, scope));
    print_totals(out, counters.of);
    print_resources(out, call->agent);
    print_accounts(out, call->agent, uid);
    fclose(out);
    return call_reply(call, json_pack("{s:s}", "text", text));
}

static const Method methods[] = {
    {"Metrics", method_metrics, STRINGS(NULL), .scope = SCOPE_METRICS},
    {},
};

const Module metrics_module = {.methods = methods};
