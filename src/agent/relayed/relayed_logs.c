/* ReadLog for a fleet's job. Each host keeps the output of the attempts that it ran, so an offset counts on
 * one host: a reply names it, and the next request names it again. When the job has moved, the reader gets
 * the rest from that host, and then the new host's log from its start. */
#include "agent/exec/job_row.h"
#include "agent/fleet/relay.h"
#include "agent/relayed/job_host.h"
#include "agent/state/module.h"
#include "format/spec.h"

/* While no host can be waited on, the job is looked up again after pauses that double. */
#define PAUSE_MIN_USEC (5 * USEC_PER_MSEC)
#define PAUSE_MAX_USEC (500 * USEC_PER_MSEC)
#define WAIT_USEC (20 * USEC_PER_SEC)
/* A reader who waits is told of trouble that has lasted this long. */
#define TROUBLE_USEC USEC_PER_SEC

typedef struct RelayedLogs {
    List pausing;
} RelayedLogs;

/* The state of each call. */
typedef struct Reader {
    usec_t since, pause_usec;
    sd_event_source *timer;
} Reader;

typedef struct Cursor {
    const char *host; /* NULL for wherever the job is */
    int64_t offset;
    bool waits;
    bool stays; /* on that host, wherever the job is */
} Cursor;

static void reader_free(void *state) {
    sd_event_source_disable_unref(((Reader *)state)->timer);
    free(state);
}

static int on_pause_over(sd_event_source *source, uint64_t now, void *userdata) {
    Call *call = userdata;
    json_object_clear(call->fleet.answers);
    call_resume(call);
    return 0;
}

static int reply_with_nothing(Call *call, const Cursor *cursor, bool has_ended, const Error *trouble) {
    json_t *reply = must(json_pack("{s:s, s:i, s:I, s:b, s:I, s:i, s:s?}", "data_base64", "", "skipped", 0,
                                   "next", (json_int_t)cursor->offset, "ended", has_ended, "length",
                                   (json_int_t)(cursor->waits ? cursor->offset : 0), "unlogged", 0, "host",
                                   cursor->host));
    if (trouble)
        json_put_bytes(reply, "trouble", trouble->message);
    return call_reply(call, reply);
}

static int look_again(Call *call, const Cursor *cursor, const Error *trouble, Error *error) {
    Reader *reader = call->fleet.state;
    if (!cursor->waits || agent_now() - reader->since >= (trouble ? TROUBLE_USEC : WAIT_USEC))
        return reply_with_nothing(call, cursor, false, trouble);
    reader->pause_usec = CLAMP(2 * reader->pause_usec, PAUSE_MIN_USEC, PAUSE_MAX_USEC);
    reader->timer = sd_event_source_disable_unref(reader->timer);
    int r = sd_event_add_time(call->agent->event, &reader->timer, CLOCK_MONOTONIC,
                              (uint64_t)(agent_now() + reader->pause_usec), 1, on_pause_over, call);
    return r < 0 ? error_errno(error, r, "cannot set a timer")
                 : call_postpone(call, &call->agent->relayed_logs->pausing);
}

static bool is_outage(int r) {
    return r == -ENOTCONN || r == -ECONNRESET;
}

static int ask_host(Call *call, const json_t *request, const Cursor *cursor, json_t **ret, Error *error) {
    json_t *relayed = must(json_pack("{s:O, s:O*, s:I, s:b}", "id", json_object_get(request, "id"), "stream",
                                     json_object_get(request, "stream"), "offset", (json_int_t)cursor->offset,
                                     "wait", cursor->waits));
    int r = relay_ask(call, cursor->host, "ReadLog", relayed, ret, error);
    if (r > 0)
        json_object_set_new(*ret, "host", json_string(cursor->host));
    return r;
}

static bool is_empty(const json_t *piece) {
    return json_string_length(json_object_get(piece, "data_base64")) == 0 &&
           json_integer_value(json_object_get(piece, "skipped")) == 0;
}

/* A job's own file is the same one on its next host. */
static bool is_in_file(const FleetJob *job, const json_t *request) {
    const char *stream = json_string_value(json_object_get(request, "stream")) ?: "";
    CLEANUP(spec_clear) Spec spec = SPEC_INIT;
    return strcasecmp(stream, "log") != 0 &&
           spec_parse(&spec, job->spec, strlen(job->spec), &(Error){}) >= 0 &&
           (spec.output || (spec.error && strcasecmp(stream, "error") == 0));
}

/* A reader who begins on the latest host would not know that the log has other parts. */
static void name_other_hosts(Call *call, const json_t *request, const FleetJob *job, json_t *piece) {
    const json_t *earlier = json_object_get(fleet_answer(call, "last_host"), "earlier");
    json_auto_t *others = must(json_array());
    for (size_t i = 0; i < json_array_size(earlier); i++) {
        json_t *host = json_array_get(earlier, i);
        if (json_is_string(host) && !json_equal(host, json_object_get(piece, "host")))
            json_array_append(others, host);
    }
    if (json_array_size(others) > 0 && !is_in_file(job, request))
        json_object_set(piece, "other_hosts", others);
}

/* The host says whether an attempt has ended. Only the fleet knows whether the job has. */
static int read_from(Call *call, const json_t *request, const FleetJob *job, const Cursor *cursor,
                     Error *error) {
    bool has_ended = state_is_ended(job->state);
    json_t *piece = NULL;
    int r = ask_host(call, request, &(Cursor){cursor->host, cursor->offset, cursor->waits && !has_ended},
                     &piece, error);
    if (r == 0)
        return 0;
    if (r < 0 && !has_ended && host_lacks_job(r, error))
        return look_again(call, cursor, NULL, error);
    if (r < 0 && cursor->waits && (is_outage(r) || (!has_ended && (r == -EHOSTUNREACH || r == -EHOSTDOWN))))
        return look_again(call, cursor, error, error);
    if (r < 0)
        return host_explain(r, cursor->host, "log", job->id, error);
    if (cursor->waits && !has_ended && json_is_true(json_object_get(piece, "ended")) &&
        json_integer_value(json_object_get(piece, "length")) >= cursor->offset)
        return look_again(call, cursor, NULL, error);
    json_object_set_new(piece, "ended", json_boolean(has_ended && is_empty(piece)));
    name_other_hosts(call, request, job, piece);
    return call_reply(call, json_incref(piece));
}

static int read_one_host(Call *call, const json_t *request, JobId id, const Cursor *cursor, Error *error) {
    json_t *piece = NULL;
    int r = ask_host(call, request, &(Cursor){cursor->host, cursor->offset}, &piece, error);
    if (host_lacks_job(r, error))
        return error_set(error, ENOENT, "%s has no log of job %" PRIu64, cursor->host, id);
    if (r <= 0)
        return host_explain(r, cursor->host, "log", id, error);
    return call_reply(call, json_incref(piece));
}

static int follow_job(Call *call, const json_t *request, const FleetJob *job, Cursor cursor, Error *error) {
    const char *host = job->host ?: cursor.host;
    json_t *reply = NULL;
    if (cursor.stays)
        return read_one_host(call, request, job->id, &cursor, error);
    if (!cursor.host && fleet_row_number(job->row, "attempt", UINT32_MAX) > (host ? 1 : 0)) {
        int r = fleet_ask(call, "last_host", json_pack("{s:I}", "id", (json_int_t)job->id), &reply, error);
        if (r <= 0)
            return r;
        host = host ?: json_string_value(json_object_get(reply, "host"));
    }
    if (!host)
        return state_is_ended(job->state) ? reply_with_nothing(call, &cursor, true, NULL)
                                          : look_again(call, &cursor, NULL, error);
    if (cursor.host && !streq(cursor.host, host) && !is_in_file(job, request)) {
        int r = ask_host(call, request, &(Cursor){cursor.host, cursor.offset}, &reply, error);
        if (r == 0)
            return 0;
        if (r > 0 && !is_empty(reply))
            return call_reply(call, json_incref(reply));
        cursor.offset = 0;
    }
    cursor.host = host;
    return read_from(call, request, job, &cursor, error);
}

static bool is_here(const Call *call, JobId id, const Cursor *cursor) {
    CLEANUP(stored_job_clear) StoredJob job = {};
    return (!cursor->host || streq(cursor->host, fleet_membership(call->agent)->host)) &&
           job_load(call->agent, id, &job) >= 0;
}

static int route_read_log(Call *call, json_t *request, Error *error) {
    JobId id = request_fleet_id(request);
    if (!id)
        return ROUTE_ON;
    const json_t *host = json_object_get(request, "host");
    if (host && !json_is_null(host) && !json_is_string(host))
        return error_set(error, EINVAL, "\"host\" must be a host's name");
    Cursor cursor = {json_string_value(host)};
    int r;
    if ((r = json_get_integer(request, "offset", 0, INT64_MAX, &cursor.offset, error)) < 0 ||
        (r = json_get_boolean(request, "wait", &cursor.waits, error)) < 0 ||
        (r = json_get_boolean(request, "stays", &cursor.stays, error)) < 0)
        return r;
    if (cursor.stays && (!cursor.host || cursor.waits))
        return error_set(error, EINVAL, "\"stays\" needs a \"host\", and cannot have \"wait\"");
    if (!call->fleet.state) {
        call->fleet.state = NEW(Reader);
        call->fleet.free_state = reader_free;
        ((Reader *)call->fleet.state)->since = agent_now();
    }
    FleetJob job;
    r = call_find_fleet_job(call, id, &job, error);
    if (is_outage(r) && cursor.waits)
        return look_again(call, &cursor, error, error);
    if (is_outage(r) && is_here(call, id, &cursor))
        return ROUTE_ON;
    return r <= 0 ? r : follow_job(call, request, &job, cursor, error);
}

const Module relayed_logs_module = {
    .state = {offsetof(Agent, relayed_logs), sizeof(RelayedLogs)},
    .routes = (const Route[]){{"ReadLog", route_read_log}, {}},
};
