#include "gateway/routes.h"

#include "base/text.h"

#include "format/units.h"
#include "gateway/guard.h"

#define EMPTY_PAGES_MAX 500

static void answer_log(Exchange *exchange, json_t *reply) {
    CLEANUP(freep) char *data = NULL, *next = json_print(json_object_get(reply, "next"));
    size_t size;
    if (!exchange_accepts(exchange, "text/plain") ||
        base64_decode(json_string_value(json_object_get(reply, "data_base64")), &data, &size) < 0) {
        exchange_answer_json(exchange, reply);
        return;
    }
    exchange_answer_bytes(exchange, "text/plain; charset=utf-8", data, size);
    exchange_add_header(exchange, "Nigh-Next-Offset", next);
    CLEANUP(freep) char *host = text_printable(json_string_value(json_object_get(reply, "host")) ?: "");
    if (*host)
        exchange_add_header(exchange, "Nigh-Host", host);
}

static void answer_metrics(Exchange *exchange, json_t *reply) {
    const json_t *text = json_object_get(reply, "text");
    exchange_answer_bytes(exchange, "text/plain; version=0.0.4; charset=utf-8", json_string_value(text),
                          json_string_length(text));
}

static void call_method(Exchange *exchange) {
    const Route *route = exchange->route;
    exchange_call(exchange, route->method, exchange->request, route->answer ?: exchange_answer_json);
}

/* Asks again without waiting, so that a proxy sees an answer in time. */
static int on_waited(sd_event_source *source, uint64_t now, void *userdata) {
    Exchange *exchange = userdata;
    json_object_del(exchange->request, "wait");
    call_method(exchange);
    return 0;
}

static void serve_method(Exchange *exchange) {
    bool waits = json_is_true(json_object_get(exchange->request, "wait"));
    if (waits && !exchange_begin_waiting(exchange))
        return;
    call_method(exchange);
    if (waits && exchange->bus)
        exchange_set_timer(exchange, WAIT_USEC, on_waited);
}

static void serve_poll_or_stream(Exchange *exchange) {
    if (exchange_accepts(exchange, "text/event-stream")) {
        serve_events(exchange);
        return;
    }
    json_object_update_missing_new(exchange->request, json_pack("{s:b}", "wait", true));
    serve_method(exchange);
}

/* The agent reads only so many jobs for a page. A client need not see the pages that this leaves empty. */
static void answer_list(Exchange *exchange, json_t *reply) {
    json_t *next = json_object_get(reply, "next");
    if (json_array_size(json_object_get(reply, "jobs")) > 0 || !json_is_integer(next) ||
        ++exchange->pages == EMPTY_PAGES_MAX) {
        exchange_answer_json(exchange, reply);
        return;
    }
    json_object_set(exchange->request, "after", next);
    call_method(exchange);
}

/* From state=queued,running to the agent's list of states. */
static void serve_list(Exchange *exchange) {
    const json_t *state = json_object_get(exchange->request, "state");
    if (state) {
        CLEANUP(freep)
        char *text = json_is_string(state) ? string_copy(json_string_value(state)) : json_print(state);
        json_t *states = json_array();
        for (char *rest = text, *name; (name = strsep(&rest, ","));)
            json_array_append_new(states, json_string(name));
        json_object_set_new(exchange->request, "states", states);
        json_object_del(exchange->request, "state");
    }
    call_method(exchange);
}

static void serve_control(Exchange *exchange) {
    json_t *request = exchange->request;
    json_object_set_new(request, "ids", json_pack("[O]", json_object_get(request, "id")));
    json_object_del(request, "id");
    serve_method(exchange);
}

const Route routes[] = {
    {"GET", "/v1/whoami", "Whoami"},
    {"GET", "/v1/status", "Status"},
    {"GET", "/v1/overview", "Overview"},
    {"GET", "/v1/jobs", "List", answer_list, serve_list},
    {"GET", "/v1/jobs/{id}", "Show"},
    {"GET", "/v1/jobs/{id}/why", "Why"},
    {"GET", "/v1/jobs/{id}/logs", "ReadLog", answer_log},
    {"GET", "/v1/jobs/{id}/result", "OpenResult", .serve = serve_result},
    {"POST", "/v1/jobs/{id}/pause", "Pause", .serve = serve_control},
    {"POST", "/v1/jobs/{id}/resume", "Resume", .serve = serve_control},
    {"POST", "/v1/jobs/{id}/cancel", "Cancel", .serve = serve_control},
    {"GET", "/v1/subjects", "GetContext"},
    {"GET", "/v1/subjects/{subject}", "GetContext"},
    {"GET", "/v1/subjects/{subject}/history", "GetContextHistory"},
    {"PUT", "/v1/subjects/{subject}/context", "SetContext"},
    {"GET", "/v1/hosts", "ListHosts"},
    {"GET", "/v1/templates", "ListTemplates"},
    {"POST", "/v1/templates/{name}/jobs", "StartTemplate", .serve = serve_start},
    {"GET", "/v1/events", "Events", .serve = serve_poll_or_stream},
    {"POST", "/owntracks", .serve = serve_owntracks, .access = ACCESS_BASIC},
    {"GET", "/metrics", "Metrics", answer_metrics},
    {"GET", "/openapi.json", .serve = serve_openapi, .access = ACCESS_PUBLIC},
    {"GET", "/", .serve = serve_file, .access = ACCESS_PUBLIC},
    {"GET", "/{file}", .serve = serve_file, .access = ACCESS_PUBLIC},
    {},
};

static bool path_matches(const char *pattern, const char *path, char **ret_name) {
    size_t fixed = strcspn(pattern, "{");
    if (!pattern[fixed] || strncmp(pattern, path, fixed) != 0)
        return !pattern[fixed] && streq(pattern, path);
    size_t length = strcspn(path + fixed, "/");
    if (length == 0 || !streq(strchr(pattern, '}') + 1, path + fixed + length))
        return false;
    *ret_name = must(strndup(path + fixed, length));
    MHD_http_unescape(*ret_name);
    return true;
}

void route_admit(Exchange *exchange, const char *verb, const char *path) {
    const Route *route = routes;
    while (route->path && !path_matches(route->path, path, &exchange->name))
        route++;
    exchange->route = route;
    if (!guard_rate(exchange) || !guard_site(exchange, route->access == ACCESS_PUBLIC))
        return;
    if (!route->path) {
        exchange_refuse(exchange, MHD_HTTP_NOT_FOUND, "no such route; /openapi.json lists them");
    } else if (strstr(path, "%00")) {
        exchange_refuse(exchange, MHD_HTTP_BAD_REQUEST, "the path has a NUL byte");
    } else if (!streq(route->verb, verb)) {
        CLEANUP(freep) char *message = string_format("%s takes %s", route->path, route->verb);
        exchange_refuse(exchange, MHD_HTTP_METHOD_NOT_ALLOWED, message);
        exchange_add_header(exchange, "Allow", route->verb);
    } else if (route->access == ACCESS_PUBLIC || guard_credentials(exchange, route->access == ACCESS_BASIC)) {
        guard_body_size(exchange);
    }
}

void route_serve(Exchange *exchange) {
    const Route *route = exchange->route;
    Error error;
    if (!guard_body_size(exchange) || !guard_room(exchange))
        return;
    if (route->method && request_read(exchange, &error) < 0)
        exchange_refuse(exchange, MHD_HTTP_BAD_REQUEST, error.message);
    else
        (route->serve ?: serve_method)(exchange);
}
