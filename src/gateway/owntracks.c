/* OwnTracks in HTTP mode. On Android the app sends a message again, ahead of all others, until it gets a 200.
 * So one that can never be used gets a 200 too, with the cause in a header. On iOS it gives a message up at a
 * 4xx. */
#include "gateway/owntracks.h"

#include "base/text.h"
#include "format/units.h"
#include "gateway/routes.h"

/* A value rather than none, so that the agent keeps its time and can tell that an `enter` is older. */
#define NO_REGION "elsewhere"
#define TST_MAX 1e11
#define SPEED_MAX 5000
#define HEADING_MAX 360
/* No text that becomes context is longer. */
#define STRING_BYTES_MAX 4096

static const char *text_of(const json_t *message, const char *key) {
    return json_string_value(json_object_get(message, key)) ?: "";
}

/* The app may leave zeros out. */
static double number_of(const json_t *message, const char *key) {
    return json_number_value(json_object_get(message, key));
}

/* Commas part the names in a context value, so those within a name become spaces. */
static void push_name(Strv *names, const char *text, size_t length) {
    char *name = must(strndup(text, length));
    for (char *comma = name; (comma = strchr(comma, ','));)
        *comma = ' ';
    strv_push_owned(names, name);
}

/* On iOS, Office|1|2 switches the app's mode at the edge of Office. A transition there has only what precedes
 * the first bar, whatever follows it, and a fix has it all. So another name with a bar goes by both forms. */
static void push_region(Strv *names, const char *name) {
    size_t length = strcspn(name, "|");
    if (name[length + strspn(name + length, "|-0123456789 ")])
        push_name(names, name, strlen(name));
    if (length > 0)
        push_name(names, name, length);
}

static json_t *join_names(const Strv *names, const char *otherwise) {
    CLEANUP(freep) char *joined = strv_join(names, ",");
    return json_string(joined && *joined ? joined : otherwise);
}

static json_t *read_names(const json_t *list, const char *otherwise) {
    CLEANUP(strv_clear) Strv names = {};
    for (size_t i = 0; i < json_array_size(list); i++)
        push_region(&names, json_string_value(json_array_get(list, i)) ?: "");
    return join_names(&names, otherwise);
}

static int put_fix(json_t *context, const json_t *message, Error *error) {
    const json_t *lat = json_object_get(message, "lat"), *lon = json_object_get(message, "lon");
    if ((!lat && !lon) || (lat && !json_is_number(lat)) || (lon && !json_is_number(lon)))
        return error_set(error, EINVAL, "lat and lon must be numbers");
    /* A reading that the phone does not have is negative or missing. */
    double speed = number_of(message, "vel"), heading = number_of(message, "cog");
    bool is_headed =
        json_is_number(json_object_get(message, "cog")) && heading >= 0 && heading <= HEADING_MAX;
    CLEANUP(freep)
    char *motion =
        is_headed && speed > 0 && speed <= SPEED_MAX ? string_format(",%g,%g", speed, heading) : NULL;
    json_object_set_new(context, "location",
                        json_sprintf("%.9g,%.9g,%gm%s", json_number_value(lat), json_number_value(lon),
                                     MAX(number_of(message, "acc"), 0), motion ?: ""));
    return 0;
}

static int read_location(json_t *context, const json_t *message, Error *error) {
    static const char *const connections[][2] = {{"w", "wifi"}, {"m", "mobile"}, {"o", "offline"}};
    json_object_set_new(context, "place", read_names(json_object_get(message, "inregions"), NO_REGION));
    if (number_of(message, "batt") > 0)
        json_object_set_new(context, "env.battery", json_sprintf("%g", number_of(message, "batt")));
    for (size_t i = 0; i < COUNT_OF(connections); i++)
        if (streq(text_of(message, "conn"), connections[i][0]))
            json_object_set_new(context, "env.network", json_string(connections[i][1]));
    const json_t *motions = json_object_get(message, "motionactivities");
    if (json_array_size(motions) > 0)
        json_object_set_new(context, "env.motion", read_names(motions, ""));
    return put_fix(context, message, error);
}

static int read_transition(json_t *context, const json_t *message, Error *error) {
    bool enters = streq(text_of(message, "event"), "enter");
    if (!enters && !streq(text_of(message, "event"), "leave"))
        return error_set(error, EINVAL, "event must be enter or leave");
    CLEANUP(strv_clear) Strv names = {};
    push_region(&names, text_of(message, "desc"));
    if (enters && names.count == 0)
        return error_set(error, EINVAL, "desc must name the region");
    /* Regions overlap, and a transition says nothing of the others. */
    json_object_set_new(context, "place",
                        names.count == 0 ? json_string(NO_REGION)
                                         : json_pack("{s:o, s:s}", enters ? "add" : "remove",
                                                     join_names(&names, ""), "none", NO_REGION));
    return 0;
}

static json_t *request_new(const char *subject, json_t *context, double seconds) {
    json_t *request = json_pack("{s:O, s:s}", "context", context, "at",
                                format_timestamp((usec_t)seconds * USEC_PER_SEC).text);
    json_put_bytes(request, "subject", subject);
    return request;
}

/* Appends its SetContext requests. `tst` is the time of the phone's last fix, which may be old. All else is
 * as of `created_at`, where that is given. */
static int read_message(json_t *requests, const char *subject, const json_t *message, Error *error) {
    const char *type = text_of(message, "_type");
    if (!streq(type, "location") && !streq(type, "transition"))
        return error_set(error, EINVAL, "only a _type of location or transition is used");
    double tst = number_of(message, "tst"),
           created_at = CLAMP(number_of(message, "created_at"), tst, TST_MAX);
    if (tst <= 0 || tst > TST_MAX)
        return error_set(error, EINVAL, "tst must be the seconds since 1970");
    json_auto_t *context = json_object();
    int r = (streq(type, "location") ? read_location : read_transition)(context, message, error);
    if (r < 0)
        return r;
    if (created_at > tst && streq(type, "location")) {
        json_auto_t *fix = json_pack("{s:O}", "location", json_object_get(context, "location"));
        json_array_append_new(requests, request_new(subject, fix, tst));
        json_object_del(context, "location");
    }
    json_array_append_new(requests, request_new(subject, context, created_at));
    return 0;
}

static void acknowledge(Exchange *exchange, json_t *reply) {
    exchange_answer_bytes(exchange, "application/json", "[]", 2);
}

unsigned owntracks_status(unsigned status) {
    return status == MHD_HTTP_TOO_MANY_REQUESTS ? MHD_HTTP_SERVICE_UNAVAILABLE : status;
}

static void on_failure(Exchange *exchange, unsigned status, const char *message) {
    if (status != MHD_HTTP_BAD_REQUEST) {
        exchange_refuse(exchange, owntracks_status(status), message);
        return;
    }
    CLEANUP(freep) char *line = text_printable(message);
    acknowledge(exchange, NULL);
    exchange_add_header(exchange, "Nigh-Ignored", line);
}

static void send_next(Exchange *exchange, json_t *reply) {
    json_auto_t *request = json_incref(json_array_get(exchange->request, 0));
    json_array_remove(exchange->request, 0);
    if (request)
        exchange_call(exchange, "SetContext", request, send_next);
    else
        acknowledge(exchange, NULL);
}

static void on_identity(Exchange *exchange, json_t *identity) {
    json_auto_t *message = NULL;
    const char *subject = *text_of(identity, "subject") ? text_of(identity, "subject") : exchange->user;
    exchange->on_failure = on_failure;
    exchange->request = json_array();
    Error error;
    if (exchange->body_size > BODY_BYTES_MAX)
        on_failure(exchange, MHD_HTTP_BAD_REQUEST,
                   "the message is too large to be a location or a transition");
    else if (json_parse_object(exchange_body(exchange), exchange->body_size, &message, &error) < 0 ||
             read_message(exchange->request, *subject ? subject : "me", message, &error) < 0)
        on_failure(exchange, MHD_HTTP_BAD_REQUEST, error.message);
    else
        send_next(exchange, NULL);
}

bool owntracks_is_route(const Exchange *exchange) {
    return exchange->route->serve == serve_owntracks;
}

void owntracks_take_body(Exchange *exchange, const char *data, size_t size) {
    Sieve *sieve = &exchange->sieve;
    for (const char *c = data; c < data + size && exchange->body_size <= BODY_BYTES_MAX; c++) {
        bool is_quote = *c == '"' && !sieve->escaped;
        sieve->escaped = *c == '\\' && !sieve->escaped;
        sieve->in_string ^= is_quote;
        sieve->string_bytes = sieve->in_string && !is_quote ? sieve->string_bytes + 1 : 0;
        if (sieve->string_bytes == STRING_BYTES_MAX + 1)
            exchange->body_size -= STRING_BYTES_MAX;
        if (sieve->string_bytes > STRING_BYTES_MAX)
            continue;
        if (exchange->body_size < BODY_BYTES_MAX)
            exchange_body(exchange)[exchange->body_size] = *c;
        exchange->body_size++;
    }
}

void serve_owntracks(Exchange *exchange) {
    exchange_call(exchange, "Whoami", NULL, on_identity);
}
