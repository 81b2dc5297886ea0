#include "format/condition.h"
#include "format/moment.h"
#include "parsing.h"

#define BERLIN "CET-1CEST,M3.5.0,M10.5.0/3"
#define M_PER_DEGREE 111195.0

static Error error;
static Condition condition;

static void given(const char *text) {
    condition_clear(&condition);
    assert_accepted(condition_parse(text, 0, &condition, &error), &error);
}

static const char *after(const char *key, const char *value) {
    CLEANUP(fact_clear) Fact fact = {};
    assert_accepted(fact_parse(key, value, &fact, &error), &error);
    condition_judge(&condition, &(Circumstances){&(Facts){&fact, 1}, .lead_usec = USEC_PER_SEC});
    return proximity_names[condition.proximity];
}

/* North of 0,0, so that a heading of 180 leads there. */
static const char *at(double north_m, double accuracy_m, double kmh, double heading) {
    CLEANUP(freep)
    char *fix = string_format("%.8f,0,%f,%f,%f", north_m / M_PER_DEGREE, accuracy_m, kmh, heading);
    return after("location", fix);
}

static usec_t moment(const char *text) {
    usec_t result = 0;
    assert_accepted(parse_moment(text, 0, 0, &result, &error), &error);
    return result;
}

static void distances_follow_the_great_circle(void **state) {
    assert_float_equal(distance_m(&(Fix){0, 179.5}, &(Fix){0, -179.5}), M_PER_DEGREE, 1);
    assert_float_equal(distance_m(&(Fix){89.5, 0}, &(Fix){89.5, 180}), M_PER_DEGREE, 1);
    assert_float_equal(distance_m(&(Fix){-90, 10}, &(Fix){-90, -120}), 0, 0.001);
    assert_float_equal(distance_m(&(Fix){10, 20}, &(Fix){-10, -160}), 180 * M_PER_DEGREE, 100);
}

static void speed_towards_a_place_brings_it_near_sooner(void **state) {
    static const struct {
        const char *place, *fix, *expected;
    } cases[] = {{"location=0,0,100m", "0.1,0,10,100,180", "near"},
                 {"location=0,0,100m", "0.1,0,10,5,180", "out"},
                 {"location=0,0,100m", "0.1,0,10,100,90", "out"},
                 {"location=0,179.95,100m", "0,-179.95,10,100,270", "near"},
                 {"location=0,179.95,100m", "0,-179.95,10,100,90", "out"},
                 {"location=90,0,100m", "89.9,77,10,100,0", "near"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        given(cases[i].place);
        assert_string_equal(after("location", cases[i].fix), cases[i].expected);
    }
}

static void a_red_light_is_no_turn_but_driving_off_is(void **state) {
    given("location=0,0,100m");
    assert_string_equal(at(8000, 10, 80, 180), "near");
    assert_string_equal(at(7000, 10, 0, 0), "near");
    assert_string_equal(at(7080, 10, 40, 0), "out");
    assert_string_equal(at(7000, 10, 80, 180), "near");
    assert_string_equal(at(50, 10, 0, 0), "in");
}

static void a_vague_fix_neither_arrives_nor_leaves(void **state) {
    given("location=0,0,100m");
    assert_string_equal(at(0, 5000, 0, 0), "out");
    assert_string_equal(at(0, 500, 0, 0), "near");
    assert_string_equal(at(0, 20, 0, 0), "in");
    assert_string_equal(at(2000, 3000, 0, 0), "in");
    assert_string_equal(at(2000, 20, 0, 0), "out");
}

/* Standing anywhere, with any heading, and an error that is within the accuracy or else small. */
static void wavering_fixes_never_freeze_and_thaw(void **state) {
    unsigned short seed[3] = {1, 2, 3};
    for (int north_m = 0; north_m < 1500; north_m += 20) {
        for (int accuracy_m = 0; accuracy_m <= 80; accuracy_m += 40) {
            given("location=0,0,100m");
            bool was_out = true;
            for (int i = 0; i < 100; i++) {
                double error_m = (2 * erand48(seed) - 1) * MAX(accuracy_m, 12);
                bool out = streq(at(north_m + error_m, accuracy_m, 5, 360 * erand48(seed)), "out");
                assert_false(out && !was_out);
                was_out = out;
            }
        }
    }
}

static void a_reading_leaves_later_than_it_came(void **state) {
    static const TextCase steps[] = {{"93", "out"},  {"96", "near"}, {"100", "near"}, {"101 lux", "in"},
                                     {"93", "near"}, {"89", "out"},  {"93", "out"},   {"dark", "distant"}};
    given("env.light>100");
    for (size_t i = 0; i < COUNT_OF(steps); i++)
        assert_string_equal(after("env.light", steps[i].text), steps[i].expected);
}

static void words_match_whole_and_in_any_case(void **state) {
    given("Place = office, lab");
    assert_string_equal(after("PLACE", "Lab"), "in");
    assert_string_equal(after("place", "laboratory"), "out");
    given("env.network!=mobile");
    assert_string_equal(after("place", "home"), "distant");
    assert_string_equal(after("env.network", "wifi"), "in");
    assert_string_equal(after("env.network", "mobile"), "out");
    given("culture=de");
    assert_string_equal(after("culture", "en,de-AT"), "in");
    assert_string_equal(after("culture", "den"), "out");
}

static void time_is_near_by_the_lead_and_says_when_it_changes(void **state) {
    static const struct {
        usec_t now;
        Proximity proximity;
        usec_t next;
    } steps[] = {{0, PROXIMITY_DISTANT, 70},
                 {70, PROXIMITY_NEAR, 100},
                 {100, PROXIMITY_IN, 200},
                 {200, PROXIMITY_CLOSED}};
    given("time=+100s..+200s");
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        Circumstances circumstances = {.now = steps[i].now * USEC_PER_SEC, .lead_usec = 30 * USEC_PER_SEC};
        assert_int_equal(condition_judge(&condition, &circumstances),
                         steps[i].next > 0 ? steps[i].next * USEC_PER_SEC : USEC_NEVER);
        assert_int_equal(condition.proximity, steps[i].proximity);
    }
}

static void times_of_day_follow_the_clocks_and_stay_pinned(void **state) {
    static const struct {
        const char *now, *text, *from, *until;
    } cases[] = {
        {"2027-03-27T12:00Z", "time=12:00..14:00", "2027-03-27T11:00Z", "2027-03-27T13:00Z"},
        {"2027-03-27T14:00Z", "time=12:00..14:00", "2027-03-28T10:00Z", "2027-03-28T12:00Z"},
        {"2027-03-28T02:00Z", "time=22:00..06:00", "2027-03-27T21:00Z", "2027-03-28T04:00Z"},
        {"2027-03-27T14:00Z", "time=02:30..04:00", "2027-03-28T01:30Z", "2027-03-28T02:00Z"},
        {"2027-03-27T14:00Z", "time=02:30..03:00", "2027-03-29T00:30Z", "2027-03-29T01:00Z"},
        {"2027-10-30T14:00Z", "time=02:30..03:00", "2027-10-31T00:30Z", "2027-10-31T02:00Z"},
        {"2027-10-30T14:00Z", "time=..+1d", "2027-10-30T14:00Z", "2027-10-31T14:00Z"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        setenv("TZ", BERLIN, true);
        tzset();
        CLEANUP(freep) char *pinned = condition_pinned(cases[i].text, moment(cases[i].now));
        setenv("TZ", "UTC0", true);
        tzset();
        const usec_t clocks[] = {0, moment("2099-01-01")};
        for (size_t k = 0; k < COUNT_OF(clocks); k++) {
            condition_clear(&condition);
            assert_accepted(condition_parse(pinned, clocks[k], &condition, &error), &error);
            assert_int_equal(condition.from, moment(cases[i].from));
            assert_int_equal(condition.until, moment(cases[i].until));
        }
    }
}

static void bad_conditions_name_their_cause(void **state) {
    static const TextCase cases[] = {{"weather=fine", "a condition is on"},
                                     {"place", "needs ="},
                                     {"place=", "needs a value"},
                                     {"place>3", "takes ="},
                                     {"env.battery>full", "full"},
                                     {"location=1,2", "RADIUS"},
                                     {"location=nan,2,3", "latitude"},
                                     {"location=1,2,0m", "more than 0"},
                                     {"location=1,2,3 yards", "not a distance"},
                                     {"beside=bob", "SUBJECT,RADIUS"},
                                     {"time=14:00", "FROM..UNTIL"},
                                     {"time=25:00..26:00", "not a time"},
                                     {"time=2027-02-30..", "not a time"},
                                     {"time=+2h..+1h", "ends before"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_refused(condition_parse(cases[i].text, 0, &(Condition){}, &error), &error, cases[i].expected);
}

static void times_at_the_edges_read_back_once_pinned(void **state) {
    static const TextCase cases[] = {
        {"time=1970-01-01T00:00:00.5+01:00..", "time=1970-01-01T00:00:00.000Z.."},
        {"time=..9999-12-31T23:00-05:00", "time=1970-01-01T00:00:00.000Z..9999-12-31T23:59:59.999Z"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_text(condition_pinned(cases[i].text, 0), cases[i].expected);
        given(cases[i].expected);
    }
    assert_refused(condition_parse("time=now..+1us", 0, &(Condition){}, &error), &error, "ends before");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(distances_follow_the_great_circle),
        cmocka_unit_test(speed_towards_a_place_brings_it_near_sooner),
        cmocka_unit_test(a_red_light_is_no_turn_but_driving_off_is),
        cmocka_unit_test(a_vague_fix_neither_arrives_nor_leaves),
        cmocka_unit_test(wavering_fixes_never_freeze_and_thaw),
        cmocka_unit_test(a_reading_leaves_later_than_it_came),
        cmocka_unit_test(words_match_whole_and_in_any_case),
        cmocka_unit_test(time_is_near_by_the_lead_and_says_when_it_changes),
        cmocka_unit_test(times_of_day_follow_the_clocks_and_stay_pinned),
        cmocka_unit_test(times_at_the_edges_read_back_once_pinned),
        cmocka_unit_test(bad_conditions_name_their_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
