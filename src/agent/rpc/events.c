#include "agent/rpc/events.h"

#include "agent/rpc/methods.h"
#include "agent/state/module.h"
#include "api/names.h"
#include "format/membership.h"
#include "format/units.h"
#include "format/why.h"

/* Numbering starts at the wall clock's microseconds, so a cursor from an earlier agent is not in the ring. */
struct Events {
    uint64_t origin, start, end; /* cursors; it holds the events after `start`, through `end` */
    uint64_t written_after;      /* those of the open transaction come after this cursor */
    List calls;
    Event ring[EVENTS_KEPT];
};

static const char gap_type[] = "missed";

/* Counted from the origin, so that a quiet agent touches few of the ring's pages. */
static size_t place(const Events *events, uint64_t sequence) {
    return (sequence - events->origin) % EVENTS_KEPT;
}

static void event_clear(Event *event) {
    free(event->subject);
    json_decref(event->details);
}

static int events_restore(Agent *agent, Error *error) {
    Events *events = agent->events;
    events->origin = events->start = events->end = (uint64_t)clock_usec(CLOCK_REALTIME);
    return 0;
}

void events_add(Events *events, Event event) {
    if (events->end - events->start == EVENTS_KEPT)
        event_clear(&events->ring[place(events, ++events->start)]);
    event.subject = string_copy(event.subject);
    event.at = clock_usec(CLOCK_REALTIME);
    events->ring[place(events, ++events->end)] = event;
}

void events_note_gap(Events *events) {
    events_add(events, (Event){gap_type, EVERY_USER});
}

bool events_are_awaited(const Events *events) {
    return events->calls.count > 0;
}

uint64_t events_end(const Events *events) {
    return events->end;
}

static void events_rewind(Events *events, uint64_t cursor) {
    for (; events->end > MAX(cursor, events->start); events->end--)
        event_clear(&events->ring[place(events, events->end)]);
    events->start = MIN(events->start, cursor);
    events->end = cursor;
}

static void note_job(Agent *agent, const char *type, const Job *job, const JobProgress *progress) {
    const Subject *subject = job->window ? job->window->subject : NULL;
    events_add(agent->events, (Event){type, job->user->uid, job->id, progress->state, progress->why,
                                      proximity_names[progress->proximity], subject ? subject->name : NULL});
}

void events_note_submissions(Agent *agent) {
    events_note_new_jobs(agent, transaction_stored_through(agent) + 1, store_next_id(agent->store));
}

void events_note_new_jobs(Agent *agent, JobId first, JobId end) {
    for (JobId id = first; id < end; id++) {
        const Job *job = core_find_job(agent->core, id);
        if (!job)
            continue;
        /* It may have started since, which is the next event. */
        const JobProgress *now = &job->progress;
        JobProgress queued = {.state = JOB_QUEUED, .why = WHY_NO_SLOT, .proximity = now->proximity};
        note_job(agent, "submitted", job, now->state == JOB_QUEUED ? now : &queued);
    }
}

void events_note_progress(Agent *agent, const StoredJob *stored) {
    const Job *job = core_find_job(agent->core, stored->id);
    if (!job || job->terms.hosted)
        return;
    const JobProgress *old = &stored->progress, *new = &job->progress;
    if (new->proximity != old->proximity)
        note_job(agent, "proximity", job, new);
    if (new->state != old->state || new->attempt != old->attempt)
        note_job(agent, "state", job, new);
}

void events_note_context(Agent *agent, const Subject *subject) {
    events_add(agent->events, (Event){"context", subject->user->uid,
                                      .proximity = proximity_names[subject->told], .subject = subject->name});
}

static json_t *event_to_json(const Event *event, uint64_t sequence) {
    json_t *object = json_pack("{s:I, s:s, s:s, s:I, s:s?}", "sequence", (json_int_t)sequence, "at",
                               format_timestamp(event->at).text, "type", event->type, "uid",
                               (json_int_t)event->uid, "proximity", event->proximity);
    json_put_bytes(object, "subject", event->subject);
    if (event->job > 0)
        json_object_update_new(object,
                               json_pack("{s:I, s:s, s:s?}", "id", (json_int_t)event->job, "state",
                                         job_state_names[event->state], "why", why_names[event->why]));
    if (event->details)
        (id_is_fleets(event->job) ? json_object_update : json_object_update_missing)(object, event->details);
    if (event->uid == EVERY_USER)
        json_object_set_new(object, "uid", json_null());
    return object;
}

bool events_catch_up(const Events *events, uint64_t *cursor) {
    bool missed = *cursor < events->start || *cursor > events->end;
    if (missed)
        *cursor = events->start;
    return missed;
}

json_t *events_next(const Events *events, const Client *client, uint64_t *cursor) {
    while (*cursor < events->end) {
        const Event *event = &events->ring[place(events, ++*cursor)];
        if (event->type == gap_type)
            return json_pack("{s:s}", "type", gap_type);
        if (client_may_see_subject(client, event->uid, event->subject))
            return event_to_json(event, *cursor);
    }
    return NULL;
}

/* Returns whether it has replied. The call's userdata is its cursor. */
static bool answer(Call *call, bool even_if_empty) {
    const Events *events = call->agent->events;
    uint64_t *cursor = call->userdata;
    bool missed = events_catch_up(events, cursor);
    json_t *event = events_next(events, call->client, cursor);
    if (!event && !missed && !even_if_empty)
        return false;
    json_t *page = json_array();
    while (event) {
        if (streq(json_string_value(json_object_get(event, "type")), gap_type))
            missed = true;
        else
            json_array_append(page, event);
        json_decref(event);
        event = json_array_size(page) < API_PAGE_MAX ? events_next(events, call->client, cursor) : NULL;
    }
    call_reply(call,
               json_pack("{s:o, s:I, s:b}", "events", page, "next", (json_int_t)*cursor, "missed", missed));
    return true;
}

static void events_write(Agent *agent, usec_t now) {
    agent->events->written_after = agent->events->end;
}

static void events_committed(Agent *agent, const Commit *commit, usec_t now) {
    if (!commit->succeeded)
        events_rewind(agent->events, agent->events->written_after);
}

static usec_t events_settle(Agent *agent, usec_t now) {
    list_foreach (Call, call, &agent->events->calls, of_queue) {
        answer(call, false);
    }
    return USEC_NEVER;
}

static void events_free(Agent *agent) {
    events_rewind(agent->events, agent->events->start);
}

static int method_events(Call *call, const json_t *request, Error *error) {
    const Events *events = call->agent->events;
    int64_t after = (int64_t)events->end;
    bool wait = false;
    int r = json_get_integer(request, "after", 0, INT64_MAX, &after, error);
    if (r < 0 || (r = json_get_boolean(request, "wait", &wait, error)) < 0)
        return r;
    uint64_t *cursor = call_set_userdata(call, NEW(uint64_t), free);
    *cursor = (uint64_t)after ?: events->origin;
    return answer(call, !wait) ? 0 : call_poll(call, &call->agent->events->calls);
}

static const Method methods[] = {
    {"Events", method_events, STRINGS("after", "wait"), .scope = SCOPE_READ},
    {},
};

const Module events_module = {
    .state = {offsetof(Agent, events), sizeof(Events)},
    .methods = methods,
    .restore = events_restore,
    .free = events_free,
    .write = events_write,
    .committed = events_committed,
    .settle = events_settle,
};
