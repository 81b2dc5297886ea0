/* Policy and configuration files, and the kinds that commands fall into. */
#include "core/order.h"
#include "format/config.h"
#include "format/kind.h"
#include "format/policy.h"
#include "parsing.h"

static Error error;

static void a_policy_reads_the_same_however_it_was_saved(void **state) {
    static const char *const texts[] = {
        "[policy]\norder = priority\nyield-weight = 2\n[in]\nweight = 500\n",
        "\xef\xbb\xbf# mine\r\n\r\n[Policy]\r\nOrder=PRIORITY\r\nyield_weight: 2\r\n[ IN ]\r\nweight = 500",
        "[policy]\rorder = priority\r# why\ryield-weight = 2\r\r[in]\rweight = 500\r",
        "[policy]\n  order = \"priority\"  # why\n\tyield-weight = 2 ; why\n[in]\n  weight = 500\n",
    };
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        Policy policy = {};
        assert_accepted(policy_parse("/a/night.conf", texts[i], strlen(texts[i]), &policy, &error), &error);
        assert_string_equal(policy.name, "night");
        assert_string_equal(policy.order->name, "priority");
        assert_int_equal(policy.yield_weight, 2);
        assert_int_equal(policy.rows[PROXIMITY_IN].weight, 500);
        assert_int_equal(policy.rows[PROXIMITY_NEAR].weight, 100);
    }
}

static void a_bad_policy_gets_its_line_and_cause(void **state) {
    static const char *const cases[][2] = {
        {"[policy]\norder = fifo\n[in]\nwieght = 1\n", "p.conf:4: unknown key \"wieght\""},
        {"[policy]\r\rorder = lifo\r", "p.conf:3: order: "},
        {"[policy]\norder = lifo\n", "p.conf:2: order: "},
        {"[policy]\norder = fifo\norder = fifo\n", "p.conf:3: \"order\" is given twice"},
        {"[policy]\norder fifo\n[nope]\na = 1\n", "p.conf:2: expected"},
        {"order = fifo\n", "p.conf:1: \"order\" comes before any [section]"},
        {"[far]\nweight = 1\n", "p.conf:2: unknown section [far]"},
        {"[in]\nweight = 10001\n", "p.conf:2: weight: "},
        {"[near]\naction = cancel\n", "p.conf:2: the action of [near] must be run"},
        {"[closed]\naction = freeze\n", "frozen for ever"},
        {"", "needs an order"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_refused(policy_parse("p.conf", cases[i][0], strlen(cases[i][0]), &(Policy){}, &error), &error,
                       cases[i][1]);
    assert_refused(policy_parse("p.conf", "\xff\xfe[\0p\0", 6, &(Policy){}, &error), &error, "UTF-8");
}

static void a_configuration_changes_only_what_it_names(void **state) {
    const char *text = "[agent]\nslots = 3\nstop-grace = 1min\n[users]\nlog-max = 1M\n";
    CLEANUP(config_clear) Config config = config_defaults();
    assert_accepted(config_parse(&config, "c", text, strlen(text), &error), &error);
    assert_int_equal(config.slots, 3);
    assert_int_equal(config.stop_grace_usec, USEC_PER_MINUTE);
    assert_int_equal(config.users.log_max_bytes, 1 << 20);
    assert_true(config.probes);
    assert_refused(config_set(&config, "slots", "0", &error), &error, "neither auto nor a number");
    text = "[users]\nlog-max = 1\n";
    assert_refused(config_parse(&config, "c", text, strlen(text), &error), &error,
                   "c:2: log-max: must be at least");
}

static void a_kind_names_the_program_that_does_the_work(void **state) {
    static const char *const cases[][2] = {
        {"{\"argv\": [\"/bin/gzip\", \"a\"]}", "gzip"},
        {"{\"argv\": [\"python3.11\", \"-u\", \"bin/report.py\", \"7\"]}", "python3.11 report.py"},
        {"{\"argv\": [\"sh\", \"-c\", \" ffmpeg -i a b\"]}", "sh ffmpeg"},
        {"{\"argv\": [\"env\", \"A=1\", \"cc\"]}", "env cc"},
        {"{\"argv\": [\"gzip\"], \"kind\": \"zip\"}", "zip"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        CLEANUP(spec_clear) Spec spec = SPEC_INIT;
        assert_accepted(spec_parse(&spec, cases[i][0], strlen(cases[i][0]), &error), &error);
        CLEANUP(freep) char *kind = kind_of(&spec);
        assert_string_equal(kind, cases[i][1]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_policy_reads_the_same_however_it_was_saved),
        cmocka_unit_test(a_bad_policy_gets_its_line_and_cause),
        cmocka_unit_test(a_configuration_changes_only_what_it_names),
        cmocka_unit_test(a_kind_names_the_program_that_does_the_work),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
