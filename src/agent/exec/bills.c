#include "agent/exec/bills.h"

#include "agent/exec/run.h"
#include "agent/fleet/link.h"
#include "agent/state/module.h"
#include "format/json.h"
#include "format/units.h"
#include "plan/charge.h"

const char *const bill_key_names[] = {"user", "pool", "day", "month", "account", "host", NULL};

Charge run_charge(const Run *run) {
    const Pool *pool = job_pool(run->agent->core, run->job);
    int64_t price = run->job->terms.hosted ? run->agent->config.host_price : run->job->progress.price;
    usec_t cpu_usec = run->end.usage.cpu_usec;
    Charge charge = {};
    if ((price == 0 && !run->job->account->name) || cpu_usec <= 0)
        return charge;
    snprintf(charge.pool, sizeof(charge.pool), "%s", pool ? pool->terms.name : "");
    charge.sums = (BillSums){1, cpu_usec, charge_for(cpu_usec, price),
                             charge_for(cpu_usec, pool ? pool->terms.price : price)};
    return charge;
}

void bills_note_progress(Agent *agent, const StoredJob *stored) {
    const Job *job = core_find_job(agent->core, stored->id);
    const Run *run = job ? job->run : NULL;
    /* The dispatcher bills a fleet's attempts. */
    if (run && !job->terms.hosted && run->has_end && run->charge.sums.attempts > 0)
        store_add_charge(agent->store, stored, run->charge.pool, job->account->name,
                         (run->end.ended_at + wall_offset()) / USEC_PER_DAY, &run->charge.sums);
}

static int read_day(const json_t *request, const char *key, int64_t *ret, Error *error) {
    CLEANUP(freep) char *text = NULL;
    int r = json_get_bytes(request, key, &text, error);
    if (r <= 0)
        return r;
    struct tm date = {};
    const char *end = strptime(text, "%Y-%m-%d", &date);
    int day_of_month = date.tm_mday;
    time_t seconds = timegm(&date);
    if (!end || *end || date.tm_mday != day_of_month || seconds < 0)
        return error_set(error, EINVAL, "%s: \"%s\" is not a date such as 2026-12-25", key,
                         format_excerpt(text).text);
    *ret = seconds * USEC_PER_SEC / USEC_PER_DAY;
    return 0;
}

int bill_read_query(const Call *call, const json_t *request, BillQuery *query, Error *error) {
    *query = (BillQuery){.uid = client_scope(call->client), .last_day = INT64_MAX};
    CLEANUP(freep) char *by = NULL;
    int key = BILL_BY_USER, r = json_get_bytes(request, "by", &by, error);
    if (r > 0 && (r = parse_choice(by, bill_key_names, &key, error)) < 0)
        return error_prefix(error, r, "by");
    query->key = (BillKey)key;
    if (key == BILL_BY_HOST && !call->agent->is_in_fleet)
        return error_set(error, EINVAL, "by: this host is in no fleet, so there is only one host");
    if (r >= 0)
        r = read_day(request, "from", &query->first_day, error);
    if (r >= 0)
        r = read_day(request, "to", &query->last_day, error);
    if (r >= 0 && query->first_day > query->last_day)
        return error_set(error, EINVAL, "the period ends before it begins; swap from and to");
    return r;
}

json_t *bill_sums_to_json(const BillSums *sums) {
    return must(json_pack("{s:I, s:f, s:I, s:I, s:I}", "attempts", (json_int_t)sums->attempts, "cpu_s",
                          usec_to_seconds(sums->cpu_usec), "charge", (json_int_t)sums->charge,
                          "static_charge", (json_int_t)sums->static_charge, "gain",
                          (json_int_t)(sums->static_charge - sums->charge)));
}

typedef struct Bill {
    BillKey key;
    json_t *rows;
    const Membership *membership;
    BillSums total;
} Bill;

static void add_row(const char *key, const BillSums *sums, void *userdata) {
    Bill *bill = userdata;
    json_t *row = must(json_object());
    if (bill->key == BILL_BY_USER)
        json_object_set_new(row, "uid", json_integer(strtoll(key, NULL, 10)));
    else if (bill->key == BILL_BY_HOST)
        json_put_bytes(row, "host", bill->membership->host);
    else
        json_put_bytes(row, bill_key_names[bill->key], *key ? key : NULL);
    json_object_update_new(row, bill_sums_to_json(sums));
    json_array_append_new(bill->rows, row);
    bill->total.attempts += sums->attempts;
    bill->total.cpu_usec += sums->cpu_usec;
    bill->total.charge += sums->charge;
    bill->total.static_charge += sums->static_charge;
}

static int method_bill(Call *call, const json_t *request, Error *error) {
    BillQuery query;
    int r = bill_read_query(call, request, &query, error);
    if (r < 0)
        return r;
    json_auto_t *rows = must(json_array());
    Bill bill = {query.key, rows, fleet_membership(call->agent)};
    if (store_visit_bill(call->agent->store, &query, add_row, &bill) < 0)
        return error_set(error, EIO, "cannot read the bills: %s", store_last_error(call->agent->store));
    return call_reply(call, json_pack("{s:s, s:O, s:o, s:I}", "by", bill_key_names[query.key], "rows", rows,
                                      "total", bill_sums_to_json(&bill.total), "revenue",
                                      (json_int_t)bill.total.charge));
}

static const Method methods[] = {
    {"Bill", method_bill, STRINGS("from", "to", "by")},
    {},
};

const Module bills_module = {.methods = methods};
