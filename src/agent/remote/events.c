/* Makes events of the fleet's news, for as long as anyone here reads events. A reader who comes later is
 * first given the news that has gathered, as far as the fleet still has it. */
#include "agent/rpc/events.h"

#include "agent/fleet/link.h"
#include "agent/remote/news.h"
#include "agent/remote/row.h"
#include "agent/rpc/subscription.h"
#include "agent/state/module.h"
#include "format/units.h"

/* A client that polls is away for a moment between its calls. */
#define LINGER_USEC (30 * USEC_PER_SEC)

typedef struct FleetEvents {
    usec_t started_at;
    int64_t round; /* of the news that has been taken in, or -1 */
    uint64_t rings;
    bool lacks_news, is_asking, follows;
    json_t *held; /* an answer whose users are being looked up */
    usec_t wanted_until, retry_at;
    Error problem; /* empty unless the latest question failed */
    List calls;    /* that wait for it to catch up */
} FleetEvents;

static void add_event(Agent *agent, const json_t *item) {
    static const char *const types[] = {"submitted", "state", "proximity", "ready", "late", NULL};
    int type = name_index(types, json_string_value(json_object_get(item, "type")) ?: "");
    FleetJob job;
    if (type < 0 || fleet_job_read(item, &job, &(Error){}) < 0)
        return;
    CLEANUP(freep) char *subject = row_label(item, "subject");
    json_t *details = json_pack("{s:s, s:s?, s:s?, s:s}", "user", job.user, "host", job.host, "why",
                                json_string_value(json_object_get(item, "why")), "at",
                                format_timestamp(row_moment(item, "at")).text);
    events_add(agent->events, (Event){types[type], fleet_user_uid(agent, job.user), job.id, job.state,
                                      .proximity = row_proximity(item, "proximity"), .subject = subject,
                                      .details = details});
    /* A job without a subject is ready once it is done. */
    if (streq(types[type], "state") && job.state == JOB_DONE && !subject)
        events_add(agent->events,
                   (Event){"ready", fleet_user_uid(agent, job.user), job.id, job.state, WHY_EXITED,
                           proximity_names[PROXIMITY_NEAR], .details = json_copy(details)});
}

static void release_calls(FleetEvents *self) {
    self->follows = true;
    calls_resume(&self->calls);
}

static void take_held(Agent *agent, usec_t now) {
    FleetEvents *self = agent->fleet_events;
    const json_t *items = json_object_get(self->held, "items");
    if (!self->held || !rows_have_known_users(agent, items))
        return;
    if (json_is_true(json_object_get(self->held, "gap")))
        events_note_gap(agent->events);
    for (size_t i = 0; i < json_array_size(items); i++)
        add_event(agent, json_array_get(items, i));
    self->round = fleet_row_number(self->held, "round", INT64_MAX);
    json_decref(TAKE(self->held));
    release_calls(self);
}

static void on_news(void *userdata, int r, json_t *answer, const Error *error) {
    Agent *agent = userdata;
    FleetEvents *self = agent->fleet_events;
    self->is_asking = false;
    self->problem = r < 0 ? *error : (Error){};
    if (r >= 0) {
        self->held = json_incref(answer);
        take_held(agent, agent_now());
        return;
    }
    self->lacks_news = true;
    self->retry_at = agent_now() + NEWS_RETRY_USEC;
    release_calls(self);
}

static usec_t fleet_events_settle(Agent *agent, usec_t now) {
    FleetEvents *self = agent->fleet_events;
    if (!agent->is_in_fleet && self->calls.count == 0)
        return USEC_NEVER;
    if (self->calls.count > 0 || events_are_awaited(agent->events) || subscriptions_exist(agent))
        self->wanted_until = now + LINGER_USEC;
    if (now >= self->wanted_until) {
        self->follows = false;
        return USEC_NEVER;
    }
    news_want(agent);
    self->lacks_news |= self->rings != news_rings(agent);
    self->rings = news_rings(agent);
    if (self->lacks_news && !self->is_asking && !self->held && now >= self->retry_at) {
        self->lacks_news = false;
        self->is_asking = true;
        Error error;
        json_t *body = json_pack("{s:I, s:I, s:i}", "after", (json_int_t)self->round, "age_usec",
                                 (json_int_t)(now - self->started_at), "most", EVENTS_KEPT / 2);
        int r = fleet_request(agent, "events", body, on_news, agent, &error);
        if (r < 0)
            on_news(agent, r, NULL, &error);
    }
    return MIN(self->wanted_until, self->retry_at > now ? self->retry_at : USEC_NEVER);
}

static void add_problem(Call *call, json_t *reply) {
    const Error *problem = &call->agent->fleet_events->problem;
    json_put_bytes(reply, "problem", problem->message[0] ? problem->message : NULL);
}

static int route_reader(Call *call, json_t *request, Error *error) {
    FleetEvents *self = call->agent->fleet_events;
    self->wanted_until = agent_now() + LINGER_USEC;
    call->fleet.amend = add_problem;
    if (self->follows)
        return ROUTE_ON;
    self->lacks_news = true;
    return call_postpone(call, &self->calls);
}

static int fleet_events_restore(Agent *agent, Error *error) {
    agent->fleet_events->started_at = agent_now();
    agent->fleet_events->round = -1;
    return 0;
}

static void fleet_events_free(Agent *agent) {
    json_decref(agent->fleet_events->held);
}

static const Route routes[] = {{"Events", route_reader}, {"Subscribe", route_reader}, {}};

const Module fleet_events_module = {
    .state = {offsetof(Agent, fleet_events), sizeof(FleetEvents)},
    .routes = routes,
    .restore = fleet_events_restore,
    .free = fleet_events_free,
    .settle = fleet_events_settle,
    .fleet_users_known = take_held,
};
