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

/* `selection` is a list of requests to List for the jobs that the summary covers. */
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

static int fail_to_wait(int r, const Error *error) {
    complain("%s", error->message);
    return r == -ETIME ? EXIT_TIMED_OUT : EXIT_FAILURE;
}

static json_t *own_jobs_in(const json_t *span) {
    return must(json_pack("{sI sI sb}", "after", (json_int_t)record_integer(span, "after"), "through",
                          (json_int_t)record_integer(span, "through"), "mine", true));
}

static int wait_for_all(Invocation *invocation, usec_t timeout_usec) {
    json_auto_t *request = must(json_pack("{sb}", "all", true)), *summary = NULL;
    request_put_needed(request, invocation_option(invocation, "needed"));
    Error error;
    int r = wait_with_progress(&invocation->client, request, timeout_usec, &summary, &error);
    if (r < 0)
        return fail_to_wait(r, &error);

    json_int_t through = record_integer(summary, "through");
    const json_t *fleet = json_object_get(summary, "fleet");
    json_auto_t *spans = must(json_pack("[o]", own_jobs_in(summary)));
    if (fleet)
        json_array_append_new(spans, own_jobs_in(fleet));
    /* Inside a job. The next `wait --all` must still cover what this one has left out. */
    if (json_object_get(summary, "first_left_out"))
        through = record_integer(summary, "first_left_out") - 1;
    json_auto_t *mark =
        must(json_pack("{sI sO*}", "through", through, "fleet_through", json_object_get(fleet, "mark")));
    /* Marked last, so that a wait that is cut short hides no failure from the next. */
    if (report(invocation, summary, spans, &error) < 0 ||
        client_call_patiently(&invocation->client, "MarkWaited", mark, NULL, &error) < 0)
        return fail(&error);
    return overall_status(summary);
}

static int report_first(Invocation *invocation, const json_t *outcome) {
    if (!outcome) {
        complain("there is no job to wait for");
        return EXIT_FAILURE;
    }
    Error error;
    if (invocation->json) {
        json_auto_t *request = must(json_pack("{sO}", "id", json_object_get(outcome, "id"))), *record = NULL;
        if (client_call_patiently(&invocation->client, "Show", request, &record, &error) < 0)
            return fail(&error);
        record_add_user(record);
        output_json(record);
    } else {
        printf("%" PRId64 "\n", record_integer(outcome, "id"));
    }
    if (output_flush(&error) < 0)
        return fail(&error);
    if (!invocation->json && record_state(outcome) != JOB_DONE)
        record_complain(outcome);
    return record_exit_status(outcome);
}

static int wait_for_selected(Invocation *invocation, const Selected *selected, usec_t timeout_usec) {
    bool any = invocation_option(invocation, "any"), selects = selected->states;
    if (json_array_size(selected->ids) == 0)
        return report_first(invocation, NULL);
    json_auto_t *request = must(json_pack("{sO sb}", "ids", selected->ids, "skip_missing", selects));
    json_auto_t *selection = must(json_pack("[o]", json_copy(request))), *summary = NULL;
    request_put_needed(request, invocation_is_needed(invocation));
    if (any)
        json_object_set_new(request, "any", json_true());
    Error error;
    int r = wait_with_progress(&invocation->client, request, timeout_usec, &summary, &error);
    if (r < 0)
        return fail_to_wait(r, &error);
    if (any)
        return report_first(invocation, json_object_get(summary, "first"));
    if (report(invocation, summary, selection, &error) < 0)
        return fail(&error);
    const json_t *failure = json_array_get(json_object_get(summary, "failures"), 0);
    bool one = !selects && json_array_size(selected->ids) == 1;
    return failure && one ? record_exit_status(failure) : overall_status(summary);
}

static int wait_for_jobs(Invocation *invocation) {
    bool all = invocation_option(invocation, "all"), any = invocation_option(invocation, "any");
    int ways = all + invocation_has_selector(invocation) + (invocation->words.count > 0);
    if (any && all)
        return refuse("give --any or --all, not both; --any alone waits for any of your unfinished jobs");
    if (ways > 1 || (ways == 0 && !any))
        return refuse("wait takes either job ids or --all, or else selectors such as --for SUBJECT");
    const char *timeout = invocation_option(invocation, "timeout");
    usec_t timeout_usec = USEC_NEVER;
    Error error;
    if (timeout && parse_duration(timeout, &timeout_usec, &error) < 0)
        return refuse("--timeout: %s", error.message);
    if (all)
        return wait_for_all(invocation, timeout_usec);

    CLEANUP(selected_clear) Selected selected = {};
    int status = ways == 0 ? select_matching(invocation, SELECT_UNFINISHED, &selected)
                           : select_jobs(invocation, SELECT_ANY, &selected);
    return status == EXIT_SUCCESS ? wait_for_selected(invocation, &selected, timeout_usec) : status;
}

const Command wait_command = {
    .name = "wait",
    .arguments = "ID... | SELECTOR... | --all | --any",
    .summary = "Wait until jobs have ended",
    .details = "For one job, the exit status is the job's own. For several, it is 0 only if all\n"
               "succeeded, and those that did not are named on stderr. With --any, one end is\n"
               "enough: it prints that job's id, and exits with its status. On a terminal it\n"
               "shows a progress bar, and you count as a person who waits, so the jobs' need is\n"
               "`in`; with --all that takes --needed. Inside a job, it lends that job's slot.\n"
               "Ranges, selectors and --all do not wait for a service.\n",
    .options = OPTIONS({"all", NULL, "wait for all your jobs since your last `wait --all`", 'a'},
                       {"any", NULL, "wait for the first of them (default: your unfinished jobs)"},
                       {"timeout", "TIME", "give up after so long, and exit with 124; the jobs go on"},
                       NEEDED_OPTION, SELECTOR_OPTIONS),
    .examples = "nigh wait 7 && echo ready\n"
                "nigh wait --any --timeout 10m 3-9\n"
                "nigh wait --for alice --state unfinished\n"
                "nigh wait --all --json | jq '.[].usage.cpu_s'\n",
    .max_words = WORDS_ANY,
    .skips_services = true,
    .run = wait_for_jobs,
};
