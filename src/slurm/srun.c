/* srun. Inside a job it runs a step there, and elsewhere it becomes `nigh run` of a job with one step. */
#include "base/paths.h"
#include "slurm/command.h"
#include "slurm/environment.h"
#include "slurm/step.h"
#include "slurm/translate.h"

#include <sys/wait.h>

#define EXIT_SIGNAL_BASE 128

/* A job that is submitted from one of Slurm's sort inherits its variables, but is not in it. */
static bool is_inside_job(void) {
    return getenv(STEP_TABLE_VARIABLE) && getenv("SLURM_JOB_ID") &&
           streq(getenv("SLURM_JOB_ID"), getenv("NIGH_JOB_ID") ?: getenv("SLURM_JOB_ID"));
}

static int run_step(const Given *options) {
    CLEANUP(step_table_close) StepTable table = {.fd = -1};
    Error error;
    int status = 0, r;
    if ((r = placement_check(options, &error)) < 0 || (r = step_table_open(&table, &error)) < 0 ||
        (r = environment_export(options->values[JOB_EXPORT], &error)) < 0 ||
        (r = step_run(&table, options, &status, &error)) < 0)
        return say_option_failure(r, &error);
    return WIFSIGNALED(status) ? EXIT_SIGNAL_BASE + WTERMSIG(status) : WEXITSTATUS(status);
}

static int run_job(Client *client, Given *options) {
    if (!options->values[JOB_NAME])
        given_set(options, JOB_NAME, basename(options->words.items[0]));
    CLEANUP(strv_clear) Strv argv = {}, launcher = job_options_pack(SORT_TASKS, options);
    strv_push_owned(&argv, path_beside_program("nigh"));
    strv_push(&argv, "run");
    Error error;
    int r = job_translate(client, SORT_TASKS, options, &argv, &error);
    if (r < 0)
        return say_option_failure(r, &error);
    if (options->values[JOB_TEST_ONLY])
        return EXIT_SUCCESS;
    if (options->values[JOB_PTY])
        strv_push(&argv, "--pty");
    strv_push(&argv, "--");
    for (size_t i = 0; i < launcher.count; i++)
        strv_push(&argv, launcher.items[i]);
    execv(argv.items[0], argv.items);
    return say_error("cannot run %s: %s", argv.items[0], strerror(errno));
}

int srun_main(Client *client, char **arguments) {
    CLEANUP(given_clear) Given line = {}, options = job_options_of_environment(SORT_TASKS);
    Error error;
    int r = flags_parse(&srun_syntax, arguments, &line, &error);
    if (r != 0)
        return r > 0 ? EXIT_SUCCESS : say_option_failure(r, &error);
    if (line.words.count == 0)
        return say_error("No command given to execute.");
    if (line.values[JOB_NTASKS_PER_NODE])
        given_set(&options, JOB_NTASKS, NULL);
    job_options_overlay(&options, &line);
    const char *id = options.values[JOB_ID];
    if (id && !(is_inside_job() && streq(id, getenv("SLURM_JOB_ID"))))
        return say_error("--jobid is not supported: a step starts only from inside its job");
    if (is_inside_job())
        return options.values[JOB_TEST_ONLY] ? EXIT_SUCCESS : run_step(&options);
    return run_job(client, &options);
}
