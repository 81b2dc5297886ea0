#include "base/memory.h"
#include "base/random.h"
#include "core/orders/tournament.h"
#include "timeline.h"

typedef struct Case {
    Part parts[7];
    const char *hrrn, *fifo;
    double hrrn_turnaround, fifo_turnaround;
} Case;

static void the_worked_examples_have_these_schedules(void **state) {
    Case cases[] = {
        {{{'A', 0, 3}, {'B', 2, 6}, {'C', 4, 4}, {'D', 6, 5}, {'E', 8, 2}},
         "AAABBBBBBCCCCEEDDDDD",
         "AAABBBBBBCCCCDDDDDEE",
         8.0,
         8.6},
        {{{'0', 0, 2}, {'L', 0, 4}, {'1', 1, 2}, {'2', 3, 2}, {'3', 5, 2}, {'4', 7, 2}},
         "00LLLL11223344",
         "00LLLL11223344",
         6.0,
         6.0},
        {{{'A', 0, 4}, {'B', 0, 4}, {'C', 2, 2}, {'D', 20, 1}},
         "AAAABBBBCC..........D",
         "AAAABBBBCC..........D",
         5.25,
         5.25},
    };
    for (Case *c = cases; c < cases + COUNT_OF(cases); c++) {
        for (Part *part = c->parts; part->name; part++)
            part->estimated = true;
        scene_open("hrrn", 1);
        Timeline timeline = timeline_play(c->parts, 1);
        assert_string_equal(timeline.text, c->hrrn);
        assert_float_equal(timeline.mean_turnaround, c->hrrn_turnaround, 1e-4);
        scene_open("fifo", 1);
        timeline = timeline_play(c->parts, 1);
        assert_string_equal(timeline.text, c->fifo);
        assert_float_equal(timeline.mean_turnaround, c->fifo_turnaround, 1e-4);
    }
}

static Job *submit_estimated(const char *kind, double seconds) {
    return submit(.kind = kind, .terms.estimate_usec = SECONDS(seconds));
}

/* The first example's ratios: 1, 7/6, 9/4, 7/2 and 14/5. */
static void the_ratio_scales_the_weight(void **state) {
    scene_open("hrrn", 1);
    Job *a = submit_estimated("a", 3);
    assert_int_equal(a->weight, 100);
    pass_to(2);
    Job *b = submit_estimated("b", 6);
    pass_to(3);
    finish(a, OUTCOME_SUCCESS);
    assert_int_equal(b->weight, 117);
    pass_to(4);
    Job *c = submit_estimated("c", 4);
    pass_to(6);
    Job *d = submit_estimated("d", 5);
    pass_to(8);
    Job *e = submit_estimated("e", 2);
    pass_to(9);
    finish(b, OUTCOME_SUCCESS);
    assert_int_equal(c->weight, 225);
    pass_to(13);
    finish(c, OUTCOME_SUCCESS);
    assert_int_equal(e->weight, 350);
    pass_to(15);
    finish(e, OUTCOME_SUCCESS);
    assert_int_equal(d->weight, 280);
}

static void a_job_that_outruns_its_estimate_loses_the_advantage(void **state) {
    scene_open("hrrn", 1);
    Job *first = submit(), *liar = submit_estimated("liar", 1);
    pass_to(20);
    finish(first, OUTCOME_SUCCESS);
    assert_int_equal(liar->weight, 800);
    pass_to(220);
    assert_in_range(liar->weight, 100, 110);
    pass_to(10000);
    assert_true(next_alarm == USEC_NEVER);
}

static void what_is_learned_reorders_jobs_that_already_wait(void **state) {
    scene_open("hrrn", 1);
    Job *teacher = submit(.kind = "slow");
    submit(.kind = "slow");
    Job *other = submit_estimated("other", 1000);
    pass_to(100000);
    finish(teacher, OUTCOME_SUCCESS);
    assert_job(other, JOB_RUNNING, WHY_HAS_SLOT);
}

static void the_tournament_agrees_with_a_scan(void **state) {
    Entrant entrants[50] = {};
    CLEANUP(freep) Job *jobs = NEW_ARRAY(Job, COUNT_OF(entrants));
    Tournament tournament = {};
    Random random = {1};
    for (usec_t time = 0; time < 20000; time++) {
        size_t i = random_below(&random, 500);
        if (i < COUNT_OF(entrants) && entrants[i].place > 0)
            tournament_remove(&tournament, &entrants[i]);
        else if (i < COUNT_OF(entrants)) {
            jobs[i].id = i + 1;
            entrants[i] = (Entrant){&jobs[i], time, 1 + random_below(&random, 20)};
            tournament_put(&tournament, &entrants[i]);
        }
        const Entrant *best = NULL;
        for (i = 0; i < COUNT_OF(entrants); i++)
            if (entrants[i].place > 0 && (!best || entrant_beats(&entrants[i], best, time)))
                best = &entrants[i];
        assert_ptr_equal(tournament_winner(&tournament, time), best);
    }
    tournament_clear(&tournament);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scene_test(the_worked_examples_have_these_schedules),
        scene_test(the_ratio_scales_the_weight),
        scene_test(a_job_that_outruns_its_estimate_loses_the_advantage),
        scene_test(what_is_learned_reorders_jobs_that_already_wait),
        scene_test(the_tournament_agrees_with_a_scan),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
