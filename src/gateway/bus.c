#include "gateway/bus.h"

#include "api/names.h"

static const struct {
    const char *name;
    unsigned status;
} refusals[] = {
    {API_ERROR_INVALID, MHD_HTTP_BAD_REQUEST},     {API_ERROR_UNAUTHENTICATED, MHD_HTTP_UNAUTHORIZED},
    {API_ERROR_DENIED, MHD_HTTP_FORBIDDEN},        {API_ERROR_NOT_FOUND, MHD_HTTP_NOT_FOUND},
    {API_ERROR_LIMIT, MHD_HTTP_TOO_MANY_REQUESTS}, {API_ERROR_FAILED, MHD_HTTP_INTERNAL_SERVER_ERROR},
};

int bus_connect(const Gateway *gateway, sd_bus **ret) {
    CLEANUP(closep) int fd = agent_socket_connect(&gateway->agent);
    if (fd < 0)
        return fd;
    CLEANUP(sd_bus_close_unrefp) sd_bus *bus = NULL;
    int r;
    if ((r = sd_bus_new(&bus)) < 0 || (r = sd_bus_set_fd(bus, fd, fd)) < 0)
        return r;
    take_fd(&fd);
    if ((r = sd_bus_start(bus)) < 0 || (r = sd_bus_attach_event(bus, gateway->event, 0)) < 0)
        return r;
    *ret = TAKE(bus);
    return 0;
}

/* Its reply has a descriptor, which WithToken cannot pass on. */
static bool is_direct(const char *method) {
    return streq(method, "OpenResult");
}

char *bus_call_text(const char *token, const char *method, const json_t *request) {
    json_auto_t *copy = request ? json_copy((json_t *)request) : json_object();
    json_auto_t *whole =
        is_direct(method) ? json_incref(copy) : json_pack("{s:s, s:O}", "method", method, "request", copy);
    json_object_set_new(whole, "token", json_string(token));
    return json_print(whole);
}

int bus_new_call(sd_bus *bus, const char *method, const char *text, sd_bus_message **ret) {
    CLEANUP(sd_bus_message_unrefp) sd_bus_message *message = NULL;
    int r = sd_bus_message_new_method_call(bus, &message, NULL, API_PATH, API_INTERFACE,
                                           is_direct(method) ? method : "WithToken");
    if (r < 0 || (r = sd_bus_message_append(message, "s", text)) < 0)
        return r;
    *ret = TAKE(message);
    return 0;
}

int bus_read_reply(sd_bus_message *message, json_t **ret) {
    const char *text;
    return sd_bus_message_read(message, "s", &text) <= 0 ||
                   json_parse_object(text, strlen(text), ret, &(Error){}) < 0
               ? -EBADMSG
               : 0;
}

unsigned bus_refusal_status(const sd_bus_error *failure) {
    for (size_t i = 0; i < COUNT_OF(refusals); i++)
        if (sd_bus_error_has_name(failure, refusals[i].name))
            return refusals[i].status;
    return 0;
}
