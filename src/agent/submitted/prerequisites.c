#include "agent/submitted/prerequisites.h"

#include <inttypes.h>

#include "format/units.h"

typedef struct Key {
    char text[48];
} Key;

static Key key_of(JobId first, JobId last) {
    Key key;
    snprintf(key.text, sizeof(key.text), last > 0 ? "%" PRIu64 "-%" PRIu64 : "%" PRIu64, first, last);
    return key;
}

void job_ids_read(JobIds *ids, const json_t *list) {
    for (size_t i = 0; i < json_array_size(list); i++)
        job_ids_push(ids, (JobId)json_integer_value(json_array_get(list, i)));
    job_ids_sort(ids);
}

static void forget_answer(Prerequisites *self) {
    json_decref(TAKE(self->answer));
    job_ids_clear(&self->missing);
    job_ids_clear(&self->unfinished);
    job_ids_clear(&self->unsuccessful);
}

void prerequisites_clear(Prerequisites *self) {
    forget_answer(self);
    job_ids_clear(&self->ids);
    job_ids_clear(&self->arrays);
    json_decref(self->ranges);
}

/* A name that means nothing is refused when its job is checked. */
static void gather_name(Prerequisites *self, const char *name, JobIds *ids) {
    IdRange range = {};
    int64_t number = 0;
    JobId array = 0;
    if (id_range_is(name) && id_range_parse(name, &range, &(Error){}) >= 0) {
        self->ranges = self->ranges ?: must(json_object());
        json_object_set_new(self->ranges, key_of(range.first, range.last).text,
                            json_pack("[II]", (json_int_t)range.first, (json_int_t)range.last));
    } else if (parse_integer(name, 1, JOB_ID_MAX, &number, &(Error){}) >= 0) {
        job_ids_push(ids, (JobId)number);
    } else if (task_name_parse(name, &array, &(const char *){0})) {
        job_ids_push(&self->arrays, array);
    }
}

static void gather(Prerequisites *self, const Earlier *earlier, JobIds *ids) {
    self->count += earlier_count(earlier);
    for (size_t i = 0; i < earlier->ids.count; i++)
        if (earlier->ids.items[i] <= JOB_ID_MAX)
            job_ids_push(ids, earlier->ids.items[i]);
    for (size_t i = 0; i < earlier->names.count; i++)
        gather_name(self, earlier->names.items[i], ids);
}

int prerequisites_gather(Prerequisites *self, const Spec *spec, Error *error) {
    for (Dependency kind = 0; kind < DEPENDENCY_COUNT; kind++)
        gather(self, &spec->after[kind], &self->ids);
    gather(self, &spec->after_each, &self->arrays);
    self->joins_arrays |= earlier_count(&spec->after_each) > 0;
    return self->count > DEPENDENCIES_MAX
               ? error_set(error, EDQUOT, "one call's jobs together may wait for %d earlier jobs",
                           DEPENDENCIES_MAX)
               : 0;
}

void prerequisites_ask(Prerequisites *self, json_t *question) {
    if (self->count == 0)
        return;
    job_ids_sort(&self->ids);
    job_ids_sort(&self->arrays);
    json_object_set_new(question, "earlier",
                        json_pack("{s:o, s:o, s:O*, s:i, s:b, s:b}", "ids", job_ids_to_json(&self->ids),
                                  "arrays", job_ids_to_json(&self->arrays), "ranges", self->ranges, "most",
                                  EARLIER_MAX, "joins_arrays", self->joins_arrays, "wants_ends",
                                  self->wants_ends));
}

static const Prerequisites *of_submitter(const Submitter *submitter) {
    return CONTAINER_OF(submitter, Prerequisites, submitter);
}

static int load_array(Submitter *submitter, JobId id, struct Counterpart *ret, Error *error) {
    const Prerequisites *self = of_submitter(submitter);
    const json_t *array = json_object_get(json_object_get(self->answer, "arrays"), key_of(id, 0).text);
    const char *indices = json_string_value(json_object_get(array, "indices"));
    if (!indices)
        return error_set(error, ENOENT, "no array %" PRIu64 " of yours", id);
    ret->array =
        (StoredArray){.id = id,
                      .dropped = json_integer_value(json_object_get(array, "forgotten")),
                      .dropped_failures = json_integer_value(json_object_get(array, "forgotten_failures"))};
    ret->forgotten = &self->missing;
    return index_set_parse(indices, &ret->indices, error);
}

static int add_range(Submitter *submitter, const IdRange *range, JobIds *ids) {
    const json_t *ranges = json_object_get(of_submitter(submitter)->answer, "ranges");
    const json_t *list = json_object_get(ranges, key_of(range->first, range->last).text);
    for (size_t i = 0; i < json_array_size(list); i++)
        job_ids_push(ids, (JobId)json_integer_value(json_array_get(list, i)));
    return !list || ids->count > EARLIER_MAX;
}

static int check_id(const Submitter *submitter, JobId id, Error *error) {
    const Prerequisites *self = of_submitter(submitter);
    if (id >= self->first_own ? id < self->next_own : !job_ids_find(&self->missing, id))
        return 0;
    return error_set(error, ENOENT, "no job %" PRIu64 "%s; `nigh list` shows those that are kept", id,
                     client_is_root(submitter->call->client) ? "" : " of yours");
}

void prerequisites_take(Prerequisites *self, json_t *answer, Call *call, JobId first_own) {
    static const EarlierSource source = {load_array, add_range, check_id};
    forget_answer(self);
    self->submitter = (Submitter){call->agent, call->client->identity.uid, call, .source = &source};
    self->answer = json_incref(answer);
    self->first_own = self->next_own = first_own;
    job_ids_read(&self->missing, json_object_get(answer, "missing"));
    job_ids_read(&self->unfinished, json_object_get(answer, "unfinished"));
    job_ids_read(&self->unsuccessful, json_object_get(answer, "unsuccessful"));
}

void prerequisites_add_array(Prerequisites *self, JobId id, const char *indices) {
    json_object_set_new(json_object_get(self->answer, "arrays"), key_of(id, 0).text,
                        json_pack("{s:s}", "indices", indices));
}
