/* Set for a fleet's jobs. Each page of them is opened, changed, sealed anew and sent back as a piece. The
 * last piece changes them all, unless one has moved on since it was read. The call then begins again. */
#include <inttypes.h>

#include "agent/fleet/permits.h"
#include "agent/fleet/venue.h"
#include "agent/helpers/output_files.h"
#include "agent/jobs/change.h"
#include "agent/jobs/timing.h"
#include "agent/remote/row.h"
#include "agent/submitted/capacity.h"
#include "agent/submitted/originals.h"
#include "agent/submitted/routes.h"
#include "agent/submitted/upload.h"
#include "base/paths.h"

/* Each one after the first means that another call or a start has won, so some call always gets on. */
#define BEGINNINGS_MAX 32

typedef struct Setting {
    Exchange exchange;
    Originals originals;
    const json_t *request;
    bool sets_cap;
    int64_t cap;

    unsigned beginnings;
    json_t *piece, *files;
    size_t bytes;
    bool is_sending;
} Setting;

static void setting_free(void *state) {
    Setting *self = state;
    exchange_reset(&self->exchange);
    originals_clear(&self->originals);
    json_decref(self->piece);
    json_decref(self->files);
    free(self);
}

DEFINE_CLEANUP(Setting *, setting_free)

static int check_place(Setting *self, const Original *job, ChangedJob *changed, Error *error) {
    Spec *spec = &changed->spec;
    CLEANUP(origin_clear) Origin origin = {.directory = row_label(job->row, "directory") ?: string_copy("/")};
    if (changed->needs_other_host) {
        CLEANUP(freep) char *obstacle = venue_obstacle(self->exchange.call->agent, job->uid, spec, &origin);
        if (obstacle)
            return error_set(
                error, EINVAL,
                "it is the fleet's, but after this change it could not leave this host, since %s; "
                "cancel it, and submit another",
                obstacle);
        if (capacity_check(json_object_get(self->originals.overview, "hosts"), spec, error) < 0)
            return -EINVAL;
    }
    if (!change_names_files(self->request))
        return 0;
    CLEANUP(freep) char *directory = path_resolve(origin.directory, spec->chdir);
    return output_files_claim(self->files, job->id, spec, directory, error);
}

static int add_revision(Setting *self, const Original *job, ChangedJob *changed, Error *error) {
    const Call *call = self->exchange.call;
    const SealKey *key = &fleet_membership(call->agent)->key;
    json_auto_t *line = spec_to_json(&job->spec);
    JobToChange before = {call, job->uid, line, job->is_bound,
                          .memory_bytes = capacity_memory_bytes(
                              json_object_get(self->originals.overview, "hosts"), &job->spec)};
    CLEANUP(freep) char *text = NULL;
    int r;
    if ((r = change_prepare(&before, self->request, changed, error)) < 0 ||
        (r = check_place(self, job, changed, error)) < 0 ||
        (r = sealed_spec_print(key, &changed->spec, &text, error)) < 0)
        return r;
    if ((self->bytes += strlen(text)) > BATCH_BYTES_MAX)
        return error_set(error, E2BIG, "these jobs are too large to change at once; name fewer");
    SealedJob sealed = {job->id, job->user, text, job->origin};
    Seal seal = sealed_job_seal(key, &sealed);
    json_t *row =
        must(json_pack("[Isssb]", (json_int_t)job->id, job->seal, text, seal.text, changed->is_for_queued));
    row_append_labels(row, &changed->spec);
    json_array_append_new(row, permit_earlier_attempts(key, &sealed, &job->spec, &changed->spec));
    return json_array_append_new(self->piece, row);
}

static int revise(Setting *self, const Original *job, Error *error) {
    if (!((STATES_UNFINISHED >> job->state) & 1))
        return job_ids_find(&self->originals.named, job->id)
                   ? error_set(error, EINVAL, "it has already ended (%s); `nigh rerun` queues it again",
                               job_state_names[job->state])
                   : 0;
    ChangedJob changed = {SPEC_INIT};
    int r = add_revision(self, job, &changed, error);
    spec_clear(&changed.spec);
    return r;
}

static int check_arrays(Setting *self, Error *error) {
    Originals *originals = &self->originals;
    for (size_t i = 0; i < originals->named.count; i++) {
        StoredArray array = {};
        bool is_array = originals_find_array(originals, originals->named.items[i], &array);
        if ((is_array || self->sets_cap) &&
            change_check_capped(self->exchange.call, array.id, is_array ? &array : NULL, error) < 0)
            return -EINVAL;
    }
    if (self->sets_cap && change_is_empty(self->request))
        job_ids_clear(&originals->ids);
    return 0;
}

static void pose_piece(Setting *self) {
    json_t *body = must(json_pack("{s:o}", "jobs", self->piece));
    self->piece = must(json_array());
    bool is_last = originals_are_over(&self->originals);
    if (is_last)
        json_object_update_new(
            body, json_pack("{s:s?, s:o, s:b, s:o*}", "user",
                            client_is_root(self->exchange.call->client) ? NULL : self->originals.user, "ids",
                            job_ids_to_json(&self->originals.named), "renews_start",
                            timing_is_set_by(self->request), "cap",
                            self->sets_cap ? json_integer(self->cap) : NULL));
    exchange_pose_piece(&self->exchange, "revise", body, is_last);
    self->is_sending = true;
}

/* 1 once a piece is posed. */
static int revise_page(Setting *self, Error *error) {
    Originals *originals = &self->originals;
    int r = originals_survey(originals, &self->exchange, error);
    if (r <= 0 || (originals->loaded == 0 && (r = check_arrays(self, error)) < 0) ||
        (r = originals_turn_page(originals, &self->exchange, error)) <= 0)
        return r;
    while (originals_have_row(originals)) {
        CLEANUP(original_clear) Original job = {};
        if ((r = originals_take(originals, self->exchange.call, &job, error)) <= 0)
            return r;
        if ((r = revise(self, &job, error)) < 0)
            return error_prefix(error, r, "job %" PRIu64, job.id);
    }
    pose_piece(self);
    return 1;
}

/* 1 once the jobs are changed. */
static int advance(Setting *self, Error *error) {
    do {
        int r = self->is_sending ? 1 : revise_page(self, error);
        if (r <= 0 || (r = exchange_await(&self->exchange, error)) <= 0)
            return r;
        self->is_sending = false;
    } while (!self->exchange.is_last);
    return 1;
}

static void begin_again(Setting *self) {
    exchange_reset(&self->exchange);
    originals_rewind(&self->originals);
    json_array_clear(self->piece);
    json_object_clear(self->files);
    self->bytes = 0;
    self->is_sending = false;
}

static int setting_begin(Call *call, const json_t *request, Error *error) {
    CLEANUP(setting_freep) Setting *self = NEW(Setting);
    *self = (Setting){{call}, .request = request, .piece = must(json_array()), .files = must(json_object())};
    int r = originals_init(&self->originals, call, request, error);
    if (r != 1 || (r = change_take_cap(request, &self->cap, error)) < 0)
        return r;
    self->sets_cap = r > 0;
    call->fleet.state = TAKE(self);
    call->fleet.free_state = setting_free;
    return 1;
}

static int reply_outcomes(Call *call, const json_t *rows, Error *error) {
    json_auto_t *outcomes = must(json_array());
    for (size_t i = 0; i < json_array_size(rows); i++) {
        json_t *outcome = NULL;
        int r = fleet_outcome(call->agent, json_array_get(rows, i), &outcome, error);
        if (r < 0)
            return error_prefix(error, r, "the jobs were changed");
        json_array_append_new(outcomes, outcome);
    }
    return call_reply(call, json_pack("{s:O}", "jobs", outcomes));
}

int route_set(Call *call, json_t *request, Error *error) {
    int r = call->fleet.state ? 1 : setting_begin(call, request, error);
    if (r != 1)
        return r;
    Setting *self = call->fleet.state;
    while ((r = advance(self, error)) == -ESTALE && ++self->beginnings < BEGINNINGS_MAX)
        begin_again(self);
    return r <= 0 ? r : reply_outcomes(call, json_object_get(self->exchange.reply, "rows"), error);
}
