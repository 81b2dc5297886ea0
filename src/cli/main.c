/* nigh, the command. */
#include <fcntl.h>

#include "cli/command.h"
#include "format/output.h"

/* Otherwise the agent's socket could become stdout. Each is opened the wrong way, so using it still fails. */
static void fill_closed_stdio(void) {
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", fd == STDIN_FILENO ? O_WRONLY : O_RDONLY);
}

static int print_version(const Invocation *invocation) {
    puts(invocation->json ? "{\"version\":\"" NIGH_VERSION "\"}" : "nigh " NIGH_VERSION);
    return EXIT_SUCCESS;
}

static int dispatch(Invocation *invocation) {
    const Command *command = invocation->command;
    if (invocation->version)
        return print_version(invocation);
    if (invocation->help)
        return help_print(invocation);
    if (!command && invocation->group)
        return refuse("%s needs a second word; `nigh help %s` lists the subcommands", invocation->group,
                      invocation->group);
    if (!command)
        return refuse("no command given; `nigh --help` lists the commands");
    if (invocation->words.count < command->min_words)
        return refuse("too few arguments; usage: nigh %s %s", command->name, command->arguments);
    if (invocation->words.count > command->max_words)
        return refuse("unexpected argument \"%s\"; usage: nigh %s %s",
                      invocation->words.items[command->max_words], command->name, command->arguments);
    return command->run(invocation);
}

int main(int argc, char **argv) {
    fill_closed_stdio();
    CLEANUP(invocation_clear) Invocation invocation = {.spec = SPEC_INIT};
    Error error;
    if (invocation_parse(&invocation, argv + (argc > 0), &error) < 0)
        return refuse("%s", error.message);
    return output_finish(dispatch(&invocation));
}
