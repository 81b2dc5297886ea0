#include <inttypes.h>

#include "cli/record.h"
#include "cli/request.h"
#include "format/moment.h"
#include "format/output.h"

#define USER_COLUMN 1

static const TableColumn columns[] = {
    {"SUBJECT", .shrinks = true},
    [USER_COLUMN] = {"USER", .shrinks = true},
    {"JOBS", .right = true},
    {"CONTEXT", .shrinks = true},
};

/* From the first word, if there is one, and --user. */
static int put_subject(json_t *request, const Invocation *invocation, Error *error) {
    if (invocation->words.count > 0) {
        if (label_check(invocation->words.items[0], error) < 0)
            return error_prefix(error, -EINVAL, "the subject");
        json_put_bytes(request, "subject", invocation->words.items[0]);
    }
    const char *user = invocation_option(invocation, "user");
    return user ? request_put_user(request, "--user", user, error) : 0;
}

/* The agent may be in another time zone. */
static int put_times(json_t *request, const Invocation *invocation, Error *error) {
    const char *at = invocation_option(invocation, "at"), *expires = invocation_option(invocation, "expires");
    usec_t now = clock_usec(CLOCK_REALTIME), moment = now;
    if (at && parse_moment(at, now, now - USEC_PER_DAY, &moment, error) < 0)
        return error_prefix(error, -EINVAL, "--at");
    if (expires && !is_never(expires) && parse_duration(expires, &(usec_t){0}, error) < 0)
        return error_prefix(error, -EINVAL, "--expires");
    if (at)
        json_put_bytes(request, "at", format_timestamp(moment).text);
    if (expires)
        json_put_bytes(request, "expires", expires);
    return 0;
}

static int context_set(Invocation *invocation) {
    json_t *context = must(json_object());
    json_auto_t *request = must(json_pack("{so}", "context", context)), *subject = NULL;
    Error error;
    if (put_subject(request, invocation, &error) < 0 ||
        request_put_pairs(context, invocation->words.items + 1, invocation->words.count - 1,
                          "KEY=VALUE, such as proximity=in", &error) < 0 ||
        put_times(request, invocation, &error) < 0)
        return refuse("%s", error.message);
    if (client_call(&invocation->client, "SetContext", request, &subject, &error) < 0)
        return fail(&error);
    if (invocation->json) {
        record_add_user(subject);
        output_json(subject);
    }
    return EXIT_SUCCESS;
}

static char *context_text(json_t *context) {
    CLEANUP(strv_clear) Strv pairs = {};
    const char *key;
    json_t *value;
    json_object_foreach (context, key, value)
        strv_push_owned(&pairs, string_format("%s=%s", key, json_string_value(value) ?: ""));
    return strv_join(&pairs, " ");
}

static void print_subjects(const json_t *subjects) {
    CLEANUP(table_freep) Table *table = table_new(columns, COUNT_OF(columns));
    bool has_others = false;
    for (size_t i = 0; i < json_array_size(subjects); i++) {
        const json_t *subject = json_array_get(subjects, i);
        CLEANUP(freep) char *context = context_text(json_object_get(subject, "context"));
        has_others |= !record_is_own(subject);
        table_add(table, COLOUR_NONE, record_text(subject, "subject"));
        table_add(table, COLOUR_NONE, record_text(subject, "user"));
        table_add_format(table, COLOUR_NONE, "%" PRId64, record_integer(subject, "jobs"));
        table_add(table, COLOUR_NONE, context);
    }
    if (!has_others)
        table_hide_column(table, USER_COLUMN);
    output_table(table);
}

static int context_show(Invocation *invocation) {
    json_auto_t *request = must(json_object());
    Error error;
    if (put_subject(request, invocation, &error) < 0)
        return refuse("%s", error.message);
    return command_list(invocation, "GetContext", request, "subjects", print_subjects);
}

static void print_changes(const json_t *changes) {
    static const TableColumn headings[] = {{"TIME"}, {"KEY"}, {"VALUE", .shrinks = true}};
    CLEANUP(table_freep) Table *table = table_new(headings, COUNT_OF(headings));
    for (size_t i = 0; i < json_array_size(changes); i++) {
        const json_t *change = json_array_get(changes, i);
        time_t at = record_moment(change, "at") / USEC_PER_SEC;
        ShortText local;
        strftime(local.text, sizeof(local.text), "%F %T", localtime_r(&at, &(struct tm){}));
        table_add(table, COLOUR_NONE, local.text);
        table_add(table, COLOUR_NONE, record_text(change, "key"));
        table_add(table, COLOUR_NONE, record_text(change, "value") ?: "(removed)");
    }
    output_table(table);
}

static int context_history(Invocation *invocation) {
    bool erase = invocation_option(invocation, "erase");
    json_auto_t *request = must(json_object()), *reply = NULL;
    Error error;
    if (put_subject(request, invocation, &error) < 0)
        return refuse("%s", error.message);
    if (client_call(&invocation->client, erase ? "EraseContextHistory" : "GetContextHistory", request, &reply,
                    &error) < 0)
        return fail(&error);
    if (!erase)
        (invocation->json ? output_json : print_changes)(json_object_get(reply, "changes"));
    else if (invocation->json)
        output_json(reply);
    if (json_object_get(reply, "jobs_pending"))
        complain("jobs that got this context from a trigger keep it until they have ended: %lld",
                 json_integer_value(json_object_get(reply, "jobs_pending")));
    return EXIT_SUCCESS;
}

const Command context_set_command = {
    .name = "context set",
    .arguments = "SUBJECT KEY=VALUE...",
    .summary = "Say how soon someone needs their jobs' results",
    .details = "A subject is whoever or whatever a job is --for: a person, a page, a pull\n"
               "request. Its context is a set of keys and values. The key proximity says how\n"
               "soon it needs its results. Under the default policy:\n"
               "  proximity=in       needed now: its jobs go first, with the most CPU\n"
               "  proximity=near     needed soon\n"
               "  proximity=distant  may be needed later; every subject starts here\n"
               "  proximity=out      stepped away: its jobs are frozen, and later cancelled\n"
               "  proximity=closed   not needed: its current jobs are cancelled\n"
               "A job with --when follows the keys below instead. KEY= removes a key.\n"
               "  location=LAT,LON[,ACCURACY[,KM/H,HEADING]]\n"
               "  place=office  activity=meeting  culture=de\n"
               "  object=slides,laptop  with=bob,carol  env.NAME=VALUE\n"
               "The command returns once the change has been applied to the running jobs.\n",
    .options = OPTIONS({"expires", "TIME", "forget these keys after that long: 10m, or never"},
                       {"at", "TIME", "when this was observed, such as 14:00; newer values win"},
                       {"user", "NAME", "the user who owns the subject (root only)"}),
    .examples = "nigh context set alice proximity=in\n"
                "nigh context set pr-42 proximity=closed\n"
                "nigh context set me place=office env.battery=80 --expires 1h\n",
    .min_words = 2,
    .max_words = WORDS_ANY,
    .run = context_set,
};

const Command context_show_command = {
    .name = "context show",
    .arguments = "[SUBJECT]",
    .summary = "Show subjects, their context and their unfinished jobs",
    .options = OPTIONS({"user", "NAME", "only that user's subjects (root only)"}),
    .examples = "nigh context show\n"
                "nigh context show alice --json\n",
    .max_words = 1,
    .run = context_show,
};

const Command context_history_command = {
    .name = "context history",
    .arguments = "SUBJECT",
    .summary = "Show or erase recent changes to a subject's context",
    .options = OPTIONS({"erase", NULL, "erase the history, but keep the current context"},
                       {"user", "NAME", "the user who owns the subject (root only)"}),
    .examples = "nigh context history me\n"
                "nigh context history me --erase\n",
    .min_words = 1,
    .max_words = 1,
    .run = context_history,
};
