#include "scene.h"

/* Enough for a lineup. */
#define SLOTS 90

/* Three priorities and two accounts, mixed. The lowest priority gives way first, and in it the latest. */
static void fill(Job *seated[static SLOTS]) {
    scene_open("context", SLOTS);
    for (int i = 0; i < SLOTS; i++)
        seated[i] =
            submit(.subject = "absent", .account = i % 2 ? "odd" : NULL, .terms.priority = (int16_t)(i % 3));
}

static void assert_forty_gave_way(Job *const seated[static SLOTS]) {
    for (int i = 0; i < SLOTS; i++)
        assert_int_equal(seated[i]->progress.seated, !(i % 3 == 0 || (i % 3 == 1 && i >= 60)));
}

static void many_jobs_displace_those_that_give_way_first(void **state) {
    Job *seated[SLOTS];
    fill(seated);
    for (int i = 0; i < 40; i++)
        submit(.subject = "present");
    context("present", PROXIMITY_IN);
    assert_forty_gave_way(seated);
}

static void a_wide_job_displaces_enough_or_none(void **state) {
    Job *seated[SLOTS];
    fill(seated);
    context("present", PROXIMITY_IN);
    Job *wide = submit(.subject = "present", .terms.cpus = 40);
    assert_job(wide, JOB_RUNNING, WHY_HAS_SLOT);
    assert_forty_gave_way(seated);
    Job *wider = submit(.subject = "present", .terms.cpus = 51);
    assert_job(wider, JOB_QUEUED, WHY_NO_SLOT);
    assert_forty_gave_way(seated);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scene_test(many_jobs_displace_those_that_give_way_first),
        scene_test(a_wide_job_displaces_enough_or_none),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
