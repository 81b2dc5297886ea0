/* Services gain their user no CPU time. All that runs is busy, and the CPUs are divided by weight. */
#include "core/service.h"
#include "scene.h"

#define STEP_SECONDS 0.5
#define PLAY_SECONDS 1500
#define JOB_SECONDS 30
#define OTHER (UID + 1)

typedef struct Contest {
    const char *policy;
    uint32_t slots, services, other_users;
    const char *other_subject;
    bool owner_queues, has_probes;
} Contest;

static void submit_for(const Contest *contest, uint32_t uid) {
    submit(.uid = uid, .subject = uid == UID ? "in" : contest->other_subject);
}

static void begin(const Contest *contest) {
    scene_open(contest->policy, contest->slots);
    for (uint32_t uid = UID; uid <= UID + contest->other_users; uid++) {
        core_set_proximity(core, uid, "in", PROXIMITY_IN, now);
        for (uint32_t i = 0; i <= contest->slots && (uid != UID || contest->owner_queues); i++)
            submit_for(contest, uid);
    }
    for (uint32_t i = 0; i < contest->services; i++)
        submit(.terms.service = true);
}

/* As the kernel has it. */
static double weight_of(const Job *job) {
    return job->progress.state != JOB_RUNNING ? 0 : job->weight == WEIGHT_IDLE ? 0.3 : job->weight;
}

static void renew_old_job(const Contest *contest) {
    list_foreach (Job, job, &core->started, started) {
        if (job->terms.service || job_attempt_usec(job, now) < SECONDS(JOB_SECONDS))
            continue;
        uint32_t uid = job->user->uid;
        core_exited(core, job, OUTCOME_SUCCESS, now, now);
        core_forget(core, job, now);
        submit_for(contest, uid);
        return;
    }
}

static double owners_part(const Contest *contest) {
    double part = 0;
    begin(contest);
    for (int step = 1; step <= PLAY_SECONDS / STEP_SECONDS; step++) {
        double all = 0;
        list_foreach (Job, job, &core->started, started)
            all += weight_of(job);
        list_foreach (Job, job, &core->started, started)
            part += job->user->uid == UID ? weight_of(job) / all : 0;
        pass_to(step * STEP_SECONDS);
        list_foreach (Job, job, &core->services.running, of_services) {
            double cpus = contest->has_probes ? 1 : MIN(contest->slots * weight_of(job) / all, 1);
            core_measure(core, job, (Demand){(float)cpus}, now);
        }
        renew_old_job(contest);
        settle();
    }
    return part * STEP_SECONDS / PLAY_SECONDS;
}

static void assert_fair(Contest contest) {
    double part = owners_part(&contest), share = 1.0 / (1 + contest.other_users);
    if (part > share + 0.04 || part < share - 0.1)
        fail_msg("%s, %u slots, %u others that are %s, queue %d, probes %d: the owner got %.3f",
                 contest.policy, contest.slots, contest.other_users, contest.other_subject ?: "plain",
                 contest.owner_queues, contest.has_probes, part);
}

static void ten_busy_services_get_their_users_share_and_no_more(void **state) {
    static const char *const subjects[] = {NULL, "distant", "in"};
    for (size_t i = 0; i < COUNT_OF(subjects); i++)
        for (uint32_t slots = 1; slots <= 4; slots *= 2)
            for (int variant = 0; variant < 4; variant++)
                assert_fair((Contest){*state, slots, 10, 1, subjects[i], variant & 1, variant & 2});
}

static void nor_do_they_among_three_users_or_by_their_number(void **state) {
    assert_fair((Contest){"adaptive", 1, 10, 2, .owner_queues = true, .has_probes = true});
    assert_fair((Contest){"adaptive", 4, 10, 2, .owner_queues = true, .has_probes = true});
    assert_fair((Contest){"adaptive", 1, 250, 1, .has_probes = true});
}

static void without_shares_a_users_services_weigh_as_one_job(void **state) {
    assert_fair((Contest){"fifo", 1, 10, 1, .has_probes = true});
    assert_fair((Contest){"context", 1, 10, 1, "in", .has_probes = true});
}

static void quiet_services_keep_their_weight_and_leave_their_users_jobs_theirs(void **state) {
    scene_open("adaptive", 2);
    Job *own = submit(), *other = submit(.uid = OTHER), *services[20];
    for (size_t i = 0; i < COUNT_OF(services); i++) {
        services[i] = submit(.terms.service = true);
        core_measure(core, services[i], (Demand){0.0005f}, now);
    }
    settle();
    assert_int_equal(other->weight, 100);
    assert_int_equal(own->weight, 98);
    assert_int_equal(services[0]->weight, 90);

    finish(other, OUTCOME_SUCCESS);
    assert_int_equal(own->weight, 100);
    assert_int_equal(services[0]->weight, 1000);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        {"adaptive", ten_busy_services_get_their_users_share_and_no_more, NULL, scene_close, "adaptive"},
        {"fair", ten_busy_services_get_their_users_share_and_no_more, NULL, scene_close, "fair"},
        scene_test(nor_do_they_among_three_users_or_by_their_number),
        scene_test(without_shares_a_users_services_weigh_as_one_job),
        scene_test(quiet_services_keep_their_weight_and_leave_their_users_jobs_theirs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
