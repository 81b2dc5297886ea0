/* What users do to a fleet's jobs, and what becomes of those when a host fails. */
#include "base/memory.h"
#include "rig.h"

static void a_pause_reaches_the_host_and_frees_the_slot(void **state) {
    rig_open("fifo");
    join(1);
    JobId held = submit(.job.is_paused = true), first = submit(.job.terms.preempt = PREEMPT_REQUEUE);
    JobId second = submit();
    rig_pause(first, true);
    rig_rebuild();
    assert_int_equal(local_job(first)->progress.state, JOB_FROZEN);
    assert_on(second, "a");
    rig_pause(first, false);
    rig_finish(second, OUTCOME_SUCCESS);
    assert_on(first, "a");
    assert_int_equal(rig.jobs[first].starts, 1);
    rig_finish(first, OUTCOME_SUCCESS);
    assert_on(held, "");
    rig_pause(held, false);
    assert_on(held, "a");
}

static void new_slots_and_a_new_host_wait_for_the_next_attempt(void **state) {
    rig_open("fifo");
    join(1);
    JobId job = submit(), wide = submit(.job.terms.cpus = 8);
    join(3);
    FleetRequest *request = &rig.jobs[job].request;
    request->job.terms.cpus = 2;
    request->job.terms.priority = 5;
    request->job.terms.retries = 1;
    request->host = "b";
    rig_revise(job);
    assert_int_equal(local_job(job)->terms.priority, 5);
    assert_int_equal(fleet_job(job)->terms.cpus, 1);
    assert_false(fleet_job_binding(fleet_job(job)).may_retry);
    dispatcher_requeue(rig.dispatcher, fleet_job(job), true, rig.now);
    rig_settle();
    assert_int_equal(fleet_job_state(fleet_job(job)), JOB_QUEUED);
    rig_pause(job, false);
    assert_on(job, "b");
    assert_int_equal(fleet_job(job)->terms.cpus, 2);
    assert_int_equal(rig.jobs[job].attempt, 2);
    assert_true(rig.jobs[job].may_retry);
    rig.jobs[wide].request.job.terms.cpus = 1;
    rig_revise(wide);
    assert_on(wide, "a");
}

static void a_host_that_is_cut_off_loses_only_what_may_be_retried(void **state) {
    rig_open("fifo");
    RigHost *host = join(3);
    JobId once = submit();
    JobId retried = submit(.job.terms.retries = 1, .job.terms.retry_first_usec = 5 * USEC_PER_SEC);
    rig_cut_off(host, true);
    JobId late = submit();
    CLEANUP(freep) char *reason = dispatcher_explain_misfit(rig.dispatcher, fleet_job(late));
    assert_string_equal(reason, "Every host that could take it is unreachable, such as a.");
    join(2);
    rig_rebuild();
    assert_on(late, "b");
    assert_int_equal(dispatcher_round(rig.dispatcher, rig.now), 5 * USEC_PER_SEC);
    rig_pass(5);
    assert_on(retried, "b");
    assert_false(rig.jobs[retried].may_retry);
    rig_cut_off(host, false);
    rig_finish(once, OUTCOME_SUCCESS);
    assert_int_equal(rig.jobs[once].end, JOB_DONE);
}

static void a_job_that_never_arrived_uses_no_attempt_and_a_refusal_is_restored(void **state) {
    rig_open("fifo");
    RigHost *host = join(1);
    host->is_mute = true;
    JobId job = submit();
    assert_int_equal(fleet_job_state(fleet_job(job)), JOB_QUEUED);
    member_release(TAKE(rig.jobs[job].host)->core, &rig.jobs[job].member, rig.now);
    assert_true(dispatcher_take_back(rig.dispatcher, rig.jobs[job].binding, rig.now));
    dispatcher_restore_refusal(fleet_job(job), dispatcher_find_host(rig.dispatcher, "a"));
    host->is_mute = false;
    rig_settle();
    assert_int_equal(dispatcher_misfit(rig.dispatcher, fleet_job(job)), MISFIT_REFUSED);
    dispatcher_requeue(rig.dispatcher, fleet_job(job), false, rig.now);
    rig_settle();
    assert_on(job, "a");
    assert_int_equal(rig.jobs[job].binding.number, 2);
    assert_int_equal(rig.jobs[job].attempt, 1);
    assert_false(dispatcher_take_back(rig.dispatcher, rig.jobs[job].binding, rig.now));
}

static void a_hosts_own_stops_end_the_job_as_they_would_alone(void **state) {
    rig_open("fifo");
    RigHost *host = join(2);
    JobId slow = submit(.job.terms.timeout_usec = USEC_PER_SEC, .job.terms.retries = 1), large = submit();
    core_give_up(host->core, local_job(large), true, rig.now);
    rig_pass(2);
    assert_int_equal(rig.jobs[large].end, JOB_CANCELLED);
    assert_int_equal(rig.jobs[slow].end, JOB_FAILED);
    assert_int_equal(rig.jobs[slow].starts, 2);
}

static void a_plain_job_takes_its_need_from_whoever_waits(void **state) {
    rig_open("adaptive");
    join(2);
    JobId plain = submit(), last = rig_queue((FleetRequest){.job.subject = "ann"});
    rig_depend(last, plain, DEPENDENCY_SUCCESS);
    rig_context(0, "ann", PROXIMITY_NEAR);
    assert_string_equal(local_job(plain)->window->subject->name, "ann");
    rig_context(0, "ann", PROXIMITY_IN);
    assert_int_equal(local_job(plain)->need, PROXIMITY_IN);
    rig_context(0, "ann", PROXIMITY_CLOSED);
    assert_null(local_job(plain)->window);
    rig_await(plain, true);
    assert_true(job_is_awaited(local_job(plain)));
    rig_await(plain, false);
    assert_int_equal(local_job(plain)->need, PROXIMITY_NEAR);
}

static void a_job_follows_its_own_window(void **state) {
    rig_open("adaptive");
    join(1);
    JobId far = submit(.job.subject = "far"), own = submit(.job.subject = "ann", .job.own_window = true);
    rig_context(0, "ann", PROXIMITY_IN);
    assert_on(far, "a");
    core_move_window(dispatcher_core(rig.dispatcher), fleet_job(own)->window, PROXIMITY_IN, rig.now);
    rig_settle();
    rig_context(0, "ann", PROXIMITY_DISTANT);
    rig_rebuild();
    assert_on(own, "a");
    assert_int_equal(local_job(own)->need, PROXIMITY_IN);
}

static Allowance one_slot(const void *userdata, uint32_t uid) {
    return (Allowance){1, NO_LIMIT};
}

static void a_needed_job_at_its_users_cap_has_a_distant_one_paused(void **state) {
    rig_open("adaptive");
    join(2), join(2);
    dispatcher_set_allowance(rig.dispatcher, one_slot, NULL);
    JobId far = submit(.job.subject = "far"), urgent = submit(.job.subject = "ann", .host = "b");
    assert_on(urgent, "");
    rig_context(0, "ann", PROXIMITY_IN);
    assert_on(urgent, "b");
    assert_int_equal(fleet_job(far)->progress.why, WHY_USER_SLOTS);
    assert_false(fleet_job(far)->progress.paused);
    rig_rebuild();
    assert_on(far, "");
    rig_context(0, "ann", PROXIMITY_NEAR);
    rig_context(0, "far", PROXIMITY_IN);
    assert_on(far, "a");
    assert_on(urgent, "");
    rig_finish(far, OUTCOME_SUCCESS);
    assert_on(urgent, "b");
}

static void a_rebuild_keeps_the_cap_on_a_resumed_job_that_is_never_frozen(void **state) {
    rig_open("adaptive");
    dispatcher_set_allowance(rig.dispatcher, one_slot, NULL);
    join(2);
    rig_context(0, "ann", PROXIMITY_IN);
    JobId first = submit(.job.terms.preempt = PREEMPT_NEVER);
    rig_pause(first, true);
    JobId second = submit(.job.subject = "ann");
    rig_pause(first, false);
    rig_rebuild();
    assert_on(first, "");
    assert_on(second, "a");
    rig_finish(second, OUTCOME_SUCCESS);
    assert_on(first, "a");
}

static void a_hosts_own_jobs_take_their_part(void **state) {
    rig_open("adaptive");
    RigHost *host = join(4, 100);
    rig_use(host, (LocalUse){3, 0, 60});
    JobId large = submit(.job.terms.memory_bytes = 50), first = submit(), second = submit();
    assert_on(first, "a");
    assert_null(rig.jobs[large].host ?: rig.jobs[second].host);
    rig_finish(first, OUTCOME_SUCCESS);
    rig_finish(second, OUTCOME_SUCCESS);
    rig_use(host, (LocalUse){4, 1});
    rig_context(1, "ann", PROXIMITY_IN);
    JobId urgent = submit(.job.uid = 1, .job.subject = "ann"),
          next = submit(.job.uid = 1, .job.subject = "ann");
    assert_on(urgent, "a");
    assert_null(rig.jobs[large].host ?: rig.jobs[next].host);
    rig_use(host, (LocalUse){});
    assert_on(large, "a");
}

static void min_min_has_a_job_wait_for_the_host_that_ends_it_first(void **state) {
    rig_open("min-min");
    join(1, .speed = 1), join(1, .speed = 4);
    static const int seconds[] = {40, 4, 8};
    for (size_t i = 0; i < COUNT_OF(seconds); i++)
        rig_queue((FleetRequest){.job.terms.estimate_usec = seconds[i] * USEC_PER_SEC});
    rig_settle();
    /* Each ends sooner on the fast host, even behind the shorter ones, than on the slow one. */
    assert_on(1, "b");
    assert_int_equal(rig.jobs[1].estimate_usec, 10 * USEC_PER_SEC);
    assert_null(rig.jobs[2].host ?: rig.jobs[3].host);
    rig_drain(&rig.hosts[1], true);
    assert_on(2, "a");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        rig_test(a_pause_reaches_the_host_and_frees_the_slot),
        rig_test(new_slots_and_a_new_host_wait_for_the_next_attempt),
        rig_test(a_host_that_is_cut_off_loses_only_what_may_be_retried),
        rig_test(a_job_that_never_arrived_uses_no_attempt_and_a_refusal_is_restored),
        rig_test(a_hosts_own_stops_end_the_job_as_they_would_alone),
        rig_test(a_plain_job_takes_its_need_from_whoever_waits),
        rig_test(a_job_follows_its_own_window),
        rig_test(a_needed_job_at_its_users_cap_has_a_distant_one_paused),
        rig_test(a_rebuild_keeps_the_cap_on_a_resumed_job_that_is_never_frozen),
        rig_test(a_hosts_own_jobs_take_their_part),
        rig_test(min_min_has_a_job_wait_for_the_host_that_ends_it_first),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
