#include "core/service.h"
#include "scene.h"

#define GIB (INT64_C(1) << 30)

#define serve(...) submit(.terms.service = true, __VA_ARGS__)

static void demand(Job *service, Proximity proximity) {
    core_set_service_demand(core, service, proximity, now);
    settle();
}

static void release(Job *service) {
    core_hold_service(core, service, false, now);
    settle();
}

static Tie *tie(TieKind kind, Job *waiter, Job *job) {
    Tie *made = core_tie(core, kind, waiter, job);
    settle();
    return made;
}

static void untie(Tie *made) {
    core_untie(core, made);
    settle();
}

static Allowance one_slot(const void *userdata, uint32_t uid) {
    return (Allowance){1, NO_LIMIT};
}

static void services_take_no_slot_and_sleep_for_ever(void **state) {
    static const char *const policies[] = {"adaptive", "context", "fifo", "fifo-cancel", "fair", "token"};
    for (size_t i = 0; i < COUNT_OF(policies); i++) {
        scene_open(policies[i], 1);
        core->frozen_max = 1;
        core_set_bounds(core, &(Bounds){1, NO_LIMIT, one_slot}, now);
        core_set_account(core, UID, "acme", (AccountTerms){1, 1}, now);
        Job *job = submit(.account = "acme"), *services[3];
        for (size_t j = 0; j < COUNT_OF(services); j++) {
            services[j] = serve(.account = "acme", .subject = "web");
            assert_job(services[j], JOB_RUNNING, WHY_SERVING);
            demand(services[j], PROXIMITY_OUT);
        }
        context("web", PROXIMITY_CLOSED);
        finish(job, OUTCOME_SUCCESS);
        pass_to(86400);
        assert_job(services[0], JOB_FROZEN, WHY_ASLEEP);
        assert_int_equal(core->services.count, 3);
        job = submit(.account = "acme");
        demand(services[0], PROXIMITY_IN);
        assert_job(services[0], JOB_RUNNING, WHY_SERVING);
        assert_job(job, JOB_RUNNING, WHY_HAS_SLOT);
    }
}

static void only_a_cancel_ends_a_service(void **state) {
    scene_open("adaptive", 1);
    Job *service = serve();
    for (Outcome outcome = OUTCOME_SUCCESS; outcome <= OUTCOME_LOST; outcome++) {
        finish(service, outcome);
        assert_job(service, JOB_QUEUED, WHY_RESTARTING);
        release(service);
    }
    core_give_up(core, service, false, now);
    finish(service, OUTCOME_STOPPED);
    release(service);
    demand(service, PROXIMITY_OUT);
    core_restart_service(core, service, now);
    assert_int_equal(job_action(service), ACTION_STOP);
    finish(service, OUTCOME_STOPPED);
    release(service);
    assert_int_equal(service->progress.attempt, 7);
    assert_int_equal(service->need, PROXIMITY_IN);

    core_cancel(core, service, WHY_CANCELLED, 0, now);
    finish(service, OUTCOME_SUCCESS);
    assert_job(service, JOB_CANCELLED, WHY_CANCELLED);
    assert_int_equal(core->services.count, 0);
}

static void a_pause_outlasts_demand(void **state) {
    scene_open("adaptive", 1);
    Job *service = serve();
    core_set_paused(core, service, true, now);
    demand(service, PROXIMITY_NEAR);
    assert_job(service, JOB_FROZEN, WHY_PAUSED);
    core_set_paused(core, service, false, now);
    assert_job(service, JOB_RUNNING, WHY_SERVING);
}

static void a_restored_service_sleeps_on_or_is_held(void **state) {
    scene_open("fifo-cancel", 1);
    JobRequest request = {1, UID, .terms = {.cpus = 1, .service = true}};
    JobProgress asleep = {.attempt = 1, .state = JOB_FROZEN, .proximity = PROXIMITY_OUT, .why = WHY_ASLEEP};
    Job *sleeper = core_restore_job(core, &request, &asleep, now);
    request.id++;
    Job *stopped = core_restore_job(core, &request, &(JobProgress){.proximity = PROXIMITY_NEAR}, now);
    settle();
    assert_job(sleeper, JOB_FROZEN, WHY_ASLEEP);
    assert_job(stopped, JOB_QUEUED, WHY_RESTARTING);
}

static void only_a_wanted_lock_wakes_a_sleeper(void **state) {
    scene_open("adaptive", 2);
    Job *service = serve(), *own = submit(), *other = submit(.uid = UID + 1), *later = submit();
    demand(service, PROXIMITY_OUT);
    core_depend(core, later, service, DEPENDENCY_END, now);
    Tie *person = tie(TIE_PERSON, NULL, service), *call = tie(TIE_CALL, own, service);
    assert_job(service, JOB_FROZEN, WHY_ASLEEP);

    Tie *lock = tie(TIE_LOCK, other, service);
    assert_job(service, JOB_RUNNING, WHY_SERVING);
    assert_ptr_equal(service_kept_awake_by(service), lock);
    untie(lock);
    assert_job(service, JOB_FROZEN, WHY_ASLEEP);
    untie(person);
    untie(call);
}

static void a_job_that_a_service_runs_waits_for_a_slot(void **state) {
    scene_open("context", 1);
    Job *service = serve(), *first = submit(), *inner = submit(.subject = "alice");
    Tie *call = tie(TIE_CALL, service, inner);
    demand(service, PROXIMITY_OUT);
    assert_job(service, JOB_RUNNING, WHY_SERVING);
    assert_job(inner, JOB_QUEUED, WHY_NO_SLOT);
    assert_int_equal(inner->need, PROXIMITY_NEAR);
    finish(first, OUTCOME_SUCCESS);
    assert_job(inner, JOB_RUNNING, WHY_HAS_SLOT);
    finish(inner, OUTCOME_SUCCESS);
    assert_job(service, JOB_FROZEN, WHY_ASLEEP);
    untie(call);
}

static void a_frozen_holder_runs_on_the_weight_of_a_service_that_wants_its_lock(void **state) {
    scene_open("context", 1);
    Job *service = serve(), *holder = submit(.subject = "alice");
    submit();
    assert_job(holder, JOB_FROZEN, WHY_DISPLACED);
    Tie *lock = tie(TIE_LOCK, service, holder);
    assert_job(holder, JOB_RUNNING, WHY_HOLDS);
    assert_int_equal(holder->weight + service->weight, 1000);
    untie(lock);
    assert_int_equal(holder->progress.state, JOB_FROZEN);
    assert_int_equal(service->weight, 1000);
}

static void a_service_waits_for_memory_and_a_job_that_it_crowds_out_holds_nobody_up(void **state) {
    scene_open("fifo", 2);
    core_set_bounds(core, &(Bounds){2, 8 * GIB}, now);
    Job *first = submit(.terms.memory_bytes = 6 * GIB), *service = serve(.terms.memory_bytes = 4 * GIB);
    Job *large = submit(.terms.memory_bytes = 5 * GIB), *small = submit(.terms.memory_bytes = 3 * GIB);
    assert_job(service, JOB_QUEUED, WHY_HOST_MEMORY);
    finish(first, OUTCOME_SUCCESS);
    assert_job(service, JOB_RUNNING, WHY_SERVING);
    assert_job(large, JOB_QUEUED, WHY_CROWDED_OUT);
    assert_job(small, JOB_RUNNING, WHY_HAS_SLOT);
    finish(service, OUTCOME_SUCCESS);
    assert_job(large, JOB_RUNNING, WHY_HAS_SLOT);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scene_test(services_take_no_slot_and_sleep_for_ever),
        scene_test(only_a_cancel_ends_a_service),
        scene_test(a_pause_outlasts_demand),
        scene_test(a_restored_service_sleeps_on_or_is_held),
        scene_test(only_a_wanted_lock_wakes_a_sleeper),
        scene_test(a_job_that_a_service_runs_waits_for_a_slot),
        scene_test(a_frozen_holder_runs_on_the_weight_of_a_service_that_wants_its_lock),
        scene_test(a_service_waits_for_memory_and_a_job_that_it_crowds_out_holds_nobody_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
