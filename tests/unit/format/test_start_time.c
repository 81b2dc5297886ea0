#include "format/start_time.h"
#include "format/units.h"
#include "parsing.h"

/* Berlin's rules, which need no zone files. In 2027 the clocks change on 28 March and 31 October. */
#define ZONE "CET-1CEST,M3.5.0,M10.5.0/3"
#define MONDAY "2027-01-04T12:30:00+01:00"

static usec_t at(const char *text) {
    usec_t moment = 0;
    Error error;
    assert_accepted(parse_start_time(text, 0, &moment, &error), &error);
    return moment;
}

static void assert_times(const char *now, const TextCase cases[], size_t count) {
    for (size_t i = 0; i < count; i++) {
        usec_t moment = 0;
        Error error;
        int r = parse_start_time(cases[i].text, at(now), &moment, &error);
        ShortText stamp = format_timestamp(moment);
        const char *got = r < 0 ? error.message : stamp.text;
        if (!strstr(got, cases[i].expected))
            fail_msg("\"%s\" gave %s, and not %s", cases[i].text, got, cases[i].expected);
    }
}

static void what_people_type_is_read(void **state) {
    static const TextCase cases[] = {
        {"18:00", "2027-01-04T17:00:00.000Z"},
        {"6pm", "2027-01-04T17:00:00.000Z"},
        {" 6:30 P.M.\r\n", "2027-01-04T17:30:00.000Z"},
        {"9:00", "2027-01-05T08:00:00.000Z"},
        {"12:30", "2027-01-05T11:30:00.000Z"},
        {"12am", "2027-01-04T23:00:00.000Z"},
        {"midnight", "2027-01-04T23:00:00.000Z"},
        {"Noon", "2027-01-05T11:00:00.000Z"},
        {"today 9:00", "2027-01-04T08:00:00.000Z"},
        {"tomorrow 9:00", "2027-01-05T08:00:00.000Z"},
        {"6pm Tomorrow", "2027-01-05T17:00:00.000Z"},
        {"friday at 9am", "2027-01-08T08:00:00.000Z"},
        {"mon 9:00", "2027-01-11T08:00:00.000Z"},
        {"18:00 UTC", "2027-01-04T18:00:00.000Z"},
        {"2027-01-05", "2027-01-04T23:00:00.000Z"},
        {"2027/7/5 18:00", "2027-07-05T16:00:00.000Z"},
        {"2027-01-05t18:00:01.25z", "2027-01-05T18:00:01.250Z"},
        {"2027-01-05T18:00:00-05:30", "2027-01-05T23:30:00.000Z"},
        {"Jan 5th, 6pm", "2027-01-05T17:00:00.000Z"},
        {"3 January 18:00", "2028-01-03T17:00:00.000Z"},
        {"4 Jan 9:00", "2027-01-04T08:00:00.000Z"},
        {"29 feb", "2028-02-28T23:00:00.000Z"},
        {"Tue, 05 Jan 2027 18:00:00 +0100", "2027-01-05T17:00:00.000Z"},
        {"Tue Jan  5 18:00:00 UTC 2027", "2027-01-05T18:00:00.000Z"},
        {"now+1h", "2027-01-04T12:30:00.000Z"},
        {"NOW + 2 days", "2027-01-06T11:30:00.000Z"},
        {"+90", "2027-01-04T11:31:30.000Z"},
        {"in 10 minutes", "2027-01-04T11:40:00.000Z"},
        {"@1800000000", "2027-01-15T08:00:00.000Z"},
        {"now", "1970-01-01T00:00:00.000Z"},
    };
    assert_times(MONDAY, cases, COUNT_OF(cases));
}

static void a_bad_or_ambiguous_time_gets_its_cause(void **state) {
    static const TextCase cases[] = {
        {"", "is not a time such as 18:00"},
        {"soon", "is not a time such as 18:00"},
        {"18:", "is not a time"},
        {"18:00 19:00", "is not a time"},
        {"now-1h", "is not a time"},
        {"6", "is ambiguous"},
        {"1800", "is ambiguous"},
        {"01/05/2027", "is ambiguous"},
        {"18.00", "is ambiguous"},
        {"2h", "--delay"},
        {"tomorrow", "needs a time of day"},
        {"friday midnight", "the start or the end"},
        {"25:00", "no clock shows"},
        {"13pm", "no clock shows"},
        {"2027-02-30 9:00", "no calendar has"},
        {"2027-13-01", "no calendar has"},
        {"31 April", "no calendar has"},
        {"Wed 2027-01-05", "another day of the week"},
        {"18:00 CST", "time zone"},
        {"now+1x", "is not a time"},
    };
    assert_times(MONDAY, cases, COUNT_OF(cases));
}

static void a_change_of_the_clocks_is_not_guessed_at(void **state) {
    static const TextCase spring[] = {
        {"2:30", "does not exist"},
        {"tomorrow 9:00", "2027-03-28T07:00:00.000Z"},
    };
    assert_times("2027-03-27 12:00", spring, COUNT_OF(spring));
    static const TextCase autumn[] = {
        {"2:30", "comes twice"},
        {"2:30+01:00", "2027-10-31T01:30:00.000Z"},
        {"3:00", "2027-10-31T02:00:00.000Z"},
    };
    assert_times("2027-10-30 12:00", autumn, COUNT_OF(autumn));
    assert_times("2027-10-31 02:45+02:00", &(TextCase){"2:30", "2027-10-31T01:30:00.000Z"}, 1);
}

static void a_retry_delay_is_one_time_or_a_range(void **state) {
    RetryDelay delay;
    Error error;
    assert_accepted(parse_retry_delay("0", &delay, &error), &error);
    assert_true(delay.first_usec == 0 && delay.longest_usec == 0);
    assert_accepted(parse_retry_delay("1.5s .. 2m", &delay, &error), &error);
    assert_true(delay.first_usec == 1500 * USEC_PER_MSEC && delay.longest_usec == 2 * USEC_PER_MINUTE);
    static const TextCase cases[] = {
        {"1s..", "neither"},   {"..1s", "neither"},     {"1s...5s", "neither"},  {"1..5m", "a unit on both"},
        {"5m..1s", "shorter"}, {"0..1m", "begin at 0"}, {"1s-5m", "not a time"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_refused(parse_retry_delay(cases[i].text, &delay, &error), &error, cases[i].expected);
}

int main(void) {
    setenv("TZ", ZONE, 1);
    tzset();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_people_type_is_read),
        cmocka_unit_test(a_bad_or_ambiguous_time_gets_its_cause),
        cmocka_unit_test(a_change_of_the_clocks_is_not_guessed_at),
        cmocka_unit_test(a_retry_delay_is_one_time_or_a_range),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
