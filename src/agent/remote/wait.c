/* The fleet's part in Wait and MarkWaited. The method itself holds the call and counts this host's own jobs.
 *
 * A wait has its jobs counted, follows the news until enough have ended, and then fetches the outcomes that
 * its reply names. One question for news serves all waits. Whatever fails for want of the database is asked
 * again. All these questions go over one connection, and so are answered in order. */
#include <inttypes.h>

#include "agent/exec/caller.h"
#include "agent/fleet/link.h"
#include "agent/member/step_aside.h"
#include "agent/remote/news.h"
#include "agent/remote/row.h"
#include "agent/remote/tally.h"
#include "agent/state/module.h"
#include "format/spec.h"

/* For so long, what an earlier agent's clients waited for stays needed, so that they can come back. */
#define COMEBACK_USEC (5 * USEC_PER_SEC)

typedef struct FleetWaits {
    List all;
    uint64_t first_number, last_number;
    usec_t retry_at;

    int64_t round; /* of the news that has been taken in */
    uint64_t rings, returns;
    bool lacks_news, asks_for_news;
    /* The fleet drops the waiters of a host that it has given up, and a restored backup has other news. So
     * the waits are counted again, but only after the news, which still tells of jobs that are forgotten. */
    bool has_returned;
    Error problem; /* empty unless the latest question failed */

    /* The table `waiters` has rows of waits that are over. */
    bool owes_release, asks_for_release;
    usec_t comeback_until;
} FleetWaits;

typedef enum Step {
    STEP_COUNT,
    STEP_FOLLOW,
    STEP_NAME,
    STEP_OVER,
} Step;

typedef struct FleetWait {
    Call *call;
    uint64_t number;
    json_t *question; /* for nigh.call_wait */
    Step step;
    bool is_asking, any, is_registered, has_been_counted;
    WaitTally tally;
    JobIds aside; /* the jobs that it holds up */
    json_t *span; /* what `all` has covered */
    Link link;
} FleetWait;

/* It may outlast its wait. */
typedef struct Asked {
    Agent *agent;
    uint64_t number;
} Asked;

static void fleet_wait_free(void *state) {
    FleetWait *wait = state;
    FleetWaits *self = wait->call->agent->fleet_waits;
    self->owes_release |= wait->is_registered;
    list_remove(&self->all, &wait->link);
    step_back(wait->call->agent, &wait->aside);
    json_decref(wait->question);
    json_decref(wait->span);
    tally_clear(&wait->tally);
    free(wait);
}

/* Returns whether the question has been answered. */
static bool note_result(FleetWaits *self, int r, const Error *error) {
    self->problem = r < 0 ? *error : (Error){};
    if (r < 0)
        self->retry_at = agent_now() + NEWS_RETRY_USEC;
    return r >= 0;
}

static void ask(Agent *agent, const char *name, json_t *body, Answered answered, void *userdata) {
    Error error;
    int r = fleet_request(agent, name, body, answered, userdata, &error);
    if (r < 0)
        answered(userdata, r, NULL, &error);
}

/* NULL if the wait has gone, or the question has failed. */
static FleetWait *take_answer(Asked *asked, int r, const Error *error) {
    Asked copy = *asked;
    free(asked);
    FleetWaits *self = copy.agent->fleet_waits;
    list_foreach (FleetWait, wait, &self->all, link) {
        if (wait->number != copy.number)
            continue;
        wait->is_asking = false;
        if (r >= 0 || fleet_failure_may_pass(r))
            return note_result(self, r, error) ? wait : NULL;
        call_fail(wait->call, r, error);
        break;
    }
    return NULL;
}

static bool is_anyone_following(const FleetWaits *self) {
    list_foreach (FleetWait, wait, &self->all, link) {
        if (wait->step == STEP_FOLLOW)
            return true;
    }
    return false;
}

static void on_counted(void *asked, int r, json_t *answer, const Error *failure) {
    FleetWait *wait = take_answer(asked, r, failure);
    if (!wait)
        return;
    Call *call = wait->call;
    FleetWaits *self = call->agent->fleet_waits;
    JobId missing = (JobId)fleet_row_number(answer, "missing", JOB_ID_MAX);
    Error error;
    if (missing > 0) {
        call_fail(call, call_lacks_job(call, missing, &error), &error);
        return;
    }
    if (!wait->has_been_counted) {
        wait->tally.share.count = wait->tally.share.remaining = 0;
        wait->span = json_incref(json_object_get(answer, "span"));
    }
    wait->has_been_counted = true;
    tally_add_answer(&wait->tally, answer);
    if (wait->aside.count == 0 && wait->tally.share.remaining > 0)
        wait->aside = step_aside(call);
    int64_t round = fleet_row_number(answer, "round", INT64_MAX);
    self->has_returned &= is_anyone_following(self);
    self->round = is_anyone_following(self) ? MIN(self->round, round) : round;
    self->lacks_news = true;
    wait->step = STEP_FOLLOW;
    if ((r = call_charge(call, wait->tally.jobs.count * sizeof(JobChange), &error)) < 0)
        call_fail(call, r, &error);
}

static json_t *outcome_among(Agent *agent, const json_t *rows, JobChange end) {
    json_t *outcome = NULL;
    for (size_t i = 0; i < json_array_size(rows); i++)
        if (request_fleet_id(json_array_get(rows, i)) == end.id &&
            fleet_outcome(agent, json_array_get(rows, i), &outcome, &(Error){}) >= 0)
            return outcome;
    return must(json_pack("{s:I, s:s, s:s, s:n, s:n, s:n}", "id", (json_int_t)end.id, "state",
                          job_state_names[end.state], "reason", "the fleet no longer keeps it", "exit_code",
                          "signal", "host"));
}

static void finish(FleetWait *wait, const json_t *rows) {
    Agent *agent = wait->call->agent;
    WaitTally *tally = &wait->tally;
    tally->share.failures = json_array();
    for (size_t i = 0; i < tally->failure_count; i++)
        json_array_append_new(tally->share.failures, outcome_among(agent, rows, tally->failures[i]));
    if (wait->any && tally->first.id > 0)
        tally->share.first = outcome_among(agent, rows, tally->first);
    tally->share.is_over = true;
    wait->step = STEP_OVER;
}

static void on_named(void *asked, int r, json_t *answer, const Error *error) {
    FleetWait *wait = take_answer(asked, r, error);
    if (wait)
        finish(wait, json_object_get(answer, "rows"));
}

static json_t *ids_to_name(const FleetWait *wait) {
    json_t *ids = json_array();
    for (size_t i = 0; i < wait->tally.failure_count; i++)
        json_array_append_new(ids, json_integer((json_int_t)wait->tally.failures[i].id));
    if (wait->any && wait->tally.first.id > 0)
        json_array_append_new(ids, json_integer((json_int_t)wait->tally.first.id));
    return ids;
}

static json_t *question_with_ids(const FleetWait *wait, json_t *ids) {
    json_t *body = must(json_copy(wait->question));
    json_object_del(body, "all");
    json_object_update_new(body, json_pack("{s:o, s:b}", "ids", ids, "again", true));
    return body;
}

/* The wait may be gone afterwards. */
static void ask_for(FleetWait *wait) {
    Agent *agent = wait->call->agent;
    Asked *asked = NEW(Asked);
    *asked = (Asked){agent, wait->number};
    wait->is_asking = true;
    if (wait->step == STEP_NAME)
        ask(agent, "outcomes", question_with_ids(wait, ids_to_name(wait)), on_named, asked);
    else if (wait->has_been_counted)
        ask(agent, "wait", question_with_ids(wait, tally_unfinished_ids(&wait->tally)), on_counted, asked);
    else
        ask(agent, "wait", json_incref(wait->question), on_counted, asked);
}

static void advance(FleetWaits *self, FleetWait *wait, usec_t now) {
    WaitShare *share = &wait->tally.share;
    if (wait->step == STEP_FOLLOW && (share->remaining == 0 || (wait->any && wait->tally.first.id > 0))) {
        wait->step = STEP_NAME;
        if (wait->tally.failure_count == 0 && !wait->any)
            finish(wait, NULL);
    }
    share->problem = self->problem.message[0] && wait->step != STEP_OVER ? self->problem.message : NULL;
    share->is_changing = !share->problem && (!wait->has_been_counted || wait->step == STEP_NAME);
    /* Its client must not take it for over. */
    if (share->problem && !wait->has_been_counted)
        share->count = share->remaining =
            MAX((int64_t)json_array_size(json_object_get(wait->question, "ids")), 1);
    if ((wait->step == STEP_COUNT || wait->step == STEP_NAME) && !wait->is_asking && now >= self->retry_at)
        ask_for(wait);
}

static void on_news(void *userdata, int r, json_t *answer, const Error *error) {
    FleetWaits *self = ((Agent *)userdata)->fleet_waits;
    self->asks_for_news = false;
    if (r < 0 && !fleet_failure_may_pass(r)) {
        list_foreach (FleetWait, wait, &self->all, link) {
            if (wait->step == STEP_FOLLOW)
                call_fail(wait->call, r, error);
        }
        return;
    }
    if (!note_result(self, r, error)) {
        self->lacks_news = true;
        return;
    }
    CLEANUP(job_changes_clear) JobChanges news = job_changes_read(json_object_get(answer, "jobs"));
    self->round = fleet_row_number(answer, "round", INT64_MAX);
    list_foreach (FleetWait, wait, &self->all, link) {
        if (wait->step != STEP_FOLLOW)
            continue;
        tally_take_news(&wait->tally, &news);
        if (wait->tally.share.remaining > 0 &&
            (self->has_returned || json_is_true(json_object_get(answer, "gap"))))
            wait->step = STEP_COUNT;
    }
    self->has_returned = false;
}

static void follow_news(Agent *agent, FleetWaits *self, usec_t now) {
    news_want(agent);
    if (!self->lacks_news || self->asks_for_news || now < self->retry_at)
        return;
    self->lacks_news = false;
    self->asks_for_news = true;
    ask(agent, "changes", json_pack("{s:I}", "after", (json_int_t)self->round), on_news, agent);
}

static void on_released(void *userdata, int r, json_t *answer, const Error *error) {
    FleetWaits *self = ((Agent *)userdata)->fleet_waits;
    self->asks_for_release = false;
    if (fleet_failure_may_pass(r))
        self->owes_release = !note_result(self, r, error);
}

static void release(Agent *agent, FleetWaits *self) {
    json_t *open = json_array();
    list_foreach (FleetWait, wait, &self->all, link) {
        if (wait->is_registered)
            json_array_append_new(open, json_integer((json_int_t)wait->number));
    }
    self->owes_release = false;
    self->asks_for_release = true;
    ask(agent, "release_waiters",
        json_pack("{s:o, s:I}", "open", open, "spare_below",
                  (json_int_t)(self->comeback_until > 0 ? self->first_number : 0)),
        on_released, agent);
}

static usec_t fleet_waits_settle(Agent *agent, usec_t now) {
    FleetWaits *self = agent->fleet_waits;
    if (!agent->is_in_fleet && self->all.count == 0)
        return USEC_NEVER;
    if (self->returns != news_returns(agent)) {
        self->retry_at = 0;
        self->has_returned = true;
    }
    self->returns = news_returns(agent);
    if (self->all.count == 0)
        self->problem.message[0] = '\0';
    self->lacks_news |= self->rings != news_rings(agent);
    self->rings = news_rings(agent);
    list_foreach (FleetWait, wait, &self->all, link) {
        advance(self, wait, now);
    }
    if (is_anyone_following(self))
        follow_news(agent, self, now);
    if (self->comeback_until > 0 && now >= self->comeback_until) {
        self->comeback_until = 0;
        self->owes_release = true;
    }
    if (self->owes_release && !self->asks_for_release && now >= self->retry_at && fleet_is_linked(agent))
        release(agent, self);
    return MIN(self->retry_at > now ? self->retry_at : USEC_NEVER, self->comeback_until ?: USEC_NEVER);
}

static void add_span(Call *call, json_t *reply) {
    const FleetWait *wait = call->fleet.state;
    if (!wait->span)
        return;
    json_t *span = json_object();
    for (const char *const *key = STRINGS("after", "through", "mark"); *key; key++)
        json_object_set_new(
            span, *key,
            json_integer(MAX(fleet_row_number(wait->span, *key, JOB_ID_MAX), (int64_t)FLEET_FIRST_ID - 1)));
    json_object_set_new(reply, "fleet", span);
}

static bool flag(const json_t *request, const char *key) {
    return json_is_true(json_object_get(request, key));
}

/* Takes the question. */
static void fleet_wait_new(Call *call, const json_t *request, json_t *question) {
    FleetWaits *self = call->agent->fleet_waits;
    const Job *caller = call_find_caller(call);
    bool is_fleets_job = caller && id_is_fleets(caller->id);
    FleetWait *wait = NEW(FleetWait);
    *wait = (FleetWait){call, ++self->last_number, question, .any = flag(request, "any"),
                        .is_registered = flag(request, "needed") || is_fleets_job};
    json_object_update_new(question, json_pack("{s:I, s:b, s:b, s:b}", "wait", (json_int_t)wait->number,
                                               "needed", flag(request, "needed"), "all", flag(request, "all"),
                                               "skip_missing", flag(request, "skip_missing")));
    if (is_fleets_job)
        json_object_set_new(question, "caller", json_integer((json_int_t)caller->id));
    wait->tally.share.is_changing = true;
    list_append(&self->all, &wait->link);
    call->fleet.state = wait;
    call->fleet.free_state = fleet_wait_free;
    call->fleet.amend = add_span;
}

static int route_wait(Call *call, json_t *request, Error *error) {
    CLEANUP(job_ids_clear) JobIds ids = {};
    json_auto_t *local_ids = NULL;
    bool all = flag(request, "all");
    if (json_array_size(json_object_get(request, "ids")) > BATCH_JOBS_MAX ||
        (!all && !request_split_ids(request, &local_ids, &ids)))
        return ROUTE_ON;
    if (!call->fleet.state) {
        json_t *question = NULL;
        int r = call_begin_question(call, all ? call->client->identity.uid : client_scope(call->client),
                                    &question, error);
        if (r <= 0)
            return r == -ENOENT ? ROUTE_ON : r;
        if (!all)
            json_object_set_new(question, "ids", job_ids_to_json(&ids));
        fleet_wait_new(call, request, question);
    }
    json_auto_t *local = must(json_copy(request));
    if (!all)
        json_object_set(local, "ids", local_ids);
    return wait_with_share(call, local, &((FleetWait *)call->fleet.state)->tally.share, error);
}

static int route_mark_waited(Call *call, json_t *request, Error *error) {
    int64_t through = 0;
    json_t *body = NULL, *reply = NULL;
    int r = json_get_integer(request, "fleet_through", 0, JOB_ID_MAX, &through, error);
    if (r <= 0 || !id_is_fleets((JobId)through))
        return r < 0 ? r : ROUTE_ON;
    if ((r = call_begin_question(call, call->client->identity.uid, &body, error)) <= 0)
        return r;
    json_object_set_new(body, "through", json_integer(through));
    r = fleet_ask(call, "mark_waited", body, &reply, error);
    return r <= 0 ? r : ROUTE_ON;
}

static int fleet_waits_restore(Agent *agent, Error *error) {
    FleetWaits *self = agent->fleet_waits;
    self->first_number = self->last_number = (uint64_t)clock_usec(CLOCK_REALTIME);
    self->comeback_until = agent_now() + COMEBACK_USEC;
    return 0;
}

static const Route routes[] = {{"Wait", route_wait}, {"MarkWaited", route_mark_waited}, {}};

const Module fleet_waits_module = {
    .state = {offsetof(Agent, fleet_waits), sizeof(FleetWaits)},
    .routes = routes,
    .restore = fleet_waits_restore,
    .settle = fleet_waits_settle,
};
