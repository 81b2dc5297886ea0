#include "agent/views/job_filter.h"

#include "agent/exec/job_lookup.h"
#include "agent/fleet/link.h"
#include "agent/state/spec_cache.h"

static void label_clear(LabelFilter *label) {
    free(label->text);
    free(label->json);
}

void job_filter_clear(JobFilter *filter) {
    label_clear(&filter->subject);
    label_clear(&filter->name);
    label_clear(&filter->account);
}

static int read_label(LabelFilter *label, const json_t *request, const char *key, Error *error) {
    int r = json_get_bytes(request, key, &label->text, error);
    return r > 0 && label_check(label->text, error) < 0 ? error_prefix(error, -EINVAL, "%s", key) : r;
}

static void encode(LabelFilter *label) {
    json_auto_t *object = must(json_object());
    json_put_bytes(object, "text", label->text);
    label->json = label->text ? json_print(json_object_get(object, "text")) : NULL;
}

int job_filter_read(JobFilter *filter, const Call *call, const json_t *request, Error *error) {
    filter->states = STATES_ALL;
    int r;
    if ((r = read_label(&filter->subject, request, "for", error)) < 0 ||
        (r = client_confine_subject(call->client, &filter->subject.text, error)) < 0 ||
        (r = read_label(&filter->name, request, "name", error)) < 0 ||
        (r = read_label(&filter->account, request, "account", error)) < 0 ||
        (r = request_read_states(request, &filter->states, error)) < 0)
        return r;
    encode(&filter->subject);
    encode(&filter->name);
    encode(&filter->account);
    return 0;
}

int request_covers_this_host(const Agent *agent, const json_t *request, Error *error) {
    CLEANUP(freep) char *host = NULL;
    int r = json_get_bytes(request, "host", &host, error);
    if (r <= 0)
        return r ?: 1;
    if (!agent->is_in_fleet)
        return error_set(error, EINVAL, "this host is in no fleet, so jobs cannot be selected by their host");
    return streq(host, fleet_membership(agent)->host);
}

static bool may_fit(const LabelFilter *label, const StoredJob *job) {
    return !label->json || strstr(job->spec, label->json);
}

static bool fits(const LabelFilter *label, const char *text) {
    return !label->text || (text && streq(label->text, text));
}

bool job_filter_passes(const JobFilter *filter, Agent *agent, const StoredJob *job) {
    if (!may_fit(&filter->subject, job) || !may_fit(&filter->name, job) || !may_fit(&filter->account, job) ||
        (filter->states != STATES_ALL && !job_is_in(agent, job, filter->states)))
        return false;
    if (!filter->subject.text && !filter->name.text && !filter->account.text)
        return true;
    CLEANUP(spec_clear) Spec spec = SPEC_INIT;
    return job_read_spec(agent, job, &spec) >= 0 && fits(&filter->subject, spec.subject) &&
           fits(&filter->name, spec.name) && fits(&filter->account, spec.account);
}
