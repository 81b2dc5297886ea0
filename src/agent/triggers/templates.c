#include "agent/triggers/templates.h"

#include "agent/access/owners.h"
#include "agent/access/with_token.h"
#include "agent/exec/job_lookup.h"
#include "agent/fleet/venue.h"
#include "agent/jobs/admit.h"
#include "agent/jobs/keys.h"
#include "agent/jobs/submit.h"
#include "agent/rpc/methods.h"
#include "agent/state/module.h"
#include "agent/triggers/trigger_calendar.h"
#include "format/origin.h"
#include "format/start_options.h"
#include "format/units.h"
#include "store/templates.h"
#include "store/triggers.h"

int request_read_name(const json_t *request, char **ret, Error *error) {
    int r = json_get_bytes(request, "name", ret, error);
    if (r <= 0)
        return r ?: error_set(error, EINVAL, "the request needs a \"name\"");
    return template_name_check(*ret, error);
}

static void list_template(const StoredTemplate *stored, void *templates) {
    json_t *template = json_pack("{s:s, s:I}", "name", stored->name, "origin", (json_int_t)stored->origin);
    json_object_update_new(template, json_loads(stored->definition, 0, NULL));
    json_object_update_missing_new(template, json_pack("{s:{}}", "allow"));
    json_array_append_new(templates, template);
}

static int find_templates(Agent *agent, uid_t uid, const char *name, json_t *templates, Error *error) {
    if (store_visit_templates(agent->store, uid, name, list_template, templates) < 0)
        return store_read_error(agent->store, error);
    if (name && json_array_size(templates) == 0)
        return error_set(error, ENOENT, "you have no template \"%s\"; `nigh template list` shows yours",
                         format_excerpt(name).text);
    return 0;
}

int template_load(Agent *agent, uid_t uid, const char *name, Template *ret, int64_t *ret_origin,
                  Error *error) {
    json_auto_t *found = json_array();
    int r = find_templates(agent, uid, name, found, error);
    if (r < 0 || (r = template_read(ret, json_array_get(found, 0), error)) < 0)
        return r;
    ret->spec.name = ret->spec.name ?: string_copy(name);
    ret->spec.kind = ret->spec.kind ?: string_copy(name);
    *ret_origin = json_integer_value(json_object_get(json_array_get(found, 0), "origin"));
    return 0;
}

/* Takes out the groups that its owner has lost, or fails if it has stopped. */
static int template_narrow(Agent *agent, const char *name, Identity *identity, const Identity *present,
                           Error *error) {
    /* If it is not, owner_narrow() says so, and the triggers hear of the answer. */
    owner_is_known(agent, identity->uid);
    return owner_narrow(agent, identity, store_template_is_unchecked(agent->store, identity->uid, name),
                        present, error);
}

int template_identity(Agent *agent, uid_t uid, const char *name, Identity *ret, Origin *ret_origin,
                      Error *error) {
    CLEANUP(template_clear) Template template = {};
    CLEANUP(freep) char *text = NULL;
    int64_t origin = 0;
    int r = template_load(agent, uid, name, &template, &origin, error);
    if (r < 0)
        return r;
    if ((r = store_get_origin(agent->store, origin, ret, &text)) < 0)
        return error_errno(error, r, "cannot read the template's origin");
    r = template_narrow(agent, name, ret, NULL, error);
    return r < 0 || !ret_origin ? r : origin_parse(text, ret_origin, error);
}

/* The template keeps its own, so that it has a group again when its owner does. */
static int narrow_origin(Agent *agent, const TemplateStart *start, int64_t *ret, Error *error) {
    CLEANUP(freep) char *text = NULL;
    Identity identity = {};
    if (store_get_origin(agent->store, start->origin, &identity, &text) < 0)
        return store_read_error(agent->store, error);
    Identity whole = identity;
    int r = template_narrow(agent, start->name, &identity, start->present, error);
    *ret = start->origin;
    if (r >= 0 && (identity.gid != whole.gid || identity.group_count != whole.group_count)) {
        CLEANUP(freep) char *directory = store_origin_directory(agent->store, start->origin);
        *ret = store_add_origin(agent->store, &identity, directory, text);
    }
    free(identity.groups);
    return r;
}

int template_submit(Agent *agent, const TemplateStart *start, Spec *spec, JobId *ret, Error *error) {
    int64_t origin = 0;
    int r = narrow_origin(agent, start, &origin, error);
    if (r < 0)
        return r;
    r = job_submit(agent, start->uid, origin, spec, ret, error);
    if (r < 0 && origin != start->origin)
        store_release_origin(agent->store, origin);
    return r;
}

static int check_room(const Call *call, const char *name, const json_t *request, Error *error) {
    uid_t uid = call->client->identity.uid;
    bool replace = false;
    if (json_get_boolean(request, "replace", &replace, error) < 0)
        return -EINVAL;
    json_auto_t *found = json_array();
    if (find_templates(call->agent, uid, name, found, error) >= 0)
        return replace ? 0
                       : error_set(error, EINVAL, "you have a template \"%s\"; --replace replaces it", name);
    if (store_count_templates(call->agent->store, uid) >= TEMPLATES_MAX)
        return error_set(error, EDQUOT, "you may have %d templates; remove one", TEMPLATES_MAX);
    return 0;
}

static int admit_template(Agent *agent, uid_t uid, Spec *spec, const Origin *origin, Error *error) {
    CLEANUP(freep) char *obstacle = agent->is_in_fleet ? venue_obstacle(agent, uid, spec, origin) : NULL;
    return agent->is_in_fleet && !obstacle ? admit_for_fleet(agent, uid, spec, INT64_MAX, error)
                                           : admit_spec(agent, uid, spec, error);
}

int template_add(const Call *call, const json_t *request, Error *error) {
    const Identity *identity = &call->client->identity;
    CLEANUP(freep) char *name = NULL, *origin_text = NULL, *text = NULL;
    CLEANUP(template_clear) Template template = {};
    CLEANUP(origin_clear) Origin origin = {};
    int r;
    if ((r = owner_check(call, error)) < 0 || (r = request_read_name(request, &name, error)) < 0 ||
        (r = template_read(&template, request, error)) < 0 ||
        (r = template_check_labels(&template, error)) < 0 || (r = check_room(call, name, request, error)) < 0)
        return r;
    const json_t *given = json_object_get(request, "origin");
    origin_text = given ? json_print(given) : string_copy("{}");
    if ((r = origin_parse(origin_text, &origin, error)) < 0)
        return error_prefix(error, r, "origin");
    json_auto_t *definition = json_pack("{s:o, s:o}", "parameters",
                                        json_incref(json_object_get(request, "parameters")) ?: json_object(),
                                        "job", spec_to_json(&template.spec));
    if (json_object_size(template.allowed) > 0)
        json_object_set(definition, "allow", template.allowed);
    text = json_print(definition);
    if (strlen(text) > TEMPLATE_BYTES_MAX)
        return error_set(error, E2BIG, "a template cannot be larger than %s",
                         format_size(TEMPLATE_BYTES_MAX).text);
    /* What could never be started is refused now, while somebody is there to hear it. */
    if ((r = admit_template(call->agent, identity->uid, &template.spec, &origin, error)) < 0)
        return r;
    Store *store = call->agent->store;
    int64_t origin_id = store_add_origin(store, identity, origin.directory, origin_text);
    store_put_template(store, &(StoredTemplate){identity->uid, name, origin_id, text});
    triggers_refollow(call->agent, identity->uid, name);
    return 0;
}

static int method_add_template(Call *call, const json_t *request, Error *error) {
    if (!owner_is_known(call->agent, call->client->identity.uid))
        return owner_await(call, call->client->identity.uid);
    int r = template_add(call, request, error);
    return r < 0 ? r : call_reply_when_stored(call, call_answer_nothing);
}

static int method_remove_template(Call *call, const json_t *request, Error *error) {
    uid_t uid = call->client->identity.uid;
    CLEANUP(freep) char *name = NULL, *trigger = NULL;
    json_auto_t *found = json_array();
    int r;
    if ((r = request_read_name(request, &name, error)) < 0 ||
        (r = find_templates(call->agent, uid, name, found, error)) < 0)
        return r;
    if ((trigger = store_trigger_of(call->agent->store, uid, name)))
        return error_set(error, EINVAL, "trigger \"%s\" uses it; remove that first", trigger);
    store_drop_template(call->agent->store, uid, name);
    return call_reply_when_stored(call, call_answer_nothing);
}

static int reply_templates(Call *call, const char *name, Error *error) {
    json_auto_t *templates = json_array();
    int r = find_templates(call->agent, call->client->identity.uid, name, templates, error);
    if (r < 0)
        return r;
    for (size_t i = 0; i < json_array_size(templates); i++) {
        json_t *template = json_array_get(templates, i);
        int64_t origin = json_integer_value(json_object_get(template, "origin"));
        CLEANUP(freep) char *directory = name ? store_origin_directory(call->agent->store, origin) : NULL;
        json_object_del(template, "origin");
        /* Tokens may list templates, and a job's variables may hold secrets. */
        if (name)
            json_put_bytes(template, "directory", directory);
        else
            json_object_del(template, "job");
    }
    return call_reply(call, name ? json_incref(json_array_get(templates, 0))
                                 : json_pack("{s:O}", "templates", templates));
}

static int method_list_templates(Call *call, const json_t *request, Error *error) {
    return reply_templates(call, NULL, error);
}

static int method_show_template(Call *call, const json_t *request, Error *error) {
    CLEANUP(freep) char *name = NULL;
    int r = request_read_name(request, &name, error);
    return r < 0 ? r : reply_templates(call, name, error);
}

json_t *template_answer_id(Call *call) {
    return json_pack("{s:I}", "id", (json_int_t)call->ids.items[0]);
}

static int read_label(const json_t *request, const char *key, char **label, Error *error) {
    char *given = NULL;
    int r = json_get_bytes(request, key, &given, error);
    if (r <= 0)
        return r;
    free(*label);
    *label = given;
    return label_check(given, error) < 0 ? error_prefix(error, -EINVAL, "%s", key) : 0;
}

/* A job that the token cannot see is refused in the same words as one that does not exist. */
static int check_earlier_jobs(const Call *call, const Spec *spec, Error *error) {
    for (Dependency kind = 0; call->client->subject && kind < DEPENDENCY_COUNT; kind++)
        for (size_t i = 0; i < spec->after[kind].ids.count; i++) {
            CLEANUP(stored_job_clear) StoredJob job = {};
            int r = call_find_job(call, spec->after[kind].ids.items[i], &job, error);
            if (r < 0)
                return error_prefix(error, r, "%s", dependency_options[kind]);
        }
    return 0;
}

static int read_options(const Call *call, const json_t *request, Template *template, Error *error) {
    int r = start_options_read(&template->spec, request, error);
    return r < 0 || !call->token_call
               ? r
               : start_options_confine(&template->spec, request, template->allowed, error);
}

/* `await` is the request that will follow as AwaitResult. No job is started for a wait that would be refused.
 * Positive if a hang-up would put the job out. */
static int read_await(const Call *call, const json_t *request, Error *error) {
    const json_t *await = json_object_get(request, "await");
    if (!await || !call->token_call)
        return 0;
    int r = token_call_check_wait(call->token_call, error);
    return r < 0 ? r : call_has_scope(call, SCOPE_CONTEXT) && !json_is_true(json_object_get(await, "keep"));
}

void start_request_clear(StartRequest *start) {
    free(start->name);
    free(start->key);
    free(start->key_subject);
    template_clear(&start->template);
}

int start_request_read(Call *call, const json_t *request, StartRequest *start, Error *error) {
    Agent *agent = call->agent;
    uid_t uid = call->client->identity.uid;
    Template *template = &start->template;
    if (!call->token_call && !owner_is_known(agent, uid))
        return owner_await(call, uid);
    int r;
    if ((r = request_read_name(request, &start->name, error)) < 0 ||
        (r = template_load(agent, uid, start->name, template, &start->origin, error)) < 0 ||
        (r = read_label(request, "key", &start->key, error)) < 0 ||
        (r = read_label(request, "for", &template->spec.subject, error)) < 0 ||
        (r = template_fill(template, json_object_get(request, "parameters"), error)) < 0 ||
        (r = read_options(call, request, template, error)) < 0 || (r = read_await(call, request, error)) < 0)
        return r;
    start->key_subject = string_copy(template->spec.subject);
    /* A plain job is never out. */
    if (r > 0 && !template->spec.subject && template->spec.when.count == 0)
        template->spec.subject = string_copy(start->name);
    return 1;
}

static int method_start_template(Call *call, const json_t *request, Error *error) {
    Agent *agent = call->agent;
    uid_t uid = call->client->identity.uid;
    CLEANUP(start_request_clear) StartRequest start = {};
    int r = start_request_read(call, request, &start, error);
    if (r <= 0)
        return r;
    StartKey key = {uid, start.name, start.key_subject, start.key};
    JobId id = start.key ? key_holder(agent, store_find_start(agent->store, &key)) : 0;
    if (id == 0) {
        const Identity *present = call->token_call ? NULL : &call->client->identity;
        Spec *spec = &start.template.spec;
        if ((r = check_earlier_jobs(call, spec, error)) < 0 ||
            (r = template_submit(agent, &(TemplateStart){uid, start.name, start.origin, present}, spec, &id,
                                 error)) < 0)
            return r;
        if (start.key)
            store_key_start(agent->store, &key, id);
    }
    job_ids_push(&call->ids, id);
    return call_reply_when_stored(call, template_answer_id);
}

static const Method methods[] = {
    {"AddTemplate", method_add_template, STRINGS("name", "job", "parameters", "origin", "replace", "allow"),
     .writes = true},
    {"RemoveTemplate", method_remove_template, STRINGS("name"), .writes = true},
    {"ListTemplates", method_list_templates, STRINGS(NULL), .scope = SCOPE_READ},
    {"ShowTemplate", method_show_template, STRINGS("name")},
    {"StartTemplate", method_start_template,
     STRINGS("name", "parameters", "for", "key", "await", START_OPTION_KEYS), .writes = true,
     .scope = SCOPE_START},
    {},
};

const Module templates_module = {.methods = methods};
