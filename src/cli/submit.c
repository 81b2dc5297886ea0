#include "cli/calendar.h"
#include "cli/preflight.h"
#include "cli/slurm_script.h"
#include "cli/stdin.h"
#include "cli/submission.h"
#include "format/batchfile.h"
#include "format/output.h"
#include "format/units.h"

static int print_ids(const Invocation *invocation, json_t *ids, bool batch) {
    if (invocation->json) {
        json_auto_t *result =
            must(json_pack("{sO}", batch ? "ids" : "id", batch ? ids : json_array_get(ids, 0)));
        output_json(result);
    } else {
        output_ids(ids);
    }
    Error error;
    if (output_flush(&error) >= 0)
        return EXIT_SUCCESS;
    complain("%s; %s %lld was accepted all the same", error.message, batch ? "the batch from job" : "job",
             json_integer_value(json_array_get(ids, 0)));
    return EXIT_FAILURE;
}

/* A batch has many jobs, but few programs and calendars. */
typedef struct Checked {
    json_t *programs, *events;
} Checked;

static int check_batch_job(const Spec *spec, void *userdata, Error *error) {
    const Checked *checked = userdata;
    int r = preflight_check_cached(spec, checked->programs, error);
    return r < 0 ? r : calendars_check_cached(spec, checked->events, error);
}

static int convert_batch(const char *text, size_t size, const Spec *defaults, char **ret, Error *error) {
    json_auto_t *programs = must(json_object()), *events = must(json_object());
    return batchfile_convert(text, size, defaults, &(JobCheck){check_batch_job, &(Checked){programs, events}},
                             ret, error);
}

static int check_item(const Spec *spec, void *userdata, Error *error) {
    return slurm_script_refuse(spec, NULL, error);
}

/* The items may be what is run, as with `--each - -- bash {}`. */
static int check_items(const Spec *model, const char *lines, Error *error) {
    const char *script = slurm_script_word(model);
    CLEANUP(freep) char *checked = NULL;
    return script && (!*script || streq(script, EACH_PLACE))
               ? batchfile_convert(lines, strlen(lines), &SPEC_INIT, &(JobCheck){check_item}, &checked, error)
               : 0;
}

static int read_batch(const Invocation *invocation, const char *path, char **ret, Error *error) {
    CLEANUP(fclosep) FILE *opened = NULL;
    if (!streq(path, "-") && !(opened = fopen(path, "re")))
        return error_set(error, EIO, "%s", strerror(errno));
    /* Only the pages that get filled take memory. The extra byte shows that a batch is too large. */
    CLEANUP(freep) char *text = must(malloc(BATCH_BYTES_MAX + 1));
    FILE *file = opened ?: stdin;
    size_t size = fread(text, 1, BATCH_BYTES_MAX + 1, file);
    if (ferror(file))
        return error_set(error, EIO, "%s", strerror(errno));
    if (!invocation_option(invocation, "each"))
        return convert_batch(text, size, &invocation->spec, ret, error);
    ItemList list = {text, size, invocation_option(invocation, "null") != NULL};
    int count = batchfile_each(&list, &invocation->spec, ret, error);
    return count > 0 && check_items(&invocation->spec, *ret, error) < 0 ? -EINVAL : count;
}

static int submit_file(Invocation *invocation, const char *path) {
    const char *name = streq(path, "-") ? "standard input" : path;
    CLEANUP(freep) char *lines = NULL;
    json_auto_t *ids = NULL;
    Error error;
    CLEANUP(input_clear) Input input = {};
    if (stdin_capture(&invocation->spec, path, &input, &error) < 0)
        return fail(&error);
    int count = read_batch(invocation, path, &lines, &error);
    if (count == 0) {
        complain("%s has no jobs", name);
        ids = must(json_array());
    }
    int r = count > 0 ? submission_send(invocation, lines, &input, &ids, &error) : count;
    if (count < 0 || r == -EREMOTEIO)
        error_prefix(&error, r, "%s", name);
    return r < 0 ? fail(&error) : print_ids(invocation, ids, true);
}

static int submit_batch(Invocation *invocation, const char *path) {
    if (invocation->spec.argv.count > 0)
        return refuse("--batch takes its commands from the file, but \"%s\" follows it",
                      invocation->spec.argv.items[0]);
    if (invocation->spec.key)
        return refuse("--key would make the whole batch one job; give each line a \"key\" of its own");
    return submit_file(invocation, path);
}

static int submit_each(Invocation *invocation, const char *path) {
    const Strv *argv = &invocation->spec.argv;
    CLEANUP(freep) char *line = NULL;
    Error error;
    if (submission_line(invocation, &line, &error) < 0)
        return refuse("%s", error.message);
    if (invocation_repeats(invocation, "each")->count > 1)
        return refuse("--each takes one list; join the lists with cat, and pipe them to --each -");
    if (invocation->spec.key)
        return refuse("--key would make all the items one job; use --batch, with a key on each line");
    /* Inside a longer argument, such as a script, an item could be taken for code. */
    for (size_t i = 0; i < argv->count; i++)
        if (strstr(argv->items[i], EACH_PLACE) && !streq(argv->items[i], EACH_PLACE))
            return refuse(
                "{} must be a whole argument, and \"%s\" has more; to use an item inside an argument, write "
                "sh -c 'cp \"$1\" \"$1.old\"' sh {}",
                format_excerpt(argv->items[i]).text);
    if ((!streq(argv->items[0], EACH_PLACE) && preflight_check(&invocation->spec, &error) < 0) ||
        calendars_check(&invocation->spec, &error) < 0)
        return fail(&error);
    return submit_file(invocation, path);
}

static int submit(Invocation *invocation) {
    const char *batch = invocation_option(invocation, "batch"), *each = invocation_option(invocation, "each");
    if (batch && each)
        return refuse("give --batch or --each, not both");
    if (!each && invocation_option(invocation, "null"))
        return refuse("-0 works only with --each; give --each FILE, or - for stdin");
    if (each)
        return submit_each(invocation, each);
    if (batch)
        return submit_batch(invocation, batch);
    CLEANUP(freep) char *line = NULL;
    json_auto_t *ids = NULL;
    Error error;
    CLEANUP(input_clear) Input input = {};
    if (invocation->spec.argv.count > 0 && spec_check(&invocation->spec, &error) >= 0 &&
        (preflight_check(&invocation->spec, &error) < 0 ||
         stdin_capture(&invocation->spec, NULL, &input, &error) < 0))
        return fail(&error);
    if (submission_line(invocation, &line, &error) < 0)
        return refuse("%s", error.message);
    if (calendars_check(&invocation->spec, &error) < 0 ||
        submission_send(invocation, line, &input, &ids, &error) < 0)
        return fail(&error);
    return print_ids(invocation, ids, false);
}

const Command submit_command = {
    .name = "submit",
    .arguments = "[OPTION...] -- COMMAND [ARG...]",
    .summary = "Queue a job, and print its id",
    .details = "The job runs as you, with your environment and directory, and without a shell.\n"
               "A file that you redirect with < becomes its input; a pipe needs --stdin -.\n"
               "--when may be repeated. With --when time=14:00..15:00 the job may run earlier;\n"
               "--begin takes 18:00, 6pm, tomorrow 9:00, 2027-01-05 18:00 or now+1h.\n"
               "A --batch file has one JSON object per line, whose keys are \"argv\" and the\n"
               "options below. Options on the command line are defaults for every line.\n"
               "With --each, each item replaces the argument {}, or is added as the last one.\n"
               "An --array has one id, and each task finds its index in $NIGH_ARRAY_INDEX.\n",
    .options = OPTIONS({"batch", "FILE", "queue the jobs in FILE (- for stdin), all or none"},
                       {"each", "FILE", "queue the command for each line of FILE (- for stdin)"},
                       {"null", NULL, "--each items end in NUL, as from find -print0", '0'}),
    .examples = "nigh submit -- gzip -k big.log\n"
                "nigh submit --for alice --timeout 10m -- make report.pdf\n"
                "nigh submit --after 7 -- sh -c 'sort names | uniq -c'\n"
                "nigh submit --array 1-100%4 -- sh -c './simulate $NIGH_ARRAY_INDEX'\n"
                "find . -name '*.log' -print0 | nigh submit --each - -0 -- gzip {}\n"
                "echo '{\"argv\": [\"gzip\", \"a\"], \"for\": \"bob\"}' | nigh submit --batch -\n",
    .takes_job = true,
    .run = submit,
};
