/* Usage: subscriber ADDRESS broker|direct [JOB ORIGIN]
 * Subscribes, and prints the reply and then each signal of the agent. With a job it also calls Run, for which
 * busctl cannot pass the descriptors. */
#include <stdio.h>
#include <string.h>
#include <systemd/sd-bus.h>

#include "api/names.h"

static int print(sd_bus_message *message, void *userdata, sd_bus_error *error) {
    const char *text;
    if (sd_bus_message_read(message, "s", &text) > 0)
        puts(text);
    fflush(stdout);
    return 0;
}

int main(int argc, char **argv) {
    sd_bus *bus;
    sd_bus_message *reply;
    sd_bus_error error = SD_BUS_ERROR_NULL;
    if (argc < 3 || sd_bus_new(&bus) < 0 || sd_bus_set_address(bus, argv[1]) < 0 ||
        sd_bus_set_bus_client(bus, strcmp(argv[2], "broker") == 0) < 0 || sd_bus_start(bus) < 0 ||
        sd_bus_match_signal(bus, NULL, NULL, NULL, API_INTERFACE, NULL, print, NULL) < 0 ||
        sd_bus_call_method(bus, API_SERVICE, API_PATH, API_INTERFACE, "Subscribe", &error, &reply, "s",
                           "{}") < 0 ||
        (argc == 5 && sd_bus_call_method(bus, API_SERVICE, API_PATH, API_INTERFACE, "Run", &error, NULL,
                                         "sshhh", argv[3], argv[4], 0, 1, 2) < 0)) {
        fprintf(stderr, "%s\n", error.message ?: "cannot connect");
        return 1;
    }
    print(reply, NULL, NULL);
    for (int r; (r = sd_bus_process(bus, NULL)) >= 0;)
        if (r == 0)
            sd_bus_wait(bus, UINT64_MAX);
    return 0;
}
