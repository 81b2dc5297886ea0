/* pause, resume and cancel. */
#include "cli/command.h"
#include "cli/record.h"
#include "cli/selector.h"
#include "format/output.h"
#include "format/signal.h"

/* With `must_stop`, a job that still runs afterwards is a failure. */
static int control_jobs(Invocation *invocation, const char *method, bool must_stop) {
    CLEANUP(selected_clear) Selected selected = {};
    int status = select_jobs(invocation, SELECT_UNFINISHED, &selected);
    if (status != EXIT_SUCCESS)
        return status;
    json_auto_t *request = must(json_object()), *outcomes = NULL;
    Error error;
    /* Or the slots that one page frees would start the jobs of the next. */
    bool latest_first = !streq(method, "Resume");
    if (selected_call(&invocation->client, &selected, method, request, latest_first, "jobs", &outcomes,
                      &error) < 0)
        return fail(&error);

    if (invocation->json)
        output_json(outcomes);
    for (size_t i = 0; must_stop && i < json_array_size(outcomes); i++)
        if (record_state(json_array_get(outcomes, i)) == JOB_RUNNING) {
            record_complain(json_array_get(outcomes, i));
            status = EXIT_FAILURE;
        }
    return status;
}

static int pause_jobs(Invocation *invocation) {
    return control_jobs(invocation, "Pause", true);
}

static int resume_jobs(Invocation *invocation) {
    return control_jobs(invocation, "Resume", false);
}

static int signal_jobs(Invocation *invocation, const char *signal) {
    Error error;
    if (job_signal_parse(signal, &(JobSignal){}, &error) < 0)
        return refuse("--signal: %s", error.message);
    CLEANUP(selected_clear) Selected selected = {};
    int status = select_jobs(invocation, SELECT_UNFINISHED, &selected);
    if (status != EXIT_SUCCESS)
        return status;
    json_auto_t *request = must(json_pack("{ss}", "signal", signal)), *reached = NULL;
    if (selected_call(&invocation->client, &selected, "SignalJobs", request, true, "jobs", &reached, &error) <
        0)
        return fail(&error);
    if (invocation->json)
        output_json(reached);
    size_t count = json_array_size(reached), named = selected.states ? 1 : json_array_size(selected.ids);
    if (count >= named)
        return EXIT_SUCCESS;
    if (count == 0)
        error_format(&error, "no job got the signal: one that is queued or has ended has no process");
    else
        error_format(&error, "only %zu of %zu jobs got the signal: the rest are queued or have ended", count,
                     named);
    return fail(&error);
}

static int cancel_jobs(Invocation *invocation) {
    const char *signal = invocation_option(invocation, "signal");
    return signal ? signal_jobs(invocation, signal) : control_jobs(invocation, "Cancel", false);
}

const Command pause_command = {
    .name = "pause",
    .arguments = "ID... | SELECTOR...",
    .summary = "Freeze jobs, or keep them queued, until resumed",
    .details = "Jobs stay paused even if their context changes. The command fails if the kernel\n"
               "has not frozen a job within two seconds.\n",
    .options = OPTIONS(SELECTOR_OPTIONS),
    .examples = "nigh pause 7 8\n"
                "nigh pause --account acme\n",
    .max_words = WORDS_ANY,
    .run = pause_jobs,
};

const Command resume_command = {
    .name = "resume",
    .arguments = "ID... | SELECTOR...",
    .summary = "Let paused jobs continue",
    .details = "The jobs then run when their context and the free slots allow.\n",
    .options = OPTIONS(SELECTOR_OPTIONS),
    .examples = "nigh resume 7 8\n"
                "nigh resume --account acme\n",
    .max_words = WORDS_ANY,
    .run = resume_jobs,
};

const Command cancel_command = {
    .name = "cancel",
    .arguments = "ID... | SELECTOR...",
    .summary = "Stop jobs, and every process that they started",
    .details = "They get SIGTERM, and SIGKILL after a grace period. A job that has already\n"
               "ended is left as it is. Selectors match no service.\n"
               "With --signal, all their processes get that signal and nothing more; main:USR1\n"
               "goes to the main process alone. A frozen job gets it when it thaws, and a queued\n"
               "one never, but HUP, INT, QUIT, TERM and KILL end such jobs at once.\n",
    .options = OPTIONS({"signal", "SIGNAL", "only send this signal, such as USR1 or 10"}, SELECTOR_OPTIONS),
    .examples = "nigh cancel 7 8\n"
                "nigh cancel --signal USR1 7\n"
                "nigh cancel --for alice --state queued\n"
                "nigh cancel 7; nigh wait 7    # until its last process is gone\n",
    .max_words = WORDS_ANY,
    .skips_services = true,
    .run = cancel_jobs,
};
