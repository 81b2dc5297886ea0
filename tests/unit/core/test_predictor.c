#include "base/memory.h"
#include "core/predict/predictor.h"
#include "scene.h"

#define RECORDS_MAX 8

/* What a store would hold. */
typedef struct Records {
    SavedModel models[RECORDS_MAX];
    size_t count;
} Records;

static Predictor *predictor;

static int open_predictor(void **state) {
    predictor = predictor_new();
    return 0;
}

static int close_predictor(void **state) {
    predictor_free(TAKE(predictor));
    return 0;
}

static void teach(uint32_t uid, const char *kind, int times, double seconds, bool succeeded) {
    Job job = {.kind = predictor_hold_kind(predictor, uid, kind)};
    for (int i = 0; i < times; i++)
        predictor_learn_run(predictor, &job, SECONDS(seconds), succeeded);
    predictor_release_kind(predictor, job.kind);
}

static usec_t expected(const char *kind, double run_seconds, double estimate_seconds) {
    Job job = {.kind = predictor_hold_kind(predictor, UID, kind),
               .terms.estimate_usec = SECONDS(estimate_seconds)};
    usec_t service = predict_service_usec(&job, SECONDS(run_seconds));
    predictor_release_kind(predictor, job.kind);
    return service;
}

static bool knows(const char *name) {
    Kind *kind = predictor_hold_kind(predictor, UID, name);
    bool known = predict_forecast(kind)->runs > 0;
    predictor_release_kind(predictor, kind);
    return known;
}

static void it_works_from_the_first_job(void **state) {
    assert_in_range(expected("zip", 0, 0), 1, SECONDS(60));
    assert_int_equal(expected("zip", 0, 40), SECONDS(40));
    assert_true(expected("zip", 50, 40) > SECONDS(50));
    teach(UID, "zip", 1, 100, true);
    assert_in_range(expected("zip", 0, 40), SECONDS(80), SECONDS(150));
    assert_in_range(expected("new", 0, 0), SECONDS(80), SECONDS(300));
    assert_true(expected("zip", 1e6, 0) > SECONDS(1e6));
}

static void kinds_and_users_are_kept_apart(void **state) {
    teach(UID, "short", 50, 2, true);
    teach(UID, "long", 50, 200, true);
    teach(UID + 1, "short", 500, 900, true);
    assert_in_range(expected("short", 0, 0), SECONDS(1.5), SECONDS(4));
    assert_in_range(expected("long", 0, 0), SECONDS(170), SECONDS(230));
}

static void work_done_rules_out_the_short_cases(void **state) {
    for (int i = 0; i < 50; i++) {
        teach(UID, "mixed", 3, 1, true);
        teach(UID, "mixed", 1, 100, true);
    }
    assert_in_range(expected("mixed", 0, 0), SECONDS(20), SECONDS(35));
    assert_in_range(expected("mixed", 5, 0), SECONDS(85), SECONDS(120));
}

static void it_follows_drift(void **state) {
    teach(UID, "zip", 5000, 100, true);
    teach(UID, "zip", 1500, 10, true);
    assert_in_range(expected("zip", 0, 0), SECONDS(8), SECONDS(13));
}

static void a_cancelled_run_is_a_lower_bound(void **state) {
    teach(UID, "zip", 20, 100, true);
    teach(UID, "zip", 100, 5, false);
    assert_in_range(expected("zip", 0, 0), SECONDS(85), SECONDS(120));
    teach(UID, "zip", 20, 500, false);
    assert_true(expected("zip", 0, 0) > SECONDS(300));
}

static void count_drop(const SavedModel *model, void *userdata) {
    *(size_t *)userdata += !model->data;
}

static void the_least_recently_used_kinds_are_forgotten(void **state) {
    predictor_mark_saved(predictor);
    Kind *held = predictor_hold_kind(predictor, UID, "held");
    teach(UID, "held", 1, 1, true);
    teach(UID, "old", 1, 1, true);
    for (int i = 0; i < PREDICTOR_KINDS_MAX + 9; i++) {
        CLEANUP(freep) char *name = string_format("kind%d", i);
        teach(UID, name, 1, 1, true);
    }
    size_t drops = 0;
    predictor_visit_changes(predictor, count_drop, &drops);
    assert_int_equal(drops, 10);
    assert_true(knows("held") && knows("kind9"));
    assert_false(knows("old") || knows("kind8"));
    predictor_release_kind(predictor, held);
}

static void windows_teach_who_needs_results(void **state) {
    scene_open("adaptive", 1);
    for (int i = 0; i < 200; i++) {
        const char *subject = i % 2 ? "keen" : "fickle";
        Job *job = submit(.subject = subject, .kind = "report");
        pass_to(10 * i + 1);
        finish(job, OUTCOME_SUCCESS);
        context(subject, PROXIMITY_NEAR);
        pass_to(10 * i + 2);
        if (i % 2)
            context(subject, PROXIMITY_IN);
        pass_to(10 * i + 10);
        context(subject, PROXIMITY_CLOSED);
    }
    const Window *keen = submit(.subject = "keen", .kind = "report")->window;
    const Window *fickle = submit(.subject = "fickle", .kind = "report")->window;
    const Window *stranger = submit(.subject = "stranger", .kind = "report")->window;
    assert_true(predict_need(keen, PROXIMITY_DISTANT, 0) > 0.8f);
    assert_true(predict_need(fickle, PROXIMITY_DISTANT, 0) < 0.2f);
    assert_float_equal(predict_need(stranger, PROXIMITY_DISTANT, 0), 0.5f, 0.1f);
    assert_float_equal(curve_mean_left(&predict_forecast(keen->kind)->stay[PROXIMITY_IN], 0), 8e6f, 1.5e6f);
}

static void keep_record(const SavedModel *model, void *userdata) {
    Records *records = userdata;
    assert_true(records->count < RECORDS_MAX);
    SavedModel *copy = &records->models[records->count++];
    *copy = *model;
    copy->name = string_copy(model->name);
    copy->data = memcpy(must(calloc(1, model->size + 1)), model->data, model->size);
}

static void records_clear(Records *records) {
    for (size_t i = 0; i < records->count; i++) {
        free((void *)records->models[i].name);
        free((void *)records->models[i].data);
    }
}

/* The first record is the kind's. */
static Records learn_and_restart(usec_t *ret_expected) {
    Records records = {};
    predictor_mark_saved(predictor);
    teach(UID, "zip", 30, 7, true);
    teach(UID, "zip", 5, 20, false);
    *ret_expected = expected("zip", 0, 0);
    predictor_visit_changes(predictor, keep_record, &records);
    assert_string_equal(records.models[0].name, "zip");
    predictor_free(predictor);
    predictor = predictor_new();
    return records;
}

static void saved_models_predict_the_same(void **state) {
    usec_t before;
    CLEANUP(records_clear) Records records = learn_and_restart(&before);
    assert_false(knows("zip"));
    for (size_t i = 0; i < records.count; i++)
        predictor_restore(predictor, &records.models[i]);
    assert_int_equal(expected("zip", 0, 0), before);
}

static void assert_refused(SavedModel model) {
    predictor_restore(predictor, &model);
    assert_false(knows("zip"));
}

static void a_damaged_model_is_refused(void **state) {
    usec_t before;
    CLEANUP(records_clear) Records records = learn_and_restart(&before);
    const SavedModel whole = records.models[0];
    for (size_t size = 0; size <= whole.size + 1; size++)
        if (size != whole.size)
            assert_refused((SavedModel){whole.uid, whole.type, whole.name, whole.data, size});
    assert_refused((SavedModel){whole.uid, 3, whole.name, whole.data, whole.size});

    uint8_t *bytes = (uint8_t *)whole.data;
    bytes[0]++; /* a later version */
    assert_refused(whole);
    bytes[0]--;
    uint8_t top = bytes[4];
    bytes[4] = 0x60; /* its first figure is past what a usec_t holds */
    bytes[3] = 0;
    assert_refused(whole);
    bytes[4] = top;
    memset(bytes + whole.size - 4, 0xff, 4); /* a count that is not a number */
    assert_refused(whole);
}

#define predictor_test(function) cmocka_unit_test_setup_teardown(function, open_predictor, close_predictor)

int main(void) {
    const struct CMUnitTest tests[] = {
        predictor_test(it_works_from_the_first_job),
        predictor_test(kinds_and_users_are_kept_apart),
        predictor_test(work_done_rules_out_the_short_cases),
        predictor_test(it_follows_drift),
        predictor_test(a_cancelled_run_is_a_lower_bound),
        predictor_test(the_least_recently_used_kinds_are_forgotten),
        scene_test(windows_teach_who_needs_results),
        predictor_test(saved_models_predict_the_same),
        predictor_test(a_damaged_model_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
