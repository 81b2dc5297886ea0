/* The commands of this program, and how they speak. */
#pragma once

#include "api/client.h"

#define PROGRAM_NAME "nigh-slurm"
/* The release of Slurm whose behaviour is followed. Clients choose their options by it. */
#define SLURM_RELEASE "22.05.8"
#define EXIT_BAD_OPTION 255 /* of sbatch and srun */

/* Each takes its arguments without the program's name, and returns the exit status. */
int sbatch_main(Client *client, char **arguments);
int srun_main(Client *client, char **arguments);
int squeue_main(Client *client, char **arguments);
int scancel_main(Client *client, char **arguments);
int sacct_main(Client *client, char **arguments);
int sacctmgr_main(Client *client, char **arguments);
int scontrol_main(Client *client, char **arguments);
int sinfo_main(Client *client, char **arguments);
/* The first process of a job of sbatch, and of one of srun. */
int launch_batch_main(Client *client, char **arguments);
int launch_tasks_main(Client *client, char **arguments);

/* One printable line on stderr, after the command's name. */
void say(const char *format, ...) PRINTF_LIKE(1, 2);
/* Each says "error: ..." and yields the exit status. */
#define say_error(...) (say("error: " __VA_ARGS__), EXIT_FAILURE)
#define say_failure(error) say_error("%s", (error)->message)
/* The same for sbatch and srun, which tell a mistake in the options (-EINVAL) from other failures. */
#define say_option_failure(r, error)                                                                         \
    (say("error: %s", (error)->message), (r) == -EINVAL ? EXIT_BAD_OPTION : EXIT_FAILURE)
/* Clients look for these very words. */
#define say_unknown_job() (fputs("slurm_load_jobs error: Invalid job id specified\n", stderr), EXIT_FAILURE)
