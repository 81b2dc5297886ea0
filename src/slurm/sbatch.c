/* sbatch. The script travels as the job's input, so the agent keeps the copy. */
#include <fcntl.h>
#include <inttypes.h>

#include "base/paths.h"
#include "format/batchfile.h"
#include "format/directives.h"
#include "format/origin.h"
#include "format/units.h"
#include "host/output_check.h"
#include "slurm/command.h"
#include "slurm/lookup.h"
#include "slurm/node.h"
#include "slurm/translate.h"

#define WRAP_HEAD "#!/bin/sh\n# This script was created by sbatch --wrap.\n\n"

static int read_stream(FILE *file, Input *script) {
    script->bytes = must(malloc(SCRIPT_BYTES_MAX + 1));
    script->size = fread(script->bytes, 1, SCRIPT_BYTES_MAX + 1, file);
    return ferror(file) ? -errno : script->size > SCRIPT_BYTES_MAX ? -EFBIG : 0;
}

/* As Slurm does, it looks on the PATH for a name that is not in this folder. */
static char *find_script(const char *name) {
    CLEANUP(freep) char *here = getcwd(NULL, 0), *folders = string_copy(getenv("PATH"));
    if (!strchr(name, '/') && access(name, F_OK) < 0) {
        for (char *rest = folders, *folder; (folder = strsep(&rest, ":"));) {
            CLEANUP(freep) char *path = path_resolve(folder, name);
            if (*folder == '/' && access(path, R_OK) == 0)
                return TAKE(path);
        }
    }
    return path_resolve(here ?: ".", name);
}

static int read_script(Given *line, Input *script, Error *error) {
    if (line->values[JOB_WRAP]) {
        if (line->words.count > 0)
            return error_set(error, EINVAL, "Script arguments not permitted with --wrap option");
        script->bytes = string_format(WRAP_HEAD "%s\n", line->values[JOB_WRAP]);
        script->size = strlen(script->bytes);
        return 0;
    }
    CLEANUP(freep) char *name = line->words.count > 0 ? line->words.items[0] : NULL;
    if (name)
        line->words.items[0] = find_script(name);
    CLEANUP(fclosep) FILE *file = name ? fopen(line->words.items[0], "re") : NULL;
    int r = name && !file ? -errno : read_stream(file ?: stdin, script);
    if (r == -EFBIG)
        return error_set(error, EFBIG, "a script cannot be larger than %s",
                         format_size(SCRIPT_BYTES_MAX).text);
    if (r < 0)
        return error_errno(error, r, "Unable to open file %.200s", name ?: "standard input");
    return directives_check_script(script->bytes, script->size, error);
}

static int read_directives(const Input *script, Given *options, Error *error) {
    CLEANUP(strv_clear) Strv words = {};
    int r = directives_read(script->bytes, script->size, &words, error);
    if (r >= 0)
        r = flags_parse(&sbatch_syntax, words.items, options, error);
    if (r < 0)
        return error_prefix(error, r, DIRECTIVE_MARK);
    if (options->words.count > 0)
        return error_set(error, EINVAL, "Invalid directive found in batch script: %s",
                         format_excerpt(options->words.items[0]).text);
    given_set(options, JOB_WRAP, NULL);
    return r;
}

/* The command line outranks the variables, and they outrank the script. */
static int gather_options(const Given *line, const Input *script, Given *options, Error *error) {
    int r = line->values[JOB_WRAP] ? 0 : read_directives(script, options, error);
    if (r != 0)
        return r;
    CLEANUP(given_clear) Given variables = job_options_of_environment(SORT_BATCH);
    job_options_overlay(options, &variables);
    job_options_overlay(options, line);
    if (!options->values[JOB_NAME] || !*options->values[JOB_NAME])
        given_set(options, JOB_NAME,
                  line->values[JOB_WRAP]  ? "wrap"
                  : line->words.count > 0 ? basename(line->words.items[0])
                                          : "sbatch");
    /* Slurm's cap of 0 is none. */
    char *cap = strrchr(options->values[JOB_ARRAY] ?: "", '%');
    if (cap && streq(cap, "%0"))
        *cap = '\0';
    for (const char *const *name =
             STRINGS("SBATCH_CLUSTERS", "SBATCH_CONSTRAINT", "SBATCH_CONTAINER", "SBATCH_RESERVATION");
         *name; name++)
        if (*(getenv(*name) ?: ""))
            return error_set(error, ENOTSUP, "%s is not supported; unset it", *name);
    for (const char *const *mark = STRINGS("#PBS", "#BSUB"); *mark && !options->values[JOB_IGNORE_PBS];
         mark++)
        if (directives_find(script->bytes, script->size, *mark) > 0)
            return error_set(error, ENOTSUP, "%s lines are not supported; --ignore-pbs leaves them out",
                             *mark);
    return 0;
}

static int check_reachable(const Given *options, Error *error) {
    const char *folder = options->values[JOB_CHDIR], *input = options->values[JOB_INPUT];
    CLEANUP(closep) int fd = open(folder ?: ".", O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return error_errno(error, -errno, "--chdir %.200s", folder ?: ".");
    if (input && !strpbrk(input, "%\\") && strcasecmp(input, "none") != 0 &&
        faccessat(fd, input, R_OK, AT_EACCESS) < 0)
        return error_errno(error, -errno, "--input %.200s", input);
    return 0;
}

static int make_spec(Client *client, const Given *options, Spec *spec, Error *error) {
    CLEANUP(strv_clear) Strv native = {};
    int r = job_translate(client, SORT_BATCH, options, &native, error);
    if (r < 0)
        return r;
    strv_push(&native, "--stdin=" SPEC_OWN_INPUT);
    for (size_t i = 0; i < native.count; i++) {
        char *value = native.items[i] + strlen("--");
        const char *name = strsep(&value, "=");
        if (spec_set_option(spec, name, value, error) < 0)
            return -ERANGE;
    }
    spec->argv = job_options_pack(SORT_BATCH, options);
    spec_pin_user(spec);
    /* An earlier job may yet make a file or a folder. */
    bool may_appear = options->values[JOB_DEPENDENCY] || options->values[JOB_HOLD];
    return (!may_appear && check_reachable(options, error) < 0) || output_check(spec, may_appear, error) < 0
               ? -ENOENT
               : 0;
}

static char *describe_origin(const Input *script) {
    CLEANUP(origin_clear)
    Origin origin = {.directory = getcwd(NULL, 0) ?: string_copy("/"),
                     .umask = umask(0),
                     .limits = process_limits_read(),
                     .input = input_copy(script)};
    for (char **variable = environ; *variable; variable++)
        if (variable_check(*variable, &(Error){}) >= 0)
            strv_push(&origin.environment, *variable);
    json_auto_t *object = origin_to_json(&origin);
    return json_print(object);
}

static int send_spec(Client *client, Spec *spec, const char *origin, JobId *ret, Error *error) {
    CLEANUP(freep) char *line = NULL;
    json_auto_t *reply = NULL;
    int r = batchfile_line(spec, &line, error);
    if (r < 0 || (r = client_call_with(client, "Submit", (Arguments){line, origin}, &reply, error)) < 0)
        return r == -ECONNRESET ? error_prefix(error, r, "see squeue for whether it was accepted") : r;
    *ret = (JobId)json_integer_value(json_array_get(json_object_get(reply, "ids"), 0));
    return 0;
}

static int submit(Client *client, Spec *spec, const Input *script, JobId *ret, Error *error) {
    CLEANUP(freep) char *origin = describe_origin(script);
    int r = send_spec(client, spec, origin, ret, error);
    /* Only the agent knows whether the job gets a limit by default. With none, there is nothing to warn of.
     */
    if (r == -EREMOTEIO && spec->timeout_usec == 0 && strstr(error->message, "--timeout-signal")) {
        free(TAKE(spec->timeout_signal));
        r = send_spec(client, spec, origin, ret, error);
    }
    return r;
}

/* The highest exit code of its tasks. */
static int await_job(Client *client, JobId id) {
    json_auto_t *request = must(json_pack("{s[I]}", "ids", (json_int_t)id));
    CLEANUP(freep) char *name = string_format("%" PRIu64, id);
    CLEANUP(jobs_clear) Jobs jobs = {};
    Error error;
    if (client_call_patiently(client, "Wait", request, NULL, &error) < 0 ||
        jobs_load_named(client, name, &jobs, &error) < 0)
        return say_failure(&error);
    int64_t status = jobs.count > 0 ? EXIT_SUCCESS : EXIT_FAILURE;
    for (const SlurmJob *job = jobs.items; job < jobs.items + jobs.count; job++)
        if (job->state != STATE_COMPLETED)
            status = MAX(status, job->state == STATE_FAILED ? number_at(job->record, "exit_code") ?: 1 : 1);
    return (int)status;
}

int sbatch_main(Client *client, char **arguments) {
    CLEANUP(given_clear) Given line = {}, options = {};
    CLEANUP(input_clear) Input script = {};
    CLEANUP(spec_clear) Spec spec = SPEC_INIT;
    Error error;
    int r = flags_parse(&sbatch_syntax, arguments, &line, &error);
    if (r == 0 && read_script(&line, &script, &error) < 0)
        return say_failure(&error);
    if (r != 0 || (r = gather_options(&line, &script, &options, &error)) != 0 ||
        (r = make_spec(client, &options, &spec, &error)) != 0)
        return r > 0 ? EXIT_SUCCESS : say_option_failure(r, &error);
    if (options.values[JOB_TEST_ONLY]) {
        say("the options are sound, and nothing was queued");
        return EXIT_SUCCESS;
    }
    JobId id = 0;
    if (submit(client, &spec, &script, &id, &error) < 0)
        return say_error("Batch job submission failed: %s", error.message);
    if (options.values[JOB_PARSABLE] || !options.values[JOB_QUIET])
        printf("%s%" PRIu64 "\n", options.values[JOB_PARSABLE] ? "" : "Submitted batch job ", id);
    if (fflush(stdout) != 0)
        say("job %" PRIu64 " was accepted, but its id cannot be printed", id);
    return options.values[JOB_WAIT] ? await_job(client, id) : EXIT_SUCCESS;
}
