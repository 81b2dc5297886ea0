/* Jobs that are sent ahead of a host's free slots. */
#include "core/array.h"
#include "rig.h"

#define BRIEF .job.kind = "brief"

static void open_taught(const char *policy) {
    rig_open(policy);
    rig_teach(0, "brief", 2 * USEC_PER_MSEC);
}

/* Returns the first. */
static JobId submit_many(int count, FleetRequest request) {
    JobId first = rig.last + 1;
    for (int i = 0; i < count; i++)
        rig_queue(request);
    rig_settle();
    return first;
}
#define submit_many(count, ...) submit_many(count, (FleetRequest){.userdata = NULL, __VA_ARGS__})

static int count_sent(void) {
    int count = 0;
    for (JobId id = 1; id <= rig.last; id++)
        count += rig.jobs[id].host != NULL;
    return count;
}

static void only_jobs_that_are_learned_to_be_brief_are_sent_ahead(void **state) {
    static const struct {
        usec_t learned_usec, estimate_usec;
        int sent;
    } cases[] = {{0, 1000, 2}, {2000, 0, 14}, {36000, 0, 6}, {200000, 0, 2}, {2000, USEC_PER_SEC, 2}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        rig_open("adaptive");
        if (cases[i].learned_usec > 0)
            rig_teach(0, "brief", cases[i].learned_usec);
        join(2);
        submit_many(30, BRIEF, .job.terms.estimate_usec = cases[i].estimate_usec);
        assert_int_equal(count_sent(), cases[i].sent);
        assert_int_equal(dispatcher_core(rig.dispatcher)->slots_held, 2);
        rig_close(NULL);
    }
}

static void they_start_in_order_and_their_wait_is_not_run_time(void **state) {
    open_taught("adaptive");
    join(1);
    JobId first = submit_many(20, BRIEF);
    for (JobId id = first; id <= rig.last; id++) {
        assert_on(id, "a");
        assert_int_equal(job_attempt_usec(fleet_job(id), rig.now), 0);
        assert_int_equal(count_sent(), MIN(7, rig.last - id + 1));
        assert_true(id == rig.last || fleet_job_state(fleet_job(id + 1)) == JOB_QUEUED);
        rig.now += 2 * USEC_PER_MSEC;
        rig_finish(id, OUTCOME_SUCCESS);
    }
}

static void none_waits_behind_a_long_job_or_a_hosts_own_or_past_a_cap(void **state) {
    open_taught("adaptive");
    join(2);
    rig_use(join(2), (LocalUse){.slots = 1});
    submit(.job.kind = "long", .host = "a");
    submit_many(10, BRIEF, .job.array = ++rig.last);
    assert_int_equal(count_sent(), 3);
    Core *core = dispatcher_core(rig.dispatcher);
    core_set_array_cap(core, fleet_job(rig.last)->array, 5);
    join(1);
    assert_int_equal(count_sent(), 1 + 4); /* the last place is left for a job that is in */
}

static void a_job_that_is_in_passes_them(void **state) {
    open_taught("adaptive");
    RigHost *host = join(1);
    rig_context(0, "ann", PROXIMITY_IN);
    /* A real host does not confirm the start of a brief job. */
    host->is_mute = true;
    JobId first = submit_many(10, BRIEF, .job.subject = "far"), urgent = submit(.job.subject = "ann");
    assert_ptr_equal(rig.jobs[urgent].host, host);
    host->is_mute = false;
    rig_settle();
    assert_on(urgent, "a");
    for (JobId id = first; id < urgent; id++)
        assert_false(rig.jobs[id].has_started);
}

static void one_displaces_nothing_until_it_is_in(void **state) {
    open_taught("adaptive");
    RigHost *host = join(1);
    JobId far = submit(BRIEF, .job.subject = "far"), ahead = submit(BRIEF, .job.subject = "ann");
    rig_context(0, "ann", PROXIMITY_NEAR);
    assert_ptr_equal(rig.jobs[ahead].host, host);
    assert_on(far, "a");
    rig_context(0, "ann", PROXIMITY_IN);
    assert_on(ahead, "a");
}

static void a_job_that_is_next_stops_the_supply(void **state) {
    open_taught("adaptive");
    join(1), join(1);
    submit(.job.kind = "long");
    JobId first = submit_many(7, BRIEF), next = submit(.job.kind = "long");
    submit_many(20, BRIEF);
    for (JobId id = first; id < next; id++)
        rig_finish(id, OUTCOME_SUCCESS);
    assert_on(next, "b");
    assert_int_equal(count_sent(), 2);
}

static void those_behind_a_job_that_turns_out_long_go_elsewhere(void **state) {
    open_taught("adaptive");
    join(1);
    JobId slow = submit_many(2, BRIEF), behind = slow + 1;
    rig.now += HAND_BACK_USEC / 2;
    JobId later = submit(BRIEF);
    assert_null(rig.jobs[later].host);
    join(2);
    assert_on(later, "b");
    rig.now += HAND_BACK_USEC / 2;
    rig_settle();
    assert_on(behind, "b");
    assert_int_equal(rig.jobs[behind].attempt, 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        rig_test(only_jobs_that_are_learned_to_be_brief_are_sent_ahead),
        rig_test(they_start_in_order_and_their_wait_is_not_run_time),
        rig_test(none_waits_behind_a_long_job_or_a_hosts_own_or_past_a_cap),
        rig_test(a_job_that_is_in_passes_them),
        rig_test(one_displaces_nothing_until_it_is_in),
        rig_test(a_job_that_is_next_stops_the_supply),
        rig_test(those_behind_a_job_that_turns_out_long_go_elsewhere),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
