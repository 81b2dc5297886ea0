#include "agent/totals/fleet_status.h"

#include "agent/state/module.h"
#include "agent/totals/question.h"

const char *const fleet_host_states[] = {"up", "draining", "unreachable", "invited", NULL};

static void add_seconds(json_t *row, const char *key, usec_t usec) {
    json_object_set_new(row, key,
                        json_real(json_number_value(json_object_get(row, key)) + usec_to_seconds(usec)));
}

static void add_results(json_t *results, const json_t *totals) {
    total_add(results, "needed", total_of(totals, "in_time") + total_of(totals, "late"));
    for (const char *const *key = STRINGS("in_time", "late", "requests", "served"); *key; key++)
        total_add(results, *key, total_of(totals, *key));
    add_seconds(results, "cpu_s", total_of(totals, "cpu_usec"));
    add_seconds(results, "wasted_cpu_s", total_of(totals, "wasted_usec"));
    int64_t requests = total_of(results, "requests");
    if (requests > 0)
        json_object_set_new(results, "served_rate",
                            json_real((double)total_of(results, "served") / (double)requests));
}

static void describe_fleet(json_t *fleet, const Core *core, const json_t *answer) {
    const json_t *elsewhere = total_find_named(json_object_get(answer, "stock"), "");
    json_t *hosts = must(json_object());
    for (const char *const *state = fleet_host_states; *state; state++)
        total_add(hosts, *state, total_of(json_object_get(answer, "hosts"), *state));
    json_object_set_new(fleet, "hosts", hosts);
    total_add(fleet, "slots", core->slots + total_of(elsewhere, "count"));
    total_add(fleet, "slots_used", core->slots_held + total_of(elsewhere, "used"));
    json_put_bytes(fleet, "dispatcher", json_string_value(json_object_get(answer, "dispatcher")));
    json_put_bytes(fleet, "held", json_string_value(json_object_get(answer, "held")));
}

static void amend_status(Call *call, json_t *status, const json_t *answer) {
    const Membership *membership = fleet_membership(call->agent);
    json_t *fleet = must(json_pack("{s:s}", "host", membership ? membership->host : ""));
    json_object_set_new(status, "fleet", fleet);
    if (!answer)
        return;
    describe_fleet(fleet, call->agent->core, answer);
    for (const char *const *state = job_state_names; *state; state++)
        total_add(json_object_get(status, "jobs"), *state, total_of(json_object_get(answer, "jobs"), *state));
    if (json_is_object(json_object_get(status, "results")))
        add_results(json_object_get(status, "results"), json_object_get(answer, "totals"));
}

static int route_status(Call *call, json_t *request, Error *error) {
    uid_t scope = call->client->subject ? call->client->identity.uid : client_scope(call->client);
    return totals_ask(call, (TotalsQuestion){"status", scope, .amend = amend_status, .amends_failure = true});
}

static const Route routes[] = {
    {"Status", route_status},
    {},
};

const Module fleet_status_module = {.routes = routes};
