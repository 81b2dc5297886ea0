#include "cli/record.h"

#include <inttypes.h>
#include <pwd.h>

#include "api/names.h"
#include "format/output.h"
#include "format/shell.h"

#define EXIT_SIGNAL_BASE 128

const char *record_text(const json_t *record, const char *key) {
    return json_string_value(json_object_get(record, key));
}

int64_t record_integer(const json_t *record, const char *key) {
    return json_integer_value(json_object_get(record, key));
}

bool record_flag(const json_t *record, const char *key) {
    return json_is_true(json_object_get(record, key));
}

ShortText record_duration(const json_t *record, const char *key) {
    const json_t *seconds = json_object_get(record, key);
    if (!json_is_number(seconds))
        return (ShortText){};
    return format_duration((usec_t)(json_number_value(seconds) * (double)USEC_PER_SEC));
}

ShortText record_size(const json_t *record, const char *key) {
    const json_t *bytes = json_object_get(record, key);
    return json_is_integer(bytes) ? format_size(json_integer_value(bytes)) : (ShortText){};
}

usec_t record_moment(const json_t *record, const char *key) {
    struct tm parts = {};
    const char *fraction = strptime(record_text(record, key) ?: "", "%Y-%m-%dT%T.", &parts);
    return fraction ? timegm(&parts) * USEC_PER_SEC + strtol(fraction, NULL, 10) * USEC_PER_MSEC : 0;
}

char *record_command(const json_t *record) {
    CLEANUP(strv_clear) Strv argv = {};
    json_get_strv(record, "argv", &argv, &(Error){});
    return shell_quote(&argv);
}

char *record_numbers(const json_t *list) {
    if (json_array_size(list) == 0)
        return NULL;
    CLEANUP(freep) char *text = json_print(list);
    return must(strndup(text + 1, strlen(text) - 2));
}

JobState record_state(const json_t *record) {
    int state = name_index(job_state_names, record_text(record, "state") ?: "");
    return state < 0 ? JOB_LOST : (JobState)state;
}

void record_add_user(json_t *record) {
    /* A name service may be slow, and a listing has many jobs of few users. */
    static json_t *names;
    if (record_text(record, "user"))
        return;
    if (!names)
        names = must(json_object());
    uid_t uid = (uid_t)record_integer(record, "uid");
    CLEANUP(freep) char *number = string_format("%u", uid);
    if (!json_object_get(names, number)) {
        const struct passwd *user = getpwuid(uid);
        json_put_bytes(names, number, user ? user->pw_name : number);
    }
    json_object_set(record, "user", json_object_get(names, number));
}

char *record_holders(const json_t *users) {
    CLEANUP(strv_clear) Strv parts = {};
    for (size_t i = 0; i < json_array_size(users); i++) {
        json_t *row = json_array_get(users, i);
        record_add_user(row);
        strv_push_owned(&parts, string_format("%s (%lld)", record_text(row, "user"),
                                              json_integer_value(json_object_get(row, "count"))));
    }
    return strv_join(&parts, ", ");
}

bool record_is_own(const json_t *record) {
    return json_is_integer(json_object_get(record, "uid")) && record_integer(record, "uid") == geteuid();
}

int record_exit_status(const json_t *outcome) {
    if (record_state(outcome) == JOB_DONE)
        return EXIT_SUCCESS;
    int signal = (int)record_integer(outcome, "signal");
    return signal > 0 ? EXIT_SIGNAL_BASE + signal : (int)record_integer(outcome, "exit_code") ?: EXIT_FAILURE;
}

void record_complain(const json_t *outcome) {
    JobState state = record_state(outcome);
    const char *name = job_state_names[state], *reason = record_text(outcome, "reason") ?: name;
    const char *verb = state == JOB_FAILED ? "" : state == JOB_RUNNING ? "is still " : "was ";
    int64_t id = record_integer(outcome, "id");
    if (json_object_get(outcome, "tasks"))
        complain("array %" PRId64 " %s%s: %s", id, verb, name, reason);
    else if (strncmp(reason, name, strlen(name)) == 0)
        complain("job %" PRId64 " %s%s", id, verb, reason);
    else
        complain("job %" PRId64 " %s%s: %s", id, verb, name, reason);
}

static int visit_pages(Client *client, json_t *request, RecordVisitor *visit, void *userdata, Error *error) {
    for (;;) {
        json_auto_t *page = NULL;
        int r = client_call(client, "List", request, &page, error);
        if (r < 0)
            return r;
        const json_t *jobs = json_object_get(page, "jobs");
        for (size_t i = 0; i < json_array_size(jobs); i++) {
            record_add_user(json_array_get(jobs, i));
            visit(json_array_get(jobs, i), userdata);
        }
        r = output_flush(error);
        json_t *next = json_object_get(page, "next");
        if (r < 0 || !json_is_integer(next))
            return r;
        json_object_set(request, "after", next);
    }
}

int records_visit(Client *client, json_t *request, RecordVisitor *visit, void *userdata, Error *error) {
    const json_t *ids = json_object_get(request, "ids");
    if (!ids)
        return visit_pages(client, request, visit, userdata, error);
    int r = 0;
    for (size_t i = 0; r >= 0 && i < json_array_size(ids);) {
        json_t *some = must(json_array());
        while (json_array_size(some) < API_PAGE_MAX && i < json_array_size(ids))
            json_array_append(some, json_array_get(ids, i++));
        json_auto_t *part =
            must(json_pack("{so sO* sO*}", "ids", some, "keys", json_object_get(request, "keys"), "fold",
                           json_object_get(request, "fold")));
        r = visit_pages(client, part, visit, userdata, error);
    }
    return r;
}

static void print_element(json_t *record, void *userdata) {
    bool *begun = userdata;
    CLEANUP(freep) char *text = json_print(record);
    printf("%s%s", *begun ? ",\n" : "[", text);
    *begun = true;
}

static void print_if_ended(json_t *record, void *begun) {
    if (record_state(record) >= JOB_DONE)
        print_element(record, begun);
}

static void print_if_ended_job(json_t *record, void *begun) {
    if (!record_text(record, "service"))
        print_if_ended(record, begun);
}

/* What has been printed is a whole array, even if a later page fails. */
static int print_array(Client *client, json_t *requests, RecordVisitor *print, Error *error) {
    bool begun = false;
    int r = 0;
    for (size_t i = 0; r >= 0 && i < json_array_size(requests); i++)
        r = records_visit(client, json_array_get(requests, i), print, &begun, error);
    if (r >= 0 || begun)
        puts(begun ? "]" : "[]");
    return r;
}

int records_print_json(Client *client, json_t *request, Error *error) {
    json_auto_t *requests = must(json_pack("[O]", request));
    return print_array(client, requests, print_element, error);
}

int records_print_ended_json(Client *client, json_t *requests, Error *error) {
    bool has_ids = json_object_get(json_array_get(requests, 0), "ids");
    return print_array(client, requests, has_ids ? print_if_ended : print_if_ended_job, error);
}

char *record_host(const json_t *record) {
    const char *host = record_text(record, "host");
    const char *note = record_flag(record, "local")              ? " (local)"
                       : record_flag(record, "host_unreachable") ? " (unreachable)"
                                                                 : "";
    return host ? string_format("%s%s", host, note) : NULL;
}
