/* set, rerun and clean. */
#include <grp.h>
#include <limits.h>
#include <pwd.h>

#include "base/paths.h"
#include "cli/calendar.h"
#include "cli/record.h"
#include "cli/selector.h"
#include "format/membership.h"
#include "format/output.h"
#include "host/output_check.h"

/* An option that is given replaces the job's own, even with the default; only --env adds. */
static int list_unset(const Invocation *invocation, json_t *unset, Error *error) {
    for (size_t i = 0; i < invocation->job_options.count; i++)
        if (!streq(invocation->job_options.items[i], "env"))
            json_array_append_new(unset, json_string(invocation->job_options.items[i]));
    const Strv *lists = invocation_repeats(invocation, "unset");
    for (size_t i = 0; i < lists->count; i++) {
        CLEANUP(freep) char *copy = string_copy(lists->items[i]);
        for (char *rest = copy, *word; (word = strsep(&rest, ","));) {
            if (!spec_has_option(word))
                return error_set(error, EINVAL,
                                 "--unset: a job has no option \"%s\"; `nigh help set` lists them",
                                 format_excerpt(word).text);
            json_array_append_new(unset, json_string(word));
        }
    }
    return 0;
}

typedef struct CalendarCheck {
    const Spec *change;
    json_t *directories; /* that have been tried */
    Error problem;
} CalendarCheck;

/* The agent would cancel a job whose event it cannot find. */
static void check_calendars(json_t *record, void *userdata) {
    CalendarCheck *check = userdata;
    const char *directory = check->change->chdir ?: record_text(record, "chdir");
    if (check->problem.message[0] || json_object_get(check->directories, directory))
        return;
    json_object_set_new_nocheck(check->directories, directory, json_true());
    CLEANUP(freep) char *chdir = string_copy(directory);
    Error error;
    if (calendars_check(&(Spec){.when = check->change->when, .chdir = chdir}, &error) < 0)
        check->problem = error;
}

static int check_conditions(Invocation *invocation, json_t *ids, Error *error) {
    if (invocation->spec.when.count == 0)
        return 0;
    json_auto_t *request = must(json_pack("{sO}", "ids", ids)), *directories = must(json_object());
    CalendarCheck check = {&invocation->spec, directories};
    int r = records_visit(&invocation->client, request, check_calendars, &check, error);
    return r >= 0 && check.problem.message[0] ? error_set(error, EINVAL, "%s", check.problem.message) : r;
}

typedef struct FileCheck {
    const Spec *change;
    bool has_other_users;
    Error problem;
} FileCheck;

/* Root's rights say nothing of another user's. */
static void check_job_files(json_t *record, void *userdata) {
    FileCheck *check = userdata;
    const Spec *change = check->change;
    check->has_other_users |= !record_is_own(record);
    if (check->problem.message[0] || !record_is_own(record))
        return;
    CLEANUP(spec_clear) Spec spec = spec_copy(change);
    Error error;
    json_get_strv(record, "argv", &spec.argv, &error);
    json_get_bytes(record, "stdin", &spec.input, &error);
    if (!spec.chdir)
        json_get_bytes(record, "chdir", &spec.chdir, &error);
    bool may_appear = false;
    for (const char *const *key = STRINGS("after", "after_any", "after_failure", "after_start"); *key; key++)
        may_appear |= json_array_size(json_object_get(record, *key)) > 0;
    if (spec.argv.count > 0 && output_check(&spec, may_appear, &error) < 0)
        check->problem = error;
}

static int check_files(Invocation *invocation, json_t *ids, Error *error) {
    if (!invocation->spec.output && !invocation->spec.error)
        return 0;
    json_auto_t *request = must(json_pack("{sO}", "ids", ids));
    FileCheck check = {&invocation->spec};
    int r = records_visit(&invocation->client, request, check_job_files, &check, error);
    if (!check.has_other_users)
        spec_pin_user(&invocation->spec);
    return r >= 0 && check.problem.message[0] ? error_set(error, EINVAL, "%s", check.problem.message) : r;
}

/* The agent has neither this process's time zone nor its directory. */
static int make_absolute(Spec *spec, Error *error) {
    spec_pin_times(spec, clock_usec(CLOCK_REALTIME));
    if (!spec->chdir || spec->chdir[0] == '/')
        return 0;
    CLEANUP(freep) char *here = getcwd(NULL, 0);
    if (!here)
        return error_errno(error, -errno, "cannot find the current directory (give --chdir an absolute one)");
    CLEANUP(freep) char *given = spec->chdir;
    spec->chdir = path_resolve(here, given);
    return 0;
}

static const char *set_refuses(const SpecOption *option) {
    if (streq(option->name, "hold"))
        return "is only for a new job; use `nigh pause` and `nigh resume`";
    return option->fixed ? "cannot change; cancel the job, and submit another" : NULL;
}

/* The fleet's jobs among them, or the others. No one call can be all or nothing for both. */
static Selected selected_part(const Selected *selected, bool of_fleet) {
    Selected part = {must(json_array()), json_incref(selected->states)};
    for (size_t i = 0; i < json_array_size(selected->ids); i++)
        if (id_is_fleets((JobId)json_integer_value(json_array_get(selected->ids, i))) == of_fleet)
            json_array_append(part.ids, json_array_get(selected->ids, i));
    return part;
}

/* The fleet's go first, since it may be out of reach. */
static int set_jobs(Client *client, const Selected *selected, json_t *request, json_t **ret, Error *error) {
    CLEANUP(selected_clear) Selected fleets = selected_part(selected, true);
    CLEANUP(selected_clear) Selected local = selected_part(selected, false);
    json_auto_t *outcomes = NULL;
    int r = selected_call(client, &fleets, "Set", request, false, "jobs", &outcomes, error);
    if (r < 0)
        return r;
    if ((r = selected_call(client, &local, "Set", request, false, "jobs", ret, error)) < 0)
        return json_array_size(outcomes) > 0 ? error_prefix(error, r, "only the fleet's jobs were changed")
                                             : r;
    return json_array_extend(*ret, outcomes);
}

static int set(Invocation *invocation) {
    CLEANUP(selected_clear) Selected selected = {};
    json_auto_t *unset = must(json_array()), *outcomes = NULL;
    Error error;
    if (invocation->spec.argv.count > 0)
        return refuse("a job's command cannot change; cancel the job, and submit another");
    if (invocation->job_options.count == 0 && !invocation_option(invocation, "unset"))
        return refuse("nothing to set; give an option such as --priority 5");
    if (select_named(invocation, &selected, &error) < 0 || list_unset(invocation, unset, &error) < 0)
        return refuse("%s", error.message);
    if (make_absolute(&invocation->spec, &error) < 0 ||
        check_conditions(invocation, selected.ids, &error) < 0 ||
        check_files(invocation, selected.ids, &error) < 0)
        return fail(&error);
    json_auto_t *request = must(json_pack("{so sO}", "set", spec_to_json(&invocation->spec), "unset", unset));
    if (set_jobs(&invocation->client, &selected, request, &outcomes, &error) < 0)
        return fail(&error);
    if (invocation->json)
        output_json(outcomes);
    return EXIT_SUCCESS;
}

/* The agent asks no name service. */
static void put_owner_groups(json_t *record, void *groups_by_uid) {
    uid_t uid = (uid_t)record_integer(record, "uid");
    CLEANUP(freep) char *key = string_format("%u", uid);
    if (record_is_own(record) || json_object_get(groups_by_uid, key))
        return;
    json_t *list = must(json_array());
    json_object_set_new(groups_by_uid, key, list);
    const struct passwd *user = getpwuid(uid);
    CLEANUP(freep) gid_t *groups = NEW_ARRAY(gid_t, NGROUPS_MAX);
    int count = NGROUPS_MAX;
    if (!user || getgrouplist(user->pw_name, user->pw_gid, groups, &count) < 0)
        return;
    for (int i = 0; i < count; i++)
        json_array_append_new(list, json_integer(groups[i]));
}

typedef struct Reruns {
    json_t *groups;
    json_t *copies; /* their ids, by those of their originals */
    json_t *needed; /* those of them that the next page's jobs come after */
    json_t *ids;
} Reruns;

static char *id_key(const json_t *id) {
    return string_format("%lld", json_integer_value(id));
}

static void note_needed(Reruns *reruns, const json_t *ids) {
    for (size_t i = 0; i < json_array_size(ids); i++) {
        CLEANUP(freep) char *key = id_key(json_array_get(ids, i));
        json_t *copy = json_object_get(reruns->copies, key);
        if (copy)
            json_object_set(reruns->needed, key, copy);
    }
}

static void note_original(json_t *record, void *userdata) {
    Reruns *reruns = userdata;
    put_owner_groups(record, reruns->groups);
    for (const char *const *key = STRINGS("after", "after_any", "after_failure", "after_start"); *key; key++)
        note_needed(reruns, json_object_get(record, *key));
}

static int rerun_page(Invocation *invocation, json_t *ids, Reruns *reruns, Error *error) {
    json_auto_t *request =
        must(json_pack("{sO sO sO sb}", "ids", ids, "groups", reruns->groups, "copies", reruns->needed,
                       "alone", invocation_option(invocation, "alone") != NULL));
    json_auto_t *reply = NULL;
    json_object_clear(reruns->needed);
    /* Until there are copies that a task could come after, an array's owner is all that matters. */
    json_auto_t *query =
        must(json_pack("{sO sb}", "ids", ids, "fold", json_object_size(reruns->copies) == 0));
    int r = records_visit(&invocation->client, query, note_original, reruns, error);
    if (r < 0)
        return r;
    CLEANUP(freep) char *text = json_print(request);
    r = client_call_with(&invocation->client, "Rerun", (Arguments){text}, &reply, error);
    if (r == -ECONNRESET)
        return error_prefix(error, r, "see `nigh list` for whether this was accepted");
    json_t *made = json_object_get(reply, "ids");
    for (size_t i = 0; i < json_array_size(made); i++) {
        CLEANUP(freep) char *key = id_key(json_array_get(ids, i));
        json_object_set(reruns->copies, key, json_array_get(made, i));
        json_array_append(reruns->ids, json_array_get(made, i));
    }
    return r;
}

/* A page at a time, so that other clients are served in between. */
static int rerun_part(Invocation *invocation, const Selected *selected, bool of_fleet, Reruns *reruns,
                      Error *error) {
    CLEANUP(selected_clear) Selected part = selected_part(selected, of_fleet);
    int r = 0;
    for (size_t page = 0; r >= 0 && page < selected_pages(&part); page++) {
        json_auto_t *ids = selected_page(&part, page);
        r = rerun_page(invocation, ids, reruns, error);
    }
    return r;
}

static int rerun(Invocation *invocation) {
    CLEANUP(selected_clear) Selected selected = {};
    int status = select_jobs(invocation, SELECT_ENDED, &selected);
    if (status != EXIT_SUCCESS)
        return status;
    json_auto_t *groups = must(json_object()), *copies = must(json_object()), *needed = must(json_object());
    json_auto_t *result = must(json_pack("{s[]}", "ids"));
    Reruns reruns = {groups, copies, needed, json_object_get(result, "ids")};
    Error error;
    int r = rerun_part(invocation, &selected, false, &reruns, &error);
    if (r >= 0)
        r = rerun_part(invocation, &selected, true, &reruns, &error);
    if (r < 0 && json_array_size(reruns.ids) == 0)
        return fail(&error);
    if (invocation->json)
        output_json(result);
    else
        output_ids(reruns.ids);
    if (r < 0)
        error_prefix(&error, r, "stopped after %zu copies", json_array_size(reruns.ids));
    return r < 0 ? fail(&error) : EXIT_SUCCESS;
}

static int clean(Invocation *invocation) {
    CLEANUP(selected_clear) Selected selected = {};
    bool all = invocation->words.count == 0 && !invocation_has_selector(invocation);
    int status = (all ? select_matching : select_jobs)(invocation, SELECT_ENDED, &selected);
    if (status != EXIT_SUCCESS)
        return status;
    json_auto_t *request = must(json_object()), *ids = NULL;
    Error error;
    if (selected_call(&invocation->client, &selected, "Clean", request, false, "ids", &ids, &error) < 0)
        return fail(&error);
    json_auto_t *result = must(json_pack("{sO}", "ids", ids));
    if (invocation->json)
        output_json(result);
    else
        printf("Forgot %zu job%s.\n", json_array_size(ids), json_array_size(ids) == 1 ? "" : "s");
    return EXIT_SUCCESS;
}

const Command set_command = {
    .name = "set",
    .arguments = "ID... OPTION...",
    .summary = "Change the options of unfinished jobs",
    .details = "Each option replaces the job's value, except --env, which adds to it. The\n"
               "command, --key, --stdin and dependencies never change. Once a job has started,\n"
               "neither do --cpus, --memory, --pool, --account, --resource, --env, --chdir,\n"
               "--cleanup, --delegate and --preempt. A service takes a new --env or --chdir, for\n"
               "its next start. --begin now lets a job start that waits for a time or a retry.\n"
               "An array takes a new cap, as in --array %8.\n",
    .options = OPTIONS({"unset", "OPTION", "reset options to their defaults, such as for,timeout"}),
    .examples = "nigh set 7 --priority 10 --timeout 2h\n"
                "nigh set 7 --unset for,timeout\n"
                "nigh set $(nigh list --ids --state queued --kind zip) --for bob\n",
    .min_words = 1,
    .max_words = WORDS_ANY,
    .takes_job = true,
    .takes_service = true,
    .refuses = set_refuses,
    .run = set,
};

const Command rerun_command = {
    .name = "rerun",
    .arguments = "ID... | SELECTOR...",
    .summary = "Queue copies of jobs, and print their ids",
    .details = "A copy has the job's command, options, environment and directory, your current\n"
               "groups, and no --key. If jobs that are rerun together depend on each other, so\n"
               "do their copies. Selectors match only ended jobs. A copy is not held, and keeps\n"
               "only a start time that is still to come. An array's copy has the tasks that did\n"
               "not succeed, or all of them if all did.\n",
    .options = OPTIONS({"alone", NULL, "drop the jobs' dependencies"}, SELECTOR_OPTIONS),
    .examples = "nigh logs -f \"$(nigh rerun 7)\"\n"
                "nigh rerun --state failed --for alice\n",
    .max_words = WORDS_ANY,
    .skips_services = true,
    .run = rerun,
};

const Command clean_command = {
    .name = "clean",
    .arguments = "[ID... | SELECTOR...]",
    .summary = "Delete the records and logs of ended jobs",
    .details = "With no argument it deletes all your ended jobs. Bills and metrics still count\n"
               "them, and the next `wait --all` still reports those that failed.\n",
    .options = OPTIONS(SELECTOR_OPTIONS),
    .examples = "nigh clean\n"
                "nigh clean --state done --kind zip\n",
    .max_words = WORDS_ANY,
    .run = clean,
};
