#include "agent/submitted/upload.h"

#include "agent/fleet/sealed_job.h"
#include "agent/jobs/admit.h"
#include "agent/jobs/timing.h"
#include "agent/member/check_in.h"
#include "agent/submitted/capacity.h"
#include "format/kind.h"

#define PIECE_BYTES ((size_t)1 << 20)
#define BEGINNINGS_MAX 3

static const SealKey *signing_key(const Upload *upload) {
    return &fleet_membership(upload->exchange.call->agent)->key;
}

void upload_init(Upload *upload, Call *call, const UploadSteps *steps) {
    *upload = (Upload){steps,
                       {call},
                       .users = must(json_object()),
                       .keys = must(json_array()),
                       .key_places = must(json_object()),
                       .origins = must(json_object())};
}

static void drop_reservation(Upload *upload) {
    exchange_reset(&upload->exchange);
    json_decref(TAKE(upload->reservation));
    json_decref(TAKE(upload->piece));
    json_decref(TAKE(upload->arrays));
    json_decref(TAKE(upload->runs));
    free(TAKE(upload->holders));
    upload->accepted = (Accepted){};
    upload->dependencies = 0;
}

void upload_clear(Upload *upload) {
    drop_reservation(upload);
    prerequisites_clear(&upload->prerequisites);
    json_decref(upload->users);
    json_decref(upload->keys);
    json_decref(upload->key_places);
    json_decref(upload->origins);
    free(upload->user);
}

void upload_expect(Upload *upload, const char *key, size_t tasks) {
    upload->id_count += 1 + tasks;
    if (!key)
        return;
    json_object_set_new_nocheck(upload->key_places, key,
                                json_integer((json_int_t)json_array_size(upload->keys)));
    json_array_append_new(upload->keys, json_pack("[sI]", key, (json_int_t)tasks));
}

void upload_expect_of(Upload *upload, const Applicant *applicant, size_t jobs) {
    const Agent *agent = upload->exchange.call->agent;
    json_object_set_new(upload->origins, applicant->origin, json_true());
    json_t *counted = json_object_get(json_object_get(upload->users, applicant->user), "jobs");
    if (counted) {
        json_integer_set(counted, json_integer_value(counted) + (json_int_t)jobs);
        return;
    }
    const User *user = core_find_user(agent->core, applicant->uid);
    json_object_set_new(upload->users, applicant->user,
                        json_pack("{s:I, s:I, s:I}", "jobs", (json_int_t)jobs, "most",
                                  (json_int_t)agent_limits(agent, applicant->uid)->jobs_max, "local",
                                  (json_int_t)(user ? user_unfinished(user) : 0)));
}

void upload_bring_origin(Upload *upload, const char *text, const char *directory) {
    upload->origin_text = text;
    upload->directory = directory;
    upload->origin = sealed_origin_digest(signing_key(upload), text);
}

static JobId *holder_of(const Upload *upload, const char *key) {
    const json_t *place = key ? json_object_get(upload->key_places, key) : NULL;
    return place ? &upload->holders[json_integer_value(place)] : NULL;
}

JobId upload_key_holder(const Upload *upload, const char *key) {
    return holder_of(upload, key) ? *holder_of(upload, key) : 0;
}

static JobId take_id(Upload *upload, const char *key) {
    JobId id = upload->prerequisites.next_own++;
    if (holder_of(upload, key))
        *holder_of(upload, key) = id;
    return id;
}

static json_t *label_of(const char *text) {
    CLEANUP(freep) char *encoded = text ? base64_encode(text, strlen(text)) : NULL;
    return encoded ? json_string_nocheck(encoded) : json_null();
}

void row_append_labels(json_t *row, const Spec *spec) {
    CLEANUP(freep) char *kind = kind_of(spec);
    const char *labels[] = {spec->name, kind, spec->subject, spec->account};
    for (size_t i = 0; i < COUNT_OF(labels); i++)
        json_array_append_new(row, label_of(labels[i]));
}

/* A run is its first and last id, and whether its jobs are held. */
static void extend_runs(json_t *runs, JobId id, bool is_held) {
    json_t *run = json_array_get(runs, json_array_size(runs) - 1), *last = json_array_get(run, 1);
    if (run && (JobId)json_integer_value(last) == id - 1 && json_is_true(json_array_get(run, 2)) == is_held)
        json_integer_set(last, (json_int_t)id);
    else
        json_array_append_new(runs, json_pack("[IIb]", (json_int_t)id, (json_int_t)id, is_held));
}

static int check_job(Upload *upload, uid_t uid, Spec *spec, Error *error) {
    const json_t *hosts = json_object_get(upload->reservation, "hosts");
    int r;
    if ((r = admit_for_fleet(upload->exchange.call->agent, uid, spec, capacity_memory_bytes(hosts, spec),
                             error)) < 0 ||
        (r = capacity_check(hosts, spec, error)) < 0 || (r = timing_admit(spec, true, error)) < 0 ||
        (r = dependencies_check(&upload->prerequisites.submitter, spec, &(Verdict){}, error)) < 0)
        return r;
    if (upload->prerequisites.next_own >= upload->end)
        return error_set(error, ESTALE, "the fleet has reserved too few ids");
    return 0;
}

int upload_add_job(Upload *upload, const Applicant *applicant, Spec *spec, const char *key, JobId *ret,
                   Error *error) {
    CLEANUP(freep) char *text = NULL;
    int r;
    if ((r = check_job(upload, applicant->uid, spec, error)) < 0 ||
        (r = sealed_spec_print(signing_key(upload), spec, &text, error)) < 0)
        return r;
    upload->accepted.jobs++;
    upload->accepted.bytes += upload->accepted.last_bytes = strlen(text);
    /* Ranges and the names of lines can make a job far longer than its line. */
    if (upload->accepted.bytes > 2 * BATCH_BYTES_MAX)
        return error_set(error, E2BIG, "one call takes %zu MiB of jobs", BATCH_BYTES_MAX >> 20);
    size_t dependencies = 0;
    for (Dependency kind = 0; kind < DEPENDENCY_COUNT; kind++)
        dependencies += spec->after[kind].ids.count;
    upload->dependencies += dependencies;
    JobId id = *ret = take_id(upload, key);
    Seal seal =
        sealed_job_seal(signing_key(upload), &(SealedJob){id, applicant->user, text, applicant->origin});
    json_t *row = must(json_pack("[Issss s? III]", (json_int_t)id, applicant->user, text, applicant->origin,
                                 seal.text, key, (json_int_t)spec->array_id, (json_int_t)spec->array_index,
                                 (json_int_t)dependencies));
    row_append_labels(row, spec);
    json_array_append_new(upload->piece, row);
    extend_runs(upload->runs, id, spec->hold);
    return 0;
}

JobId upload_add_array(Upload *upload, const Applicant *applicant, const IndexSet *indices, int64_t cap,
                       const char *key) {
    CLEANUP(freep) char *text = index_set_format(indices);
    JobId id = take_id(upload, key);
    json_array_append_new(upload->arrays,
                          json_pack("[IsIsI s?]", (json_int_t)id, applicant->user,
                                    (json_int_t)id + (json_int_t)indices->count, text, (json_int_t)cap, key));
    prerequisites_add_array(&upload->prerequisites, id, text);
    return id;
}

static void pose_reservation(Upload *upload) {
    const Client *client = upload->exchange.call->client;
    json_t *question =
        must(json_pack("{s:s, s:s?, s:o, s:I, s:O, s:O, s:O}", "caller", upload->user, "user",
                       client_is_root(client) ? NULL : upload->user, "confined", label_of(client->subject),
                       "count", (json_int_t)upload->id_count, "users", upload->users, "keys", upload->keys,
                       "origins", upload->origins));
    prerequisites_ask(&upload->prerequisites, question);
    exchange_pose_opening(&upload->exchange, "reserve", question);
}

static int take_reservation(Upload *upload, Error *error) {
    json_t *reply = upload->reservation = json_incref(upload->exchange.reply);
    int64_t first = 0, count = 0;
    if (json_get_integer(reply, "first", FLEET_FIRST_ID, JOB_ID_MAX / 2, &first, error) <= 0 ||
        json_get_integer(reply, "count", 0, (int64_t)upload->id_count, &count, error) <= 0)
        return error_set(error, EBADMSG, "the fleet's database has reserved no valid ids");
    if (json_is_true(json_object_get(reply, "lacks_origin")) && !upload->origin_text)
        return error_set(error, ENOENT, "the job's environment has just been forgotten; submit it again");
    upload->exchange.is_open = count > 0;
    upload->end = (JobId)(first + count);
    prerequisites_take(&upload->prerequisites, json_object_get(reply, "earlier"), upload->exchange.call,
                       (JobId)first);
    upload->holders = NEW_ARRAY(JobId, json_array_size(upload->keys));
    const json_t *holders = json_object_get(reply, "holders");
    for (size_t i = 0; i < json_array_size(upload->keys); i++) {
        json_int_t id = json_integer_value(json_array_get(holders, i));
        upload->holders[i] = id >= (json_int_t)FLEET_FIRST_ID && id < first ? (JobId)id : 0;
    }
    upload->arrays = must(json_array());
    upload->runs = must(json_array());
    return upload->steps->begin(upload, error);
}

static void pose_piece(Upload *upload, bool is_last) {
    json_t *body = must(json_pack("{s:o}", "jobs", TAKE(upload->piece)));
    if (upload->exchange.pieces == 0 && json_is_true(json_object_get(upload->reservation, "lacks_origin"))) {
        CLEANUP(freep) char *sealed = sealed_origin_encrypt(signing_key(upload), upload->origin_text);
        json_object_set_new(body, "origin",
                            json_pack("{s:s, s:o, s:o}", "digest", upload->origin.text, "directory",
                                      label_of(upload->directory), "sealed", json_string_nocheck(sealed)));
    }
    if (is_last)
        json_object_update_new(body, json_pack("{s:O, s:O, s:I, s:i}", "arrays", upload->arrays, "runs",
                                               upload->runs, "dependencies", (json_int_t)upload->dependencies,
                                               "dependencies_max", DEPENDENCIES_MAX));
    exchange_pose_piece(&upload->exchange, "add_jobs", body, is_last);
}

/* 1 if there is more. */
static int fill_piece(Upload *upload, Error *error) {
    json_decref(upload->piece);
    upload->piece = must(json_array());
    size_t bytes_max = upload->accepted.bytes + PIECE_BYTES;
    Slice slice = slice_begin();
    int r;
    while ((r = upload->steps->step(upload, error)) > 0 && !slice_is_over(&slice) &&
           upload->accepted.bytes < bytes_max)
        continue;
    return r;
}

static int advance(Upload *upload, Error *error) {
    Exchange *exchange = &upload->exchange;
    if (!upload->reservation && !exchange->name)
        pose_reservation(upload);
    int r = exchange->name ? exchange_await(exchange, error) : 1;
    if (r <= 0 || exchange->is_last)
        return r;
    if ((!upload->reservation && (r = take_reservation(upload, error)) < 0) ||
        (r = fill_piece(upload, error)) < 0)
        return r;
    /* Every key has a job already. */
    if (!exchange->is_open)
        return r > 0 ? exchange_yield(exchange->call) : 1;
    pose_piece(upload, r == 0);
    return exchange_await(exchange, error);
}

int upload_proceed(Upload *upload, Error *error) {
    int r;
    while ((r = advance(upload, error)) == -ESTALE && ++upload->beginnings < BEGINNINGS_MAX)
        drop_reservation(upload);
    if (r > 0 && upload->exchange.is_last)
        check_in_note_id(upload->exchange.call->agent, upload->end - 1);
    return r;
}
