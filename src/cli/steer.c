/* pause, resume and cancel. */
#include "cli/command.h"
#include "cli/output.h"
#include "cli/record.h"

/* With `must_stop`, a job that still runs afterwards is a failure. */
static int steer(Invocation *invocation, const char *method, bool must_stop) {
    json_auto_t *ids = NULL, *reply = NULL;
    Error error;
    if (invocation_ids(invocation, &ids, &error) < 0)
        return refuse("%s", error.message);
    json_auto_t *request = must(json_pack("{sO}", "ids", ids));
    if (client_call(&invocation->client, method, request, &reply, &error) < 0)
        return fail(&error);

    const json_t *outcomes = json_object_get(reply, "jobs");
    if (invocation->json)
        output_json(outcomes);
    int status = EXIT_SUCCESS;
    for (size_t i = 0; must_stop && i < json_array_size(outcomes); i++)
        if (record_state(json_array_get(outcomes, i)) == JOB_RUNNING) {
            record_complain(json_array_get(outcomes, i));
            status = EXIT_FAILURE;
        }
    return status;
}

static int pause_jobs(Invocation *invocation) {
    return steer(invocation, "Pause", true);
}

static int resume_jobs(Invocation *invocation) {
    return steer(invocation, "Resume", false);
}

static int cancel_jobs(Invocation *invocation) {
    return steer(invocation, "Cancel", false);
}

const Command pause_command = {
    .name = "pause",
    .arguments = "ID...",
    .summary = "Freeze jobs, or hold them in the queue, until resumed",
    .details = "A pause outlasts any change of context. It fails if the kernel has not frozen\n"
               "the job within two seconds.\n",
    .examples = "nigh pause 7 8\n",
    .min_words = 1,
    .max_words = WORDS_ANY,
    .run = pause_jobs,
};

const Command resume_command = {
    .name = "resume",
    .arguments = "ID...",
    .summary = "End a pause",
    .details = "The jobs then run when their context and the free slots allow.\n",
    .examples = "nigh resume 7 8\n",
    .min_words = 1,
    .max_words = WORDS_ANY,
    .run = resume_jobs,
};

const Command cancel_command = {
    .name = "cancel",
    .arguments = "ID...",
    .summary = "End jobs, with every process that they started",
    .details = "They get SIGTERM, and SIGKILL after a grace time. An ended job stays as it is.\n",
    .examples = "nigh cancel 7 8\n"
                "nigh cancel 7; nigh wait 7    # until its last process is gone\n",
    .min_words = 1,
    .max_words = WORDS_ANY,
    .run = cancel_jobs,
};
