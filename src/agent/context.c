/* SetContext and GetContext. */
#include "agent/methods.h"
#include "format/units.h"

int subject_check_room(const Agent *agent, uid_t uid, const char *name, Error *error) {
    const User *user = core_find_user(agent->core, uid);
    int64_t subjects_max = agent_limits(agent, uid)->subjects_max;
    if ((int64_t)(user ? user->subjects.count : 0) < subjects_max ||
        core_find_subject(agent->core, uid, name))
        return 0;
    return error_set(error, EDQUOT, "you may have %" PRId64 " subjects; set those that are over to `closed`",
                     subjects_max);
}

/* One that the core does not hold has the default context. */
static json_t *subject_to_json(uid_t uid, const char *name, const Subject *subject) {
    json_t *object = json_object();
    json_put_bytes(object, "subject", name);
    json_object_update_new(object,
                           json_pack("{s:I, s:{s:s}, s:I}", "uid", (json_int_t)uid, "context", "proximity",
                                     proximity_names[subject ? subject->proximity : PROXIMITY_DISTANT],
                                     "jobs", (json_int_t)(subject ? subject->jobs : 0)));
    return object;
}

static json_t *answer_subject(Call *call) {
    return subject_to_json(call->uid, call->subject,
                           core_find_subject(call->agent->core, call->uid, call->subject));
}

int call_read_subject(Call *call, const json_t *request, uid_t default_uid, Error *error) {
    int64_t uid = default_uid;
    int r = json_get_integer(request, "uid", 0, EVERY_USER - 1, &uid, error);
    if (r < 0 || (r = json_get_bytes(request, "subject", &call->subject, error)) < 0)
        return r;
    if (!client_may_see(call->client, (uid_t)uid))
        return error_set(error, EPERM, "only root can reach another user's subjects");
    call->uid = (uid_t)uid;
    r = call->subject ? label_check(call->subject, error) : 0;
    return r < 0 ? error_prefix(error, r, "subject") : 0;
}

static int read_context(json_t *context, Proximity *ret, Error *error) {
    if (json_object_size(context) == 0)
        return error_set(error, EINVAL, "no context was given; try proximity=in");
    const char *key;
    json_t *value;
    json_object_foreach (context, key, value) {
        if (strcasecmp(key, "proximity") != 0)
            return error_set(error, EINVAL, "unknown context key \"%s\"; the only key is proximity",
                             format_excerpt(key).text);
        int index;
        int r = parse_choice(json_string_value(value) ?: "", proximity_names, &index, error);
        if (r < 0)
            return error_prefix(error, r, "proximity");
        *ret = (Proximity)index;
    }
    return 0;
}

int method_set_context(Call *call, const json_t *request, Error *error) {
    Proximity proximity = PROXIMITY_DISTANT;
    int r = call_read_subject(call, request, call->client->identity.uid, error);
    if (r < 0)
        return r;
    if (!call->subject)
        return error_set(error, EINVAL, "the request needs a \"subject\"");
    if ((r = read_context(json_object_get(request, "context"), &proximity, error)) < 0 ||
        (r = subject_check_room(call->agent, call->uid, call->subject, error)) < 0)
        return r;
    core_set_proximity(call->agent->core, call->uid, call->subject, proximity, agent_now());
    return call_reply_when_applied(call, answer_subject);
}

typedef struct Listing {
    const Call *call;
    json_t *subjects;
} Listing;

static void list_subject(void *item, void *userdata) {
    const Subject *subject = item;
    const Listing *listing = userdata;
    const Call *call = listing->call;
    if ((call->uid == EVERY_USER || call->uid == subject->user->uid) &&
        (!call->subject || streq(call->subject, subject->name)))
        json_array_append_new(listing->subjects, subject_to_json(subject->user->uid, subject->name, subject));
}

int method_get_context(Call *call, const json_t *request, Error *error) {
    int r = call_read_subject(call, request, client_scope(call->client), error);
    if (r < 0)
        return r;
    json_t *subjects = json_array();
    if (call->uid == EVERY_USER || !call->subject)
        index_visit(&call->agent->core->subjects, list_subject, &(Listing){call, subjects});
    if (call->subject && json_array_size(subjects) == 0) {
        call->uid = call->uid == EVERY_USER ? call->client->identity.uid : call->uid;
        json_array_append_new(subjects, answer_subject(call));
    }
    return call_reply(call, json_pack("{s:o}", "subjects", subjects));
}
