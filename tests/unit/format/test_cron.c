#include "base/memory.h"
#include "base/strv.h"
#include "format/cron.h"
#include "parsing.h"

/* 2027: the clocks go from 02:00 to 03:00 on 28 March, and from 03:00 to 02:00 on 31 October. */
static const Offsets berlin = {{{0, 3600}, {1806195600, 7200}, {1824944400, 3600}}, 3};
static Error error;

static usec_t utc(const char *text) {
    struct tm fields = {};
    assert_non_null(strptime(text, "%Y-%m-%d %R", &fields));
    return timegm(&fields) * USEC_PER_SEC;
}

static Cron parsed(const char *line) {
    Cron cron;
    assert_accepted(cron_parse(line, &cron, &error), &error);
    return cron;
}

static void lines_occur_when_people_expect(void **state) {
    static const char *const cases[][3] = {
        {" 30\t2  * * *\r\n", "2027-01-01 01:30", "Sat 2027-01-02 02:30 +01:00"},
        {"@Weekly", "2027-01-01 00:00", "Sun 2027-01-03 00:00 +01:00"},
        {"0 9 * * 7", "2027-01-01 00:00", "Sun 2027-01-03 09:00 +01:00"},
        {"0 9 * * 5-7", "2027-01-02 09:00", "Sun 2027-01-03 09:00 +01:00"},
        {"0 9 * * FRI-mon", "2027-01-03 09:00", "Mon 2027-01-04 09:00 +01:00"},
        {"05 08 ? July,Sept tuesday", "2027-01-01 00:00", "Tue 2027-07-06 08:05 +02:00"},
        {"5/20 22-2 * * *", "2027-01-01 00:30", "Fri 2027-01-01 01:45 +01:00"},
        {"0 0 13 * fri", "2027-01-09 00:00", "Wed 2027-01-13 00:00 +01:00"},
        {"0 0 */2 * fri", "2027-01-02 00:00", "Fri 2027-01-15 00:00 +01:00"},
        {"0 0 30 2 mon", "2027-01-01 00:00", "Mon 2027-02-01 00:00 +01:00"},
        {"0 0 29 2 */7", "2089-01-01 00:00", "Sun 2128-02-29 00:00 +01:00"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Cron cron = parsed(cases[i][0]);
        usec_t next = cron_next(&cron, &berlin, utc(cases[i][1]));
        assert_string_equal(offsets_format(&berlin, next / USEC_PER_SEC).text, cases[i][2]);
    }
}

static void a_bad_line_gets_its_cause(void **state) {
    static const char *const cases[][2] = {
        {"", "five fields"},
        {"30 2 * *", "five fields"},
        {"0 30 2 * * *", "seconds"},
        {"0 0 12 ? * MON", "seconds"},
        {"30 2 * * * /bin/backup -v", "command"},
        {"@daily backup", "command"},
        {"CRON_TZ=UTC 0 0 * * *", "--zone"},
        {"@reboot", "service"},
        {"@nightly", "@daily"},
        {"60 * * * *", "minute"},
        {"0 24 * * *", "hour"},
        {"0 0 0 * *", "day of the month"},
        {"0 0 L * *", "day of the month"},
        {"0 0 * ju *", "month"},
        {"0 0 * * 8", "day of the week"},
        {"0 0 * * 1#2", "day of the week"},
        {"*/0 * * * *", "step"},
        {"*/90 * * * *", "step"},
        {"1,,2 * * * *", "minute"},
        {"1- * * * *", "minute"},
        {"0 0 30 feb *", "never"},
        {"0 0 31 4,6 */2", "never"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_int_equal(cron_parse(cases[i][0], &(Cron){}, &error), -EINVAL);
        if (!strstr(error.message, cases[i][1]))
            fail_msg("%s: %s", cases[i][0], error.message);
    }
}

/* The times in UTC at which it fires, for an agent that looks every 20 seconds in the first hours of that
 * day. */
static void assert_night(const char *line, const char *midnight, const char *expected) {
    Cron cron = parsed(line);
    CLEANUP(strv_clear) Strv times = {};
    usec_t start = utc(midnight), through = start - 1;
    for (usec_t now = start; now < start + 150 * USEC_PER_MINUTE; now += 20 * USEC_PER_SEC) {
        usec_t taken = cron_take(&cron, &berlin, &through, now);
        assert_true(taken == 0 || taken == now);
        if (taken > 0)
            strv_push_owned(&times, string_format("%.5s", format_timestamp(taken).text + 11));
    }
    CLEANUP(freep) char *text = strv_join(&times, " ");
    assert_string_equal(text ?: "", expected);
}

static void a_nightly_line_fires_once_on_both_daylight_saving_nights(void **state) {
    const char *spring = "2027-03-28 00:00", *autumn = "2027-10-31 00:00";
    assert_night("30 2 * * *", spring, "01:00");
    assert_night("30 2 * * *", autumn, "00:30");
    assert_night("0 2 * * *", spring, "01:00");
    assert_night("0 2 * * *", autumn, "00:00");
    assert_night("0 3 * * *", spring, "01:00");
    assert_night("0 3 * * *", autumn, "02:00");
    assert_night("0,30 2,3 * * *", spring, "01:00 01:30");
    assert_night("0 */2 * * *", autumn, "00:00");
}

static void a_rhythm_goes_on_evenly(void **state) {
    static const char *const nights[] = {"2027-03-28 00:00", "2027-10-31 00:00"};
    for (size_t i = 0; i < COUNT_OF(nights); i++) {
        assert_night("*/30 * * * *", nights[i], "00:00 00:30 01:00 01:30 02:00");
        assert_night("*/30 0-6 * * *", nights[i], "00:00 00:30 01:00 01:30 02:00");
        assert_night("15 * * * *", nights[i], "00:15 01:15 02:15");
    }
}

static void steps_of_the_clock_neither_repeat_nor_pile_up_runs(void **state) {
    Cron cron = parsed("30 2 * * *");
    usec_t through = utc("2027-01-01 00:00"), tenth = utc("2027-01-10 01:30");
    assert_int_equal(cron_take(&cron, &berlin, &through, utc("2027-01-10 12:00")), tenth);
    assert_int_equal(cron_take(&cron, &berlin, &through, utc("2027-01-10 00:00")), 0);
    assert_int_equal(cron_take(&cron, &berlin, &through, tenth), 0);

    /* A clock that was years ahead for a moment does not silence it. */
    assert_int_equal(cron_take(&cron, &berlin, &through, utc("2040-01-01 12:00")), utc("2040-01-01 01:30"));
    assert_int_equal(cron_take(&cron, &berlin, &through, utc("2027-01-10 13:00")), 0);
    assert_int_equal(cron_next(&cron, &berlin, through), tenth + USEC_PER_DAY);
}

static void a_table_from_a_helper_is_checked(void **state) {
    static const char *const cases[] = {"", "0\n", "0 0", "5 0\n5 1\n", "-1 0\n", "0 999999\n", "0 0\nx"};
    Offsets offsets;
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_int_equal(offsets_parse(cases[i], &offsets), -EBADMSG);
    assert_int_equal(offsets_parse("0 3600\n86400 -12600\n", &offsets), 0);
    assert_string_equal(offsets_format(&offsets, 86400).text, "Thu 1970-01-01 20:30 -03:30");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lines_occur_when_people_expect),
        cmocka_unit_test(a_bad_line_gets_its_cause),
        cmocka_unit_test(a_nightly_line_fires_once_on_both_daylight_saving_nights),
        cmocka_unit_test(a_rhythm_goes_on_evenly),
        cmocka_unit_test(steps_of_the_clock_neither_repeat_nor_pile_up_runs),
        cmocka_unit_test(a_table_from_a_helper_is_checked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
