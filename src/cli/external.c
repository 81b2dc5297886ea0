/* The commands that are programs of their own, so that nigh itself stays quick to start. */
#include "base/paths.h"
#include "cli/command.h"
#include "format/output.h"

int command_execute(Invocation *invocation) {
    const Command *command = invocation->command;
    const char *space = strchrnul(command->name, ' ');
    CLEANUP(freep) char *program = string_format("nigh-%.*s", (int)(space - command->name), command->name);
    CLEANUP(strv_clear) Strv argv = {};
    strv_push_owned(&argv, path_beside_program(program));
    if (invocation->json && !invocation->help)
        strv_push(&argv, "--json");
    if (!command->external) /* its options have been read */
        strv_push(&argv, "--");
    if (*space)
        strv_push(&argv, space + 1);
    for (size_t i = 0; i < invocation->words.count; i++)
        strv_push(&argv, invocation->words.items[i]);
    if (invocation->help)
        strv_push(&argv, "--help");
    if (invocation->client.socket)
        setenv("NIGH_SOCKET", invocation->client.socket, true);
    execv(argv.items[0], argv.items);
    complain("cannot run %s: %s", argv.items[0], strerror(errno));
    return EXIT_FAILURE;
}

#define EXTERNAL .max_words = WORDS_ANY, .external = true, .run = command_execute

const Command doctor_command = {
    .name = "doctor",
    .summary = "Check what this host supports, and suggest fixes",
    EXTERNAL,
};

const Command top_command = {
    .name = "top",
    .summary = "Watch and control jobs in a full-screen view",
    EXTERNAL,
};

const Command calendar_command = {
    .name = "calendar",
    .summary = "List the events that nigh finds in an iCalendar file",
    EXTERNAL,
};

const Command sim_command = {
    .name = "sim",
    .summary = "Simulate policies on a trace of jobs",
    EXTERNAL,
};

const Command plan_command = {
    .name = "plan",
    .summary = "Plan where jobs should run, without running them",
    EXTERNAL,
};
