/* Calls go out on one connection without waiting for replies, so that a slow one delays no other. */
#include <systemd/sd-bus.h>

#include "api/client.h"
#include "api/names.h"
#include "queue.h"

/* The agent refuses more on one connection. On a busy machine the rest wait here, in order. */
#define OPEN_MAX 16

static sd_bus *bus;
static sd_bus_message **calls;
static size_t call_count, sent_count, open_count;

static void nigh_open(sd_event *loop) {
    CLEANUP(freep) char *path = client_default_socket(), *address = string_format("unix:path=%s", path);
    if (sd_bus_new(&bus) < 0 || sd_bus_set_address(bus, address) < 0 || sd_bus_start(bus) < 0 ||
        sd_bus_attach_event(bus, loop, SD_EVENT_PRIORITY_NORMAL) < 0)
        play_fail("nigh", "cannot connect to the agent");
}

static int on_reply(sd_bus_message *reply, void *userdata, sd_bus_error *unused);

static void send_waiting(void) {
    for (; open_count < OPEN_MAX && sent_count < call_count; open_count++) {
        sd_bus_message *message = calls[sent_count++];
        int r = sd_bus_call_async(bus, NULL, message, on_reply, NULL, 0);
        if (r < 0)
            play_fail("nigh", strerror(-r));
        sd_bus_message_unref(message);
    }
}

static int on_reply(sd_bus_message *reply, void *userdata, sd_bus_error *unused) {
    const sd_bus_error *error = sd_bus_message_get_error(reply);
    if (error)
        play_fail("nigh", error->message);
    open_count--;
    send_waiting();
    return 0;
}

/* The second argument is an empty origin, for the method whose types ask for it. */
static void call(const char *method, const char *types, const char *text) {
    sd_bus_message *message = NULL;
    int r = sd_bus_message_new_method_call(bus, &message, NULL, API_PATH, API_INTERFACE, method);
    if (r < 0 || (r = sd_bus_message_append(message, types, text, "{}")) < 0)
        play_fail("nigh", strerror(-r));
    GROW(calls, call_count);
    calls[call_count++] = message;
    send_waiting();
}

static void nigh_submit(PlayedJob *jobs, size_t count) {
    CLEANUP(strv_clear) Strv lines = {};
    for (const PlayedJob *job = jobs; job < jobs + count; job++) {
        json_auto_t *line =
            must(json_pack("{s[ssss] ss ss}", "argv", job->argv[0], job->argv[1], job->argv[2], job->argv[3],
                           "for", job->traced->user, "kind", job->traced->kind));
        strv_push_owned(&lines, json_print(line));
    }
    CLEANUP(freep) char *text = strv_join(&lines, "\n");
    call("Submit", "ss", text);
}

static void nigh_set_proximity(PlayedJob *last, const char *proximity) {
    json_auto_t *request =
        must(json_pack("{ss s{ss}}", "subject", last->traced->user, "context", "proximity", proximity));
    CLEANUP(freep) char *text = json_print(request);
    call("SetContext", "s", text);
}

static void nigh_close(PlayedJob *jobs, size_t count) {
    while (sent_count < call_count)
        sd_bus_message_unref(calls[sent_count++]);
    free(TAKE(calls));
    sd_bus_close_unref(bus);
}

const Queue nigh_queue = {"nigh", nigh_open, nigh_submit, nigh_set_proximity, nigh_close};
