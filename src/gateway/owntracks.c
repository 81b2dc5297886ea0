/* OwnTracks in HTTP mode. The app sends a message again, ahead of all others, until it gets a 200. So one
 * that can never be used gets a 200 too, with the cause in a header. */
#include "base/text.h"
#include "format/units.h"
#include "gateway/routes.h"

/* A value rather than none, so that the agent keeps its time and can tell that an `enter` is older. */
#define NO_REGION "elsewhere"
#define TST_MAX 1e11

static const char *text_of(const json_t *message, const char *key) {
    return json_string_value(json_object_get(message, key)) ?: "";
}

/* The app leaves zeros out. */
static double number_of(const json_t *message, const char *key) {
    return json_number_value(json_object_get(message, key));
}

/* Commas part the names in a context value, so those within a name become spaces. */
static json_t *join_names(const json_t *names, const char *otherwise) {
    CLEANUP(freep) char *joined = NULL;
    for (size_t i = 0; i < json_array_size(names); i++) {
        CLEANUP(freep) char *name = string_copy(json_string_value(json_array_get(names, i)) ?: "");
        for (char *comma = name; (comma = strchr(comma, ','));)
            *comma = ' ';
        CLEANUP(freep) char *before = TAKE(joined);
        joined = before ? string_format("%s,%s", before, name) : TAKE(name);
    }
    return json_string(joined && *joined ? joined : otherwise);
}

static int put_fix(json_t *context, const json_t *message, Error *error) {
    const json_t *lat = json_object_get(message, "lat"), *lon = json_object_get(message, "lon");
    if ((!lat && !lon) || (lat && !json_is_number(lat)) || (lon && !json_is_number(lon)))
        return error_set(error, EINVAL, "lat and lon must be numbers");
    /* A negative reading is one that the phone does not have. */
    double speed = number_of(message, "vel"), heading = number_of(message, "cog");
    CLEANUP(freep) char *motion = speed > 0 && heading >= 0 ? string_format(",%g,%g", speed, heading) : NULL;
    json_object_set_new(context, "location",
                        json_sprintf("%.9g,%.9g,%gm%s", json_number_value(lat), json_number_value(lon),
                                     MAX(number_of(message, "acc"), 0), motion ?: ""));
    return 0;
}

static int read_location(json_t *context, const json_t *message, Error *error) {
    static const char *const connections[][2] = {{"w", "wifi"}, {"m", "mobile"}, {"o", "offline"}};
    json_object_set_new(context, "place", join_names(json_object_get(message, "inregions"), NO_REGION));
    if (number_of(message, "batt") > 0)
        json_object_set_new(context, "env.battery", json_sprintf("%g", number_of(message, "batt")));
    for (size_t i = 0; i < COUNT_OF(connections); i++)
        if (streq(text_of(message, "conn"), connections[i][0]))
            json_object_set_new(context, "env.network", json_string(connections[i][1]));
    const json_t *motions = json_object_get(message, "motionactivities");
    if (json_array_size(motions) > 0)
        json_object_set_new(context, "env.motion", join_names(motions, ""));
    return put_fix(context, message, error);
}

static int read_transition(json_t *context, const json_t *message, Error *error) {
    bool enters = streq(text_of(message, "event"), "enter");
    if (!enters && !streq(text_of(message, "event"), "leave"))
        return error_set(error, EINVAL, "event must be enter or leave");
    if (enters && !*text_of(message, "desc"))
        return error_set(error, EINVAL, "desc must name the region");
    json_auto_t *names = json_pack("[s]", enters ? text_of(message, "desc") : NO_REGION);
    json_object_set_new(context, "place", join_names(names, NO_REGION));
    return 0;
}

static int read_message(json_t *request, const json_t *message, Error *error) {
    const char *type = text_of(message, "_type");
    if (!streq(type, "location") && !streq(type, "transition"))
        return error_set(error, EINVAL, "only a _type of location or transition is used");
    double tst = number_of(message, "tst");
    if (tst <= 0 || tst > TST_MAX)
        return error_set(error, EINVAL, "tst must be the seconds since 1970");
    json_t *context = json_object();
    json_object_set_new(request, "context", context);
    json_object_set_new(request, "at", json_string(format_timestamp((usec_t)tst * USEC_PER_SEC).text));
    return (streq(type, "location") ? read_location : read_transition)(context, message, error);
}

static void acknowledge(Exchange *exchange, json_t *reply) {
    exchange_answer_bytes(exchange, "application/json", "[]", 2);
}

static void on_failure(Exchange *exchange, unsigned status, const char *message) {
    if (status != MHD_HTTP_BAD_REQUEST) {
        exchange_refuse(exchange, status, message);
        return;
    }
    CLEANUP(freep) char *line = text_printable(message);
    acknowledge(exchange, NULL);
    exchange_add_header(exchange, "Nigh-Ignored", line);
}

static void on_identity(Exchange *exchange, json_t *identity) {
    json_auto_t *message = NULL, *request = json_object();
    const char *subject = *text_of(identity, "subject") ? text_of(identity, "subject") : exchange->user;
    json_put_bytes(request, "subject", *subject ? subject : "me");
    exchange->on_failure = on_failure;
    Error error;
    if (json_parse_object(exchange->body, exchange->body_size, &message, &error) < 0 ||
        read_message(request, message, &error) < 0)
        on_failure(exchange, MHD_HTTP_BAD_REQUEST, error.message);
    else
        exchange_call(exchange, "SetContext", request, acknowledge);
}

void serve_owntracks(Exchange *exchange) {
    exchange_call(exchange, "Whoami", NULL, on_identity);
}
