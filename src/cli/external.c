/* The commands that are programs of their own, so that nigh itself stays quick to start. */
#include "base/paths.h"
#include "cli/command.h"
#include "cli/output.h"

int command_become(const char *program, char **arguments) {
    CLEANUP(freep) char *path = path_beside_program(program);
    execv(path, arguments);
    complain("cannot run %s: %s", path, strerror(errno));
    return EXIT_FAILURE;
}

static int run_program(Invocation *invocation) {
    CLEANUP(strv_clear) Strv argv = {};
    CLEANUP(freep) char *name = string_format("nigh-%s", invocation->command->name);
    strv_push_owned(&argv, path_beside_program(name));
    if (invocation->json && !invocation->help)
        strv_push(&argv, "--json");
    for (size_t i = 0; i < invocation->words.count; i++)
        strv_push(&argv, invocation->words.items[i]);
    if (invocation->help)
        strv_push(&argv, "--help");
    if (invocation->client.socket)
        setenv("NIGH_SOCKET", invocation->client.socket, true);
    return command_become(name, argv.items);
}

#define EXTERNAL .max_words = WORDS_ANY, .external = true, .run = run_program

const Command doctor_command = {
    .name = "doctor",
    .summary = "Say what this host can do, and how to get what is missing",
    EXTERNAL,
};

const Command top_command = {
    .name = "top",
    .summary = "Watch and steer the jobs on a full screen",
    EXTERNAL,
};

const Command calendar_command = {
    .name = "calendar",
    .summary = "List the events that nigh sees in an iCalendar file",
    EXTERNAL,
};

const Command sim_command = {
    .name = "sim",
    .summary = "Try policies on a trace, without running anything",
    EXTERNAL,
};

const Command plan_command = {
    .name = "plan",
    .summary = "Work out where work should run, without running it",
    EXTERNAL,
};
