/* srun. Inside a job it runs a step there, and elsewhere it becomes `nigh run` of a job with one step. */
#include <sys/wait.h>

#include "base/paths.h"
#include "slurm/command.h"
#include "slurm/environment.h"
#include "slurm/placement.h"
#include "slurm/step.h"
#include "slurm/translate.h"

#define EXIT_SIGNAL_BASE 128

/* The id of the job that this process is in, or NULL. One that a batch job has submitted with `nigh` inherits
 * that job's variables, but is not in it. */
static const char *enclosing_job(void) {
    const char *id = getenv("SLURM_JOB_ID");
    return id && getenv(STEP_TABLE_VARIABLE) && streq(id, getenv("NIGH_JOB_ID") ?: id) ? id : NULL;
}

static int run_step(const Given *options) {
    CLEANUP(step_table_close) StepTable table = {.fd = -1};
    Error error;
    int status = 0, r;
    if ((r = placement_check(options, &error)) < 0 ||
        (r = placement_check_here(options, "the job's only host", &error)) < 0 ||
        (r = step_table_open(&table, &error)) < 0 ||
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
    const char *id = options.values[JOB_ID], *job = enclosing_job();
    if (id && !(job && streq(id, job)))
        return say_error("--jobid is not supported: a step starts only from inside its job");
    if (job)
        return options.values[JOB_TEST_ONLY] ? EXIT_SUCCESS : run_step(&options);
    return run_job(client, &options);
}
