#include "agent/member/orders.h"

#include <inttypes.h>

#include "agent/fleet/link.h"
#include "agent/member/announcements.h"
#include "agent/member/attempt_report.h"
#include "agent/member/hosting.h"
#include "base/log.h"

static int64_t integer_of(const json_t *object, const char *key) {
    return json_integer_value(json_object_get(object, key));
}

static const char *text_of(const json_t *object, const char *key) {
    return json_string_value(json_object_get(object, key)) ?: "";
}

static Attempt *find_unfinished(Agent *agent, int64_t job, int64_t n) {
    Attempt *attempt = attempts_find(&agent->member->attempts, (JobId)job, n);
    return attempt && attempt->phase != ATTEMPT_OVER && !attempt->is_dropped ? attempt : NULL;
}

void orders_drop_dead(Agent *agent, const json_t *reply) {
    size_t i;
    const json_t *pair;
    json_array_foreach (json_object_get(reply, "dead"), i, pair) {
        Attempt *attempt = find_unfinished(agent, json_integer_value(json_array_get(pair, 0)),
                                           json_integer_value(json_array_get(pair, 1)));
        if (attempt)
            hosting_drop(agent, attempt);
    }
}

void orders_audit(Agent *agent, const json_t *reply) {
    Attempts *attempts = &agent->member->attempts;
    size_t i;
    const json_t *pair;
    json_array_foreach (json_object_get(reply, "live"), i, pair) {
        int64_t job = json_integer_value(json_array_get(pair, 0)),
                n = json_integer_value(json_array_get(pair, 1));
        if (job < (int64_t)FLEET_FIRST_ID || attempts_find(attempts, (JobId)job, n))
            continue;
        /* If its end is in the dispatcher's inbox already, that comes first, and counts. */
        Attempt *attempt = attempts_add(attempts, (JobId)job, n);
        attempt->report = report_lost(attempt, "its host has no record of it, so its result is unknown");
        attempt_set_phase(agent, attempts, attempt, ATTEMPT_OVER);
    }
}

static int read_start(Agent *agent, const Fetched *fetched, const json_t *item, Attempt *attempt,
                      Error *error) {
    int r = hidden_job_open(agent, fetched, item, &attempt->ordered, error);
    if (r < 0)
        return r;
    int64_t number = integer_of(item, "attempt");
    if (number < 1 || number > attempt->ordered->attempts_max)
        return error_set(error, ERANGE,
                         "attempt %" PRId64 " was ordered, but its retries and requeues permit only %" PRId64
                         "; the fleet's database was altered, or has lost commits",
                         number, attempt->ordered->attempts_max);
    attempt->number = (uint32_t)number;
    attempt->may_retry = json_is_true(json_object_get(item, "may_retry"));
    json_get_integer(item, "estimate_usec", 0, INT64_MAX / 4, &attempt->estimate_usec, &(Error){});
    hosting_set_need(agent, attempt, item);
    return 0;
}

static void take_start(Agent *agent, const Fetched *fetched, const json_t *item, usec_t now) {
    Member *self = agent->member;
    JobId job = (JobId)integer_of(item, "job");
    int64_t n = integer_of(item, "n");
    /* The order may have waited for longer than this host's lease. */
    bool is_live = n > 0 && integer_of(fetched_job(fetched, job), "n") == n;
    if (!is_live || self->mark.is_unsure || attempts_find(&self->attempts, job, n))
        return;
    Attempt *earlier = attempts_find_hosted(&self->attempts, job);
    if (earlier && !earlier->is_dropped)
        hosting_drop(agent, earlier);
    Attempt *attempt = attempts_add(&self->attempts, job, n);
    attempt->start_by = now + HAND_BACK_USEC;
    Error error;
    int r = read_start(agent, fetched, item, attempt, &error);
    if (r < 0)
        hosting_refuse(agent, attempt, r, &error);
    /* No other host would start it either. */
    if (r == -ERANGE)
        json_object_set_new(attempt->report, "is_final", json_true());
}

static void take_revision(Agent *agent, const Fetched *fetched, const json_t *item, Attempt *attempt) {
    HiddenJob *revision;
    Error error;
    int r = hidden_job_open(agent, fetched, item, &revision, &error);
    if (r < 0) {
        /* A later order names a later version. */
        log_write(r == -ESTALE ? LOG_DEBUG : LOG_WARNING, attempt->job, 0, "is not changed: %s",
                  error.message);
        return;
    }
    HiddenJob **place = attempt->phase == ATTEMPT_ORDERED ? &attempt->ordered : &attempt->revision;
    hidden_job_free(*place);
    *place = revision;
}

static void take_item(Agent *agent, const Fetched *fetched, const json_t *item, usec_t now) {
    const char *verb = text_of(item, "do");
    int64_t job = integer_of(item, "job");
    if (job < (int64_t)FLEET_FIRST_ID || job > (int64_t)JOB_ID_MAX)
        return;
    if (streq(verb, "start"))
        take_start(agent, fetched, item, now);
    else if (streq(verb, "announce"))
        announcements_take(agent, fetched, item);
    Attempt *attempt = find_unfinished(agent, job, integer_of(item, "n"));
    if (!attempt)
        return;
    if (streq(verb, "need")) {
        hosting_set_need(agent, attempt, item);
    } else if (streq(verb, "stop")) {
        hosting_stop(agent, attempt, text_of(item, "why"));
    } else if (streq(verb, "pause")) {
        attempt->is_paused = json_is_true(json_object_get(item, "paused"));
        attempt->is_unsaved = true;
    } else if (streq(verb, "revise")) {
        take_revision(agent, fetched, item, attempt);
    }
}

static void take_order(Agent *agent, const Fetched *fetched, const json_t *order, usec_t now) {
    Member *self = agent->member;
    const Membership *membership = fleet_membership(agent);
    int64_t number = integer_of(order, "number");
    char digits[24];
    snprintf(digits, sizeof(digits), "%" PRId64, number);
    SealKey key = membership_orders_key(membership);
    Seal seal = seal_make(&key, SEAL_PARTS("order", membership->host, digits, text_of(order, "body")));
    if (!seal_matches(&seal, text_of(order, "seal"))) {
        log_warning("order %s in the fleet's database is ignored: no dispatcher sealed it for this host",
                    digits);
        self->refused = self->refused ?: must(json_array());
        json_array_append_new(self->refused, json_integer(number));
        return;
    }
    if (number <= self->mark.seen)
        return;
    self->mark.seen = number;
    json_auto_t *body = json_loads(text_of(order, "body"), 0, NULL);
    size_t i;
    const json_t *item;
    json_array_foreach (json_object_get(body, "items"), i, item)
        take_item(agent, fetched, item, now);
}

void orders_take(Agent *agent, json_t *reply, usec_t now) {
    KnownOrigin *known = &agent->member->origin;
    json_auto_t *opened = must(json_object());
    if (known->digest)
        json_object_set(opened, known->digest, known->text);
    Fetched fetched = {json_object_get(reply, "jobs"), json_object_get(reply, "origins"), opened, known};
    size_t i;
    const json_t *order;
    json_array_foreach (json_object_get(reply, "orders"), i, order)
        take_order(agent, &fetched, order, now);
}
