#include <inttypes.h>

#include "cli/command.h"
#include "cli/needed.h"
#include "cli/progress.h"
#include "cli/record.h"
#include "cli/selector.h"
#include "format/output.h"

static void name_failures(const json_t *summary) {
    const json_t *failures = json_object_get(summary, "failures");
    for (size_t i = 0; i < json_array_size(failures); i++)
        record_complain(json_array_get(failures, i));
    int64_t unsuccessful = record_integer(summary, "unsuccessful");
    if (unsuccessful > (int64_t)json_array_size(failures))
        complain("in all, %" PRId64 " of %" PRId64 " jobs did not succeed; see `nigh list`", unsuccessful,
                 record_integer(summary, "count"));
}

/* `selection` is a request to List for the jobs that the summary covers. */
static int report(Invocation *invocation, const json_t *summary, json_t *selection, Error *error) {
    if (!invocation->json) {
        name_failures(summary);
        return 0;
    }
    int r = records_print_ended_json(&invocation->client, selection, error);
    return r < 0 ? r : output_flush(error);
}

static int overall_status(const json_t *summary) {
    return record_integer(summary, "unsuccessful") > 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int wait_for_all(Invocation *invocation) {
    json_auto_t *request = must(json_pack("{sb}", "all", true)), *summary = NULL;
    request_put_needed(request, invocation_option(invocation, "needed"));
    Error error;
    if (wait_with_progress(&invocation->client, request, &summary, &error) < 0)
        return fail(&error);

    json_int_t after = record_integer(summary, "after"), through = record_integer(summary, "through");
    json_auto_t *span = must(json_pack("{sI sI sb}", "after", after, "through", through, "mine", true));
    /* Inside a job. The next `wait --all` must still cover what this one has left out. */
    if (json_object_get(summary, "first_left_out"))
        through = record_integer(summary, "first_left_out") - 1;
    json_auto_t *mark = must(json_pack("{sI}", "through", through));
    /* Marked last, so that a wait that is cut short hides no failure from the next. */
    if (report(invocation, summary, span, &error) < 0 ||
        client_call_patiently(&invocation->client, "MarkWaited", mark, NULL, &error) < 0)
        return fail(&error);
    return overall_status(summary);
}

static int wait_for_jobs(Invocation *invocation) {
    bool all = invocation_option(invocation, "all"), selects = invocation_has_selector(invocation);
    if (all + selects + (invocation->words.count > 0) != 1)
        return refuse("wait takes either job ids or --all, or else selectors such as --for SUBJECT");
    if (all)
        return wait_for_all(invocation);

    CLEANUP(selected_clear) Selected selected = {};
    int status = select_jobs(invocation, SELECT_ANY, &selected);
    if (status != EXIT_SUCCESS)
        return status;
    json_auto_t *request = must(json_pack("{sO sb}", "ids", selected.ids, "skip_missing", selects));
    json_auto_t *selection = must(json_copy(request)), *summary = NULL;
    request_put_needed(request, invocation_is_needed(invocation));
    Error error;
    if (wait_with_progress(&invocation->client, request, &summary, &error) < 0 ||
        report(invocation, summary, selection, &error) < 0)
        return fail(&error);
    const json_t *failure = json_array_get(json_object_get(summary, "failures"), 0);
    bool one = !selects && json_array_size(selected.ids) == 1;
    return failure && one ? record_exit_status(failure) : overall_status(summary);
}

const Command wait_command = {
    .name = "wait",
    .arguments = "ID... | SELECTOR... | --all",
    .summary = "Wait until jobs have ended",
    .details = "For one job, the exit status is the job's own. For several, it is 0 only if all\n"
               "succeeded, and those that did not are named on stderr. On a terminal it shows a\n"
               "progress bar, and you count as a person who waits, so the jobs' need is `in`;\n"
               "with --all that takes --needed. Inside a job, it lends that job's slot. Neither\n"
               "selectors nor --all wait for a service.\n",
    .options = OPTIONS({"all", NULL, "wait for all your jobs since your last `wait --all`", 'a'},
                       NEEDED_OPTION, SELECTOR_OPTIONS),
    .examples = "nigh wait 7 && echo ready\n"
                "nigh wait --for alice --state unfinished\n"
                "nigh wait --all --json | jq '.[].usage.cpu_s'\n",
    .max_words = WORDS_ANY,
    .skips_services = true,
    .run = wait_for_jobs,
};
