/* nigh-plan, which `nigh plan` executes. */
#include "base/memory.h"
#include "base/text.h"
#include "planner/command.h"

typedef struct Subcommand {
    const char *name, *summary;
    PlanCommand *run;
} Subcommand;

static const Subcommand subcommands[] = {
    {"assign", "assign jobs to machines, from a table of run times", assign_main},
    {"workflow", "plan stages of tasks within a budget or a deadline", workflow_main},
    {"train", "train the neural network that assign --method ann uses", train_main},
};

static int print_help(void) {
    puts("Usage: nigh plan COMMAND [OPTION...]\n\nPlans where jobs should run, without running them.\n\n"
         "Commands:");
    for (size_t i = 0; i < COUNT_OF(subcommands); i++)
        printf("  %-12s%s\n", subcommands[i].name, subcommands[i].summary);
    puts("\nEach has its own --help.\n\nExamples:\n  nigh plan assign times.csv --method best");
    return EXIT_SUCCESS;
}

static int complain(const Error *error, int status, const char *name) {
    CLEANUP(freep) char *message = text_printable(error->message);
    if (status == EXIT_USAGE)
        fprintf(stderr, "nigh: %s; see nigh plan %s%s--help\n", message, name, *name ? " " : "");
    else
        fprintf(stderr, "nigh: %s\n", message);
    return status;
}

static int run(const Subcommand *subcommand, int argc, char **argv) {
    Error error = {};
    int status = subcommand->run(argc, argv, &error);
    if (status == EXIT_SUCCESS && (fflush(stdout) != 0 || ferror(stdout))) {
        error_errno(&error, -(errno ?: EIO), "cannot write the output");
        status = EXIT_FAILURE;
    }
    return status == EXIT_SUCCESS ? status : complain(&error, status, subcommand->name);
}

int main(int argc, char **argv) {
    Error error = {"name a command, such as assign"};
    int at = 1;
    while (at < argc && streq(argv[at], "--json"))
        at++;
    if (at == argc)
        return complain(&error, EXIT_USAGE, "");
    /* A --json before the name becomes one of the subcommand's options. */
    char *name = argv[at];
    argv[at] = argv[1];
    argv[1] = name;
    if (streq(name, "--help") || streq(name, "-h"))
        return print_help();
    for (size_t i = 0; i < COUNT_OF(subcommands); i++)
        if (streq(name, subcommands[i].name))
            return run(&subcommands[i], argc - 1, argv + 1);
    error_format(&error, "unknown command \"%s\"", name);
    return complain(&error, EXIT_USAGE, "");
}
