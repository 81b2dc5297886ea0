#include "cli/selector.h"

#include "api/names.h"
#include "cli/request.h"
#include "format/array.h"
#include "format/id_range.h"
#include "format/invitation.h"
#include "format/membership.h"
#include "format/output.h"
#include "format/shell.h"
#include "format/units.h"

static const Option selectors[] = {SELECTOR_OPTIONS};
static const char *const labels[] = {"for", "name", "kind", "account"};

void selected_clear(Selected *selected) {
    json_decref(selected->ids);
    json_decref(selected->states);
}

bool invocation_has_selector(const Invocation *invocation) {
    for (size_t i = 0; i < COUNT_OF(selectors); i++)
        if (invocation_option(invocation, selectors[i].name))
            return true;
    return false;
}

static int add_states(const char *list, unsigned *states, Error *error) {
    CLEANUP(freep) char *copy = string_copy(list);
    for (char *rest = copy, *word; (word = strsep(&rest, ","));) {
        int state;
        Error cause;
        if (strcasecmp(word, "unfinished") == 0)
            *states |= SELECT_UNFINISHED;
        else if (strcasecmp(word, "ended") == 0)
            *states |= SELECT_ENDED;
        else if (parse_choice(word, job_state_names, &state, &cause) >= 0)
            *states |= 1U << state;
        else
            return error_set(error, EINVAL, "--state: %s, unfinished, ended", cause.message);
    }
    return 0;
}

static json_t *states_to_json(unsigned states) {
    json_t *names = must(json_array());
    for (unsigned state = 0; state < JOB_STATE_COUNT; state++)
        if (states & 1U << state)
            json_array_append_new(names, json_string(job_state_names[state]));
    return names;
}

static const char *sort_of(unsigned states) {
    return states == SELECT_ANY ? "" : states == SELECT_ENDED ? "ended " : "unfinished ";
}

static int put_states(json_t *request, const Invocation *invocation, unsigned possible, Error *error) {
    const Strv *lists = invocation_repeats(invocation, "state");
    unsigned states = lists->count > 0 ? 0 : possible;
    for (size_t i = 0; i < lists->count; i++)
        if (add_states(lists->items[i], &states, error) < 0)
            return -EINVAL;
    json_object_set_new(request, "states", states_to_json(states & possible));
    return 0;
}

static int put_place(json_t *request, const Invocation *invocation, Error *error) {
    const char *given = invocation_option(invocation, "host");
    CLEANUP(freep) char *host = NULL;
    if (given && parse_host_name(given, &host, error) < 0)
        return error_prefix(error, -EINVAL, "--host");
    if (host)
        json_put_bytes(request, "host", host);
    if (invocation_option(invocation, "local"))
        json_object_set_new(request, "through", json_integer(FLEET_FIRST_ID - 1));
    return 0;
}

static int put_selectors(json_t *request, const Invocation *invocation, unsigned states, Error *error) {
    for (size_t i = 0; i < COUNT_OF(selectors); i++)
        if (!streq(selectors[i].name, "state") &&
            invocation_repeats(invocation, selectors[i].name)->count > 1)
            return error_set(error, EINVAL, "--%s can be given only once", selectors[i].name);
    for (size_t i = 0; i < COUNT_OF(labels); i++)
        json_put_bytes(request, labels[i], invocation_option(invocation, labels[i]));
    const char *array = invocation_option(invocation, "array");
    int64_t id = 0;
    if (array && parse_integer(array, 1, JOB_ID_MAX, &id, error) < 0)
        return error_set(error, EINVAL, "--array: \"%s\" is not an array's id", format_excerpt(array).text);
    if (array)
        json_object_set_new(request, "array", json_integer(id));
    const char *user = invocation_option(invocation, "user");
    bool all_users = invocation_option(invocation, "all-users");
    if (user && all_users)
        return error_set(error, EINVAL, "give either --user or --all-users");
    json_object_set_new(request, "all_users", json_boolean(all_users));
    if (invocation->command->skips_services)
        json_object_set_new(request, "skip_services", json_true());
    if ((user && request_put_user(request, "--user", user, error) < 0) ||
        put_place(request, invocation, error) < 0)
        return -EINVAL;
    return put_states(request, invocation, states, error);
}

static int select_pages(Client *client, json_t *request, json_t *ids, Error *error) {
    for (;;) {
        json_auto_t *page = NULL;
        int r = client_call(client, "Select", request, &page, error);
        if (r < 0)
            return r;
        json_array_extend(ids, json_object_get(page, "ids"));
        if (!json_is_integer(json_object_get(page, "next")))
            return 0;
        json_object_set(request, "after", json_object_get(page, "next"));
        json_object_set(request, "through", json_object_get(page, "through"));
    }
}

int select_matching(Invocation *invocation, unsigned states, Selected *selected) {
    json_auto_t *request = must(selected->folds ? json_pack("{sb}", "fold", true) : json_object());
    Error error;
    if (put_selectors(request, invocation, states, &error) < 0)
        return refuse("%s", error.message);
    *selected = (Selected){must(json_array()), json_incref(json_object_get(request, "states"))};
    return select_pages(&invocation->client, request, selected->ids, &error) < 0 ? fail(&error)
                                                                                 : EXIT_SUCCESS;
}

void complain_of_no_match(const Invocation *invocation, unsigned states) {
    CLEANUP(strv_clear) Strv words = {};
    for (size_t i = 0; i < COUNT_OF(selectors); i++) {
        const Strv *values = invocation_repeats(invocation, selectors[i].name);
        for (size_t j = 0; j < values->count; j++) {
            strv_push_owned(&words, string_format("--%s", selectors[i].name));
            strv_push(&words, values->items[j]);
        }
    }
    bool all_users = invocation_option(invocation, "all-users");
    if (invocation_option(invocation, "local"))
        strv_push(&words, "--local");
    if (all_users)
        strv_push(&words, "--all-users");
    bool own =
        !all_users && !invocation_option(invocation, "array") && !invocation_option(invocation, "user");
    CLEANUP(freep) char *typed = shell_quote(&words);
    complain("no %sjob%s matches %s%s", sort_of(states), own ? " of yours" : "", typed,
             own && geteuid() == 0 ? "; --all-users looks at every user's jobs" : "");
}

static int find_service(Client *client, const char *name, int64_t *ret_id, Error *error) {
    if (service_name_check(name, error) < 0)
        return -EINVAL;
    json_auto_t *request = must(json_pack("{ss}", "name", name)), *service = NULL;
    int r = client_call(client, "ShowService", request, &service, error);
    if (r >= 0)
        *ret_id = json_integer_value(json_object_get(service, "job"));
    return r;
}

static int add_selected(Client *client, json_t *request, JobIds *ids, Error *error) {
    json_auto_t *found = must(json_array());
    int r = select_pages(client, request, found, error);
    for (size_t i = 0; i < json_array_size(found); i++)
        job_ids_push(ids, (JobId)json_integer_value(json_array_get(found, i)));
    return r;
}

/* Returns 0 if the word is not of the form 12_3 or 12_[1-5]. */
static int find_tasks(Client *client, const char *word, JobIds *ids, Error *error) {
    JobId array = 0;
    const char *indices = NULL;
    if (!task_name_parse(word, &array, &indices))
        return 0;
    json_auto_t *request = must(json_pack("{sI}", "array", (json_int_t)array));
    size_t before = ids->count;
    json_put_bytes(request, "indices", indices);
    int r = add_selected(client, request, ids, error);
    if (r >= 0 && ids->count == before)
        return error_set(error, ENOENT, "no task %s; `nigh list --array %llu` shows those that are kept",
                         format_excerpt(word).text, (unsigned long long)array);
    return r < 0 ? r : 1;
}

static int add_named(Client *client, const char *word, JobIds *ids, Error *error) {
    int r = find_tasks(client, word, ids, error);
    if (r != 0)
        return r;
    int64_t id = 0;
    if (parse_integer(word, 1, JOB_ID_MAX, &id, error) < 0 && find_service(client, word, &id, error) < 0)
        return error_set(error, EINVAL, "\"%s\" is not a job id or a service; `nigh list` shows them",
                         format_excerpt(word).text);
    job_ids_push(ids, (JobId)id);
    return 0;
}

/* The agent visits only the jobs that are there, so the range's size does not matter. */
static int add_range(Invocation *invocation, const char *word, unsigned states, JobIds *ids, Error *error) {
    IdRange range = {};
    if (id_range_parse(word, &range, error) < 0)
        return -EINVAL;
    json_auto_t *request = must(json_pack(
        "{sI sI so sb sb}", "after", (json_int_t)range.first - 1, "through", (json_int_t)range.last, "states",
        states_to_json(states), "whole_arrays", true, "skip_services", invocation->command->skips_services));
    return add_selected(&invocation->client, request, ids, error);
}

/* 1 if there were only ranges. */
static int select_words(Invocation *invocation, unsigned states, Selected *selected, Error *error) {
    CLEANUP(strv_clear) Strv words = {};
    for (size_t i = 0; i < invocation->words.count; i++) {
        size_t before = words.count;
        id_list_split(invocation->words.items[i], &words);
        /* Such as an unset variable, which must not pass for nothing. */
        if (words.count == before)
            strv_push(&words, invocation->words.items[i]);
    }
    CLEANUP(job_ids_clear) JobIds ids = {};
    bool only_ranges = true;
    for (size_t i = 0; i < words.count; i++) {
        bool is_range = id_range_is(words.items[i]);
        int r = is_range ? add_range(invocation, words.items[i], states, &ids, error)
                         : add_named(&invocation->client, words.items[i], &ids, error);
        if (r < 0)
            return r;
        only_ranges &= is_range;
    }
    if (ids.count == 0) {
        CLEANUP(freep) char *typed = shell_quote(&invocation->words);
        return error_set(error, ESRCH, "no %sjob of yours is in %s", sort_of(states), typed);
    }
    job_ids_sort(&ids);
    selected->ids = job_ids_to_json(&ids);
    return only_ranges;
}

int select_named(Invocation *invocation, Selected *selected, Error *error) {
    return select_words(invocation, SELECT_UNFINISHED, selected, error);
}

static int select_ids(Invocation *invocation, unsigned states, Selected *selected) {
    Error error;
    int r = select_words(invocation, states, selected, &error);
    /* As with selectors, a job that leaves those states meanwhile is skipped. */
    if (r > 0)
        selected->states = states_to_json(states);
    return r >= 0 ? EXIT_SUCCESS : r == -EINVAL || r == -ENOENT ? refuse("%s", error.message) : fail(&error);
}

int select_jobs(Invocation *invocation, unsigned states, Selected *selected) {
    bool has_ids = invocation->words.count > 0;
    if (has_ids == invocation_has_selector(invocation))
        return refuse("%s takes either job ids or selectors, such as --for SUBJECT",
                      invocation->command->name);
    if (has_ids)
        return select_ids(invocation, states, selected);
    int status = select_matching(invocation, states, selected);
    if (status != EXIT_SUCCESS || json_array_size(selected->ids) > 0)
        return status;
    complain_of_no_match(invocation, states);
    return EXIT_FAILURE;
}

int select_one(Invocation *invocation, json_t **ret) {
    Error error;
    if (invocation->words.count == 0)
        return client_call(&invocation->client, "Latest", NULL, ret, &error) < 0 ? fail(&error) : 0;
    CLEANUP(selected_clear) Selected selected = {};
    int status = select_ids(invocation, SELECT_ANY, &selected);
    if (status != EXIT_SUCCESS)
        return status;
    if (json_array_size(selected.ids) > 1)
        return refuse("%s takes one job", invocation->command->name);
    *ret = must(json_pack("{sO}", "id", json_array_get(selected.ids, 0)));
    return EXIT_SUCCESS;
}

size_t selected_pages(const Selected *selected) {
    return (json_array_size(selected->ids) + API_PAGE_MAX - 1) / API_PAGE_MAX;
}

json_t *selected_page(const Selected *selected, size_t page) {
    json_t *ids = must(json_array());
    size_t end = MIN(json_array_size(selected->ids), (page + 1) * API_PAGE_MAX);
    for (size_t i = page * API_PAGE_MAX; i < end; i++)
        json_array_append(ids, json_array_get(selected->ids, i));
    return ids;
}

int selected_call(Client *client, const Selected *selected, const char *method, json_t *request,
                  bool latest_first, const char *key, json_t **ret, Error *error) {
    size_t pages = selected_pages(selected);
    json_auto_t *replies = must(json_array());
    if (selected->states)
        json_object_set(request, "states", selected->states);
    for (size_t done = 0; done < pages; done++) {
        json_t *reply = NULL;
        json_object_set_new(request, "ids", selected_page(selected, latest_first ? pages - 1 - done : done));
        int r = client_call(client, method, request, &reply, error);
        if (r < 0)
            return done > 0 ? error_prefix(error, r, "only some of the jobs were changed") : r;
        json_array_insert_new(replies, latest_first ? 0 : done, reply);
    }
    *ret = must(json_array());
    for (size_t i = 0; i < pages; i++)
        json_array_extend(*ret, json_object_get(json_array_get(replies, i), key));
    return 0;
}
