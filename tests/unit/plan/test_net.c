#include <math.h>
#include <setjmp.h>
#include <stdarg.h>

#include "analysis/netfile.h"
#include "base/memory.h"
#include "plan/net_train.h"

#include <cmocka.h>

static void the_gradient_is_the_slope_of_the_score(void **state) {
    NetInput input = {0.4, 0.3};
    double gradient[NET_WEIGHTS], score = net_score(&net_shipped, input, gradient);
    for (int w = 0; w < NET_WEIGHTS; w++) {
        Net moved = net_shipped;
        moved.weights[w] += 1e-7;
        assert_true(fabs((net_score(&moved, input, NULL) - score) / 1e-7 - gradient[w]) < 1e-3);
    }
}

static void the_shipped_net_sees_loads(void **state) {
    Matrix matrix = {2, 2, (double[]){10, 12, 10, 12}};
    uint32_t plan[2];
    assign_net(&net_shipped, &matrix, NULL, plan);
    assert_memory_equal(plan, ((uint32_t[]){0, 1}), sizeof plan);
    assign_net(&net_shipped, &matrix, (double[]){100, 0}, plan);
    assert_memory_equal(plan, ((uint32_t[]){1, 1}), sizeof plan);
}

static void training_repeats_learns_and_stops_early(void **state) {
    NetTrainingOptions training_options = {.seed = 3, .matrices = 10, .epochs_max = 100};
    NetOutcome first = net_train(&training_options), second = net_train(&training_options);
    assert_memory_equal(&first.net, &second.net, sizeof(Net));
    assert_int_equal(first.epochs, first.kept.number + NET_PATIENCE);
    assert_true(first.of_net.agreement > first.of_cheapest.agreement);
    assert_true(first.of_net.makespan_ratio < first.of_cheapest.makespan_ratio);
}

static void refused(const char *text, const char *cause) {
    Error error;
    assert_true(netfile_parse("m", text, strlen(text), &(Net){}, &error) < 0);
    if (!strstr(error.message, cause))
        fail_msg("no \"%s\" in: %s", cause, error.message);
}

static void a_model_is_read_back_exactly_or_refused(void **state) {
    CLEANUP(freep) char *text = netfile_print(&net_shipped);
    Net net;
    assert_int_equal(netfile_parse("m", text, strlen(text), &net, &(Error){}), 0);
    assert_memory_equal(&net, &net_shipped, sizeof net);
    *strstr(text, "[unit 15]") = '\0';
    refused(text, "[unit 15] lacks");
    refused("", "no model");
    refused("[policy]\norder = fifo\n", "not a model");
    refused("[model]\nversion = 2\n", "version \"2\"");
    refused("[model]\nversion = 1\n[unit 16]\nbias = 1\n", "[unit 16]");
    refused("[model]\nversion = 1\n[unit 1]\nbias = nan\n", "m:4:");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_gradient_is_the_slope_of_the_score),
        cmocka_unit_test(the_shipped_net_sees_loads),
        cmocka_unit_test(training_repeats_learns_and_stops_early),
        cmocka_unit_test(a_model_is_read_back_exactly_or_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
