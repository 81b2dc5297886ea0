/* nigh-slurm: Slurm's commands, as clients of the agent. It is the command that it is called as, or else the
 * one that its first argument names. */
#include <fcntl.h>

#include "format/output.h"
#include "slurm/command.h"

static const struct {
    const char *name;
    int (*run)(Client *client, char **arguments);
} commands[] = {
    {"sbatch", sbatch_main},      {"srun", srun_main},         {"squeue", squeue_main},
    {"scancel", scancel_main},    {"sacct", sacct_main},       {"scontrol", scontrol_main},
    {"sinfo", sinfo_main},        {"sacctmgr", sacctmgr_main}, {"batch", launch_batch_main},
    {"tasks", launch_tasks_main},
};

int main(int argc, char **argv) {
    /* Otherwise the agent's socket could become one of them. */
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", O_RDONLY);
    if (argc > 1 && streq(program_invocation_short_name, PROGRAM_NAME))
        program_invocation_short_name = *++argv;

    for (size_t i = 0; argc > 0 && i < COUNT_OF(commands); i++) {
        if (!streq(commands[i].name, program_invocation_short_name))
            continue;
        CLEANUP(client_clear) Client client = {};
        int status = commands[i].run(&client, argv + 1);
        Error error;
        return output_flush(&error) < 0 ? say_failure(&error) : status;
    }
    fputs("Call this program as sbatch, srun, squeue, scancel, sacct, sacctmgr, scontrol or sinfo.\n",
          stderr);
    return EXIT_USAGE;
}
