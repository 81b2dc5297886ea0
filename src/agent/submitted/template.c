/* StartTemplate on a host that is in a fleet. The template stays here, and its job goes where a submitted one
 * would. */
#include "agent/accept/acceptance.h"
#include "agent/fleet/users.h"
#include "agent/fleet/venue.h"
#include "agent/jobs/keys.h"
#include "agent/submitted/routes.h"
#include "agent/submitted/upload.h"
#include "agent/triggers/templates.h"
#include "store/templates.h"

typedef struct Start {
    Upload upload;
    StartRequest request;
    Origin origin;
    char *origin_text, *key;
    Applicant applicant;
} Start;

static void start_free(void *state) {
    Start *self = state;
    upload_clear(&self->upload);
    start_request_clear(&self->request);
    origin_clear(&self->origin);
    free(self->origin_text);
    free(self->key);
    free(self);
}

DEFINE_CLEANUP(Start *, start_free)

/* With NULs, which no key of Submit's has. */
static char *encode_key(const StartRequest *request) {
    const char *subject = request->key_subject ?: "";
    size_t size = strlen(request->name) + strlen(subject) + strlen(request->key) + 2;
    CLEANUP(freep) char *joined = NEW_ARRAY(char, size + 1);
    stpcpy(stpcpy(stpcpy(joined, request->name) + 1, subject) + 1, request->key);
    return base64_encode(joined, size);
}

static int begin_adding(Upload *upload, Error *error) {
    job_ids_clear(&upload->exchange.call->ids);
    return 0;
}

static int add_job(Upload *upload, Error *error) {
    Start *self = CONTAINER_OF(upload, Start, upload);
    CLEANUP(spec_clear) Spec spec = spec_copy(&self->request.template.spec);
    JobId id = upload_key_holder(upload, self->key);
    int r = id > 0 ? 0 : upload_add_job(upload, &self->applicant, &spec, self->key, &id, error);
    job_ids_push(&upload->exchange.call->ids, id);
    return r;
}

/* 1 if the job goes to the fleet. */
static int find_venue(Start *self, Call *call, Error *error) {
    Agent *agent = call->agent;
    const StartRequest *request = &self->request;
    const Spec *spec = &request->template.spec;
    uid_t uid = call->client->identity.uid;
    StartKey key = {uid, request->name, request->key_subject, request->key};
    if (request->key && key_is_kept_by(agent, store_find_start(agent->store, &key)))
        return ROUTE_ON;
    Identity identity = {};
    int r = template_identity(agent, uid, request->name, &identity, &self->origin, error);
    free(identity.groups);
    if (r < 0)
        return r;
    CLEANUP(freep) char *obstacle = venue_obstacle(agent, uid, spec, &self->origin);
    if (obstacle)
        return venue_check_stay(agent, spec, obstacle, error) ?: ROUTE_ON;
    const char *name = NULL;
    if ((r = fleet_caller_name(call, &name, error)) > 0)
        self->upload.user = string_copy(name);
    return r == -ENOENT && !venue_is_elsewhere(agent, spec) ? ROUTE_ON : r;
}

static int start_begin(Call *call, const json_t *request, Error *error) {
    static const UploadSteps steps = {begin_adding, add_job};
    CLEANUP(start_freep) Start *self = NEW(Start);
    Upload *upload = &self->upload;
    upload_init(upload, call, &steps);
    int r = start_request_read(call, request, &self->request, error);
    if (r <= 0 || (r = find_venue(self, call, error)) != 1)
        return r;
    if ((r = agent_check_staying(call->agent, error)) < 0 ||
        (r = prerequisites_gather(&upload->prerequisites, &self->request.template.spec, error)) < 0)
        return r;
    json_auto_t *origin = origin_to_json(&self->origin);
    self->origin_text = json_print(origin);
    upload_bring_origin(upload, self->origin_text, self->origin.directory);
    self->applicant = (Applicant){call->client->identity.uid, upload->user, upload->origin.text};
    self->key = self->request.key ? encode_key(&self->request) : NULL;
    upload_expect(upload, self->key, 0);
    upload_expect_of(upload, &self->applicant, 1);
    call->fleet.state = TAKE(self);
    call->fleet.free_state = start_free;
    return 1;
}

int route_start_template(Call *call, json_t *request, Error *error) {
    int r = call->fleet.state ? 1 : start_begin(call, request, error);
    if (r != 1)
        return r;
    r = upload_proceed(&((Start *)call->fleet.state)->upload, error);
    return r <= 0 ? r : call_reply(call, template_answer_id(call));
}
