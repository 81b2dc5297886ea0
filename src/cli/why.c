#include <inttypes.h>

#include "base/text.h"
#include "cli/command.h"
#include "cli/record.h"
#include "cli/selector.h"
#include "format/output.h"

static void print_sentences(const json_t *sentences) {
    for (size_t i = 0; i < json_array_size(sentences); i++) {
        CLEANUP(freep) char *text = text_printable(json_string_value(json_array_get(sentences, i)) ?: "");
        printf("  %s\n", text);
    }
}

static void print_job_ids(const json_t *ids, int64_t count) {
    size_t listed = json_array_size(ids);
    for (size_t i = 0; i < listed; i++) {
        if (i == 0)
            printf("%s job%s ", (int64_t)listed < count ? ", among them" : ":", listed == 1 ? "" : "s");
        printf("%s%lld", i > 0 ? ", " : "", json_integer_value(json_array_get(ids, i)));
    }
    puts(".");
}

static void print_ahead(const json_t *ahead) {
    int64_t waiting = record_integer(ahead, "waiting"), used = record_integer(ahead, "slots_used");
    printf("Ahead of it:\n  Slots in use, %" PRId64 " of %" PRId64, used, record_integer(ahead, "slots"));
    print_job_ids(json_object_get(ahead, "holders"), used);
    if (waiting == 0)
        printf("  No waiting job");
    else
        printf("  %" PRId64 " waiting", waiting);
    print_job_ids(json_object_get(ahead, "first"), waiting);
}

static void print_held(const json_t *held) {
    CLEANUP(freep) char *users = record_holders(json_object_get(held, "users"));
    const char *resource = record_text(held, "resource");
    if (users && resource)
        printf("  Users who hold %s: %s.\n", resource, users);
    else if (users)
        printf("  Users who hold slots: %s.\n", users);
}

static void print_why(const json_t *why) {
    CLEANUP(freep) char *reason = text_printable(record_text(why, "reason") ?: "");
    JobState state = record_state(why);
    const char *verb = state == JOB_CANCELLED || state == JOB_LOST ? "was"
                       : state == JOB_FAILED                       ? "has"
                                                                   : "is";
    const json_t *service = json_object_get(why, "service");
    CLEANUP(freep) char *host = text_printable(record_text(why, "host") ?: "");
    if (service)
        printf("Service %s (job %" PRId64 ") is %s: %s.\n", record_text(service, "name") ?: "",
               record_integer(why, "id"), record_text(service, "state") ?: "", reason);
    else
        printf("%s %" PRId64 " %s %s%s%s: %s.\n", json_object_get(why, "tasks") ? "Array" : "Job",
               record_integer(why, "id"), verb, job_state_names[state], *host ? " on " : "", host, reason);
    print_sentences(json_object_get(why, "details"));
    if (json_is_object(json_object_get(why, "ahead")))
        print_ahead(json_object_get(why, "ahead"));
    print_held(json_object_get(why, "held"));
    if (json_array_size(json_object_get(why, "changes")) > 0)
        puts("What would change that:");
    print_sentences(json_object_get(why, "changes"));
}

static int why(Invocation *invocation) {
    json_auto_t *request = NULL, *reply = NULL;
    Error error;
    int status = select_one(invocation, &request);
    if (status != EXIT_SUCCESS)
        return status;
    if (client_call(&invocation->client, "Why", request, &reply, &error) < 0)
        return fail(&error);
    (invocation->json ? output_json : print_why)(reply);
    return EXIT_SUCCESS;
}

const Command why_command = {
    .name = "why",
    .arguments = "[ID]",
    .summary = "Explain why a job is running, waiting or has ended",
    .details = "It also says what would change that. The default is your latest job.\n",
    .examples = "nigh why 7\n"
                "nigh why 7 --json | jq .ahead.waiting\n",
    .max_words = 1,
    .run = why,
};
