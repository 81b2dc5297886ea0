/* Each test plays a server: it changes what a look would find, and lets time pass. */
#include "agent/sleep/explain.h"
#include "base/memory.h"
#include "fixture.h"

#define SECONDS(count) ((usec_t)((count) * (double)USEC_PER_SEC))
#define IDLE_USEC SECONDS(60)

static Judge judge;
static Look look;
static usec_t now;
static double cpus, disk_bytes_per_sec;
static unsigned looks;

static void begin(usec_t idle_usec, bool has_probes) {
    now = SECONDS(1000);
    judge = judge_new(idle_usec, false, now);
    look = (Look){.has_probes = has_probes, .sockets.listens = true};
    cpus = disk_bytes_per_sec = looks = 0;
}

static bool is_asleep(void) {
    return judge.status.state == SLEEPER_ASLEEP;
}

static void move_to(usec_t then) {
    if (!is_asleep()) {
        look.cpu_usec += (int64_t)(cpus * (double)(then - now));
        look.io_bytes += (int64_t)(disk_bytes_per_sec * usec_to_seconds(then - now));
    }
    now = then;
}

static void pass(double seconds) {
    usec_t end = now + SECONDS(seconds);
    while (judge.due_at <= end) {
        move_to(MAX(judge.due_at, now));
        looks++;
        if (is_asleep())
            judge_advance(&judge, now);
        else if (judge_look(&judge, &look, now))
            judge_slept(&judge, now);
        assert_true(judge.due_at > now);
    }
    move_to(end);
}

static void wake(void) {
    if (is_asleep())
        judge_woke(&judge, WAKE_REQUEST, look.has_probes ? &look.traffic : NULL, now);
}

static void check_health(void) {
    look.traffic.packets += 3;
    look.traffic.visits++;
    look.cpu_usec += 2 * USEC_PER_MSEC;
    wake();
}

static void request(void) {
    if (look.has_probes) {
        look.traffic.packets++;
        look.traffic.exchange_at = now;
        judge_traffic(&judge, &look.traffic, now);
    }
    wake();
}

static void assert_state(SleeperState state, Proximity proximity) {
    assert_int_equal(judge.status.state, state);
    assert_int_equal(judge.status.proximity, proximity);
}

static void assert_sleeps_in(double least_seconds, double most_seconds) {
    pass(least_seconds - 0.001);
    assert_false(is_asleep());
    pass(most_seconds - least_seconds + 0.001);
    assert_state(SLEEPER_ASLEEP, PROXIMITY_OUT);
}

static void assert_says(const char *words) {
    CLEANUP(freep) char *text = judge_explain(&judge, &(SocketCensus){}, false, now);
    if (!strstr(text, words))
        fail_msg("\"%s\" lacks \"%s\"", text, words);
}

static void an_unused_server_sleeps_after_few_looks_and_then_needs_none(void **state) {
    begin(IDLE_USEC, true);
    cpus = 0.005;
    pass(20);
    assert_state(SLEEPER_QUIET, PROXIMITY_NEAR);
    assert_says("sleeps in 40s");
    assert_sleeps_in(40, 40);
    assert_in_range(looks, 1, 7);
    assert_true(judge.due_at == USEC_NEVER && !judge.status.has_traffic);
}

static void the_idle_time_begins_when_it_listens(void **state) {
    begin(SECONDS(1), true);
    look.sockets.listens = false;
    pass(50);
    assert_state(SLEEPER_STARTING, PROXIMITY_IN);
    look.sockets.listens = true;
    assert_sleeps_in(1, 1.5);
}

static void a_udp_client_does_not_end_the_start(void **state) {
    begin(SECONDS(1), true);
    look.sockets.lone_udp_count = 1;
    pass(0.1);
    look.traffic.udp_clients = 1;
    pass(50);
    assert_state(SLEEPER_STARTING, PROXIMITY_IN);
    look.sockets.lone_udp_count = 2;
    assert_sleeps_in(1, 1.5);

    /* The client may have been closed, and the one socket be the server's. */
    begin(SECONDS(1), true);
    look.sockets.lone_udp_count = look.traffic.udp_clients = 1;
    assert_sleeps_in(60, 62);
}

static void one_that_never_listens_stays_awake_and_is_seldom_looked_at(void **state) {
    begin(SECONDS(1), true);
    look.sockets.listens = false;
    pass(100);
    looks = 0;
    pass(600);
    assert_state(SLEEPER_NOT_LISTENING, PROXIMITY_NEAR);
    assert_says("does not listen");
    assert_in_range(looks, 1, 41);
}

static void a_request_makes_it_in_and_renews_the_idle_time(void **state) {
    begin(IDLE_USEC, true);
    for (int round = 0; round < 2; round++) {
        pass(50);
        request();
        assert_state(SLEEPER_ANSWERING, PROXIMITY_IN);
        pass(2);
        assert_state(SLEEPER_QUIET, PROXIMITY_NEAR);
        assert_true(judge.status.has_traffic);
        assert_sleeps_in(58, 58);
        assert_false(judge.status.has_traffic);
    }
}

static void an_open_connection_keeps_it_near_and_the_idle_time_runs_from_its_close(void **state) {
    for (int has_probes = 0; has_probes < 2; has_probes++) {
        begin(IDLE_USEC, has_probes);
        look.sockets.has_connection = true;
        pass(3607);
        assert_state(SLEEPER_CONNECTED, PROXIMITY_NEAR);
        assert_true(judge.status.has_traffic);
        cpus = 1;
        pass(15);
        assert_state(SLEEPER_ANSWERING, PROXIMITY_IN);
        cpus = 0;
        look.sockets.has_connection = false;
        assert_sleeps_in(60, 75);
    }
}

static void its_own_work_keeps_it_near_and_is_no_traffic(void **state) {
    begin(IDLE_USEC, true);
    cpus = 0.02;
    pass(600);
    assert_state(SLEEPER_BUSY, PROXIMITY_NEAR);
    assert_says("2% of a CPU");
    cpus = 0;
    disk_bytes_per_sec = 1e6;
    pass(600);
    assert_says("disk");
    assert_false(judge.status.has_traffic);
    disk_bytes_per_sec = 1000;
    assert_sleeps_in(45, 75);
}

static void work_at_the_last_moment_puts_off_the_freeze(void **state) {
    begin(IDLE_USEC, true);
    pass(59.5);
    look.cpu_usec += 20 * USEC_PER_MSEC;
    assert_sleeps_in(1.5, 1.5);

    begin(IDLE_USEC, true);
    look.has_ready_thread = true;
    pass(600);
    assert_in_range(looks, 1, 60);
    look.has_ready_thread = false;
    assert_sleeps_in(0.001, 15);
}

static void it_waits_for_a_reply_but_not_for_ever(void **state) {
    begin(SECONDS(1), true);
    look.traffic.awaits_at = now;
    pass(10);
    assert_says("reply");
    assert_sleeps_in(20, 20.5);
}

static void a_datagram_gets_time_for_its_answer(void **state) {
    for (int answers = 0; answers < 2; answers++) {
        begin(SECONDS(1), true);
        request();
        look.traffic.owes_at = now;
        look.traffic.answers_datagrams = answers;
        assert_sleeps_in(answers ? 30 : 5, answers ? 31 : 6);
    }
    begin(SECONDS(1), false);
    look.sockets.datagram_at = now;
    assert_sleeps_in(5, 6);
}

static void what_comes_between_the_last_look_and_the_freeze_is_news(void **state) {
    begin(IDLE_USEC, true);
    request();
    pass(60);
    assert_false(judge_has_news(&judge, &look.traffic, &look.sockets));
    assert_true(judge_has_news(&judge, &(Traffic){.exchange_at = now + 1}, &look.sockets));
    assert_true(judge_has_news(&judge, &(Traffic){.awaits_at = now + 1}, &look.sockets));
    begin(IDLE_USEC, false);
    pass(60);
    assert_true(judge_has_news(&judge, &look.traffic, &(Sockets){.datagram_at = now + 1}));
}

static void health_checks_neither_keep_it_awake_nor_count_as_use(void **state) {
    begin(IDLE_USEC, true);
    for (int i = 0; i < 601; i++) {
        check_health();
        pass(0.1);
    }
    usec_t unused_since = judge.status.unused_since;
    assert_true(unused_since > 0);
    pass(1000);
    check_health();
    /* It reads back what was reclaimed. */
    look.io_bytes += 50 << 20;
    assert_sleeps_in(1, 2);
    assert_true(judge.status.unused_since == unused_since && !judge.status.has_traffic);
}

static void a_health_check_that_a_look_finds_open_is_no_use(void **state) {
    begin(IDLE_USEC, true);
    pass(58);
    check_health();
    look.sockets.has_connection = true;
    pass(1.5);
    look.sockets.has_connection = false;
    assert_sleeps_in(0.5, 0.5);
}

/* Without probes; with a Unix socket; and with a socket that turns out to have been made elsewhere. */
static void unseen_requests_do_not_make_traffic_flap(void **state) {
    for (int kind = 0; kind < 3; kind++) {
        begin(IDLE_USEC, kind > 0);
        look.sockets.listens_on_unix = kind == 1;
        pass(100);
        for (int i = 0; i < 100; i++) {
            wake();
            for (int second = 0; second < 50; second++) {
                assert_true(judge.status.has_traffic);
                pass(1);
            }
        }
        pass(2 * 60);
        assert_true(is_asleep() && !judge.status.has_traffic && judge.due_at == USEC_NEVER);
    }
}

static void a_pause_stops_the_looks_and_the_idle_time_begins_again(void **state) {
    begin(IDLE_USEC, true);
    pass(100);
    judge_suspend(&judge, true, now);
    looks = 0;
    pass(100);
    assert_int_equal(looks, 0);
    judge_suspend(&judge, false, now);
    assert_sleeps_in(60, 60);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_unused_server_sleeps_after_few_looks_and_then_needs_none),
        cmocka_unit_test(the_idle_time_begins_when_it_listens),
        cmocka_unit_test(a_udp_client_does_not_end_the_start),
        cmocka_unit_test(one_that_never_listens_stays_awake_and_is_seldom_looked_at),
        cmocka_unit_test(a_request_makes_it_in_and_renews_the_idle_time),
        cmocka_unit_test(an_open_connection_keeps_it_near_and_the_idle_time_runs_from_its_close),
        cmocka_unit_test(its_own_work_keeps_it_near_and_is_no_traffic),
        cmocka_unit_test(work_at_the_last_moment_puts_off_the_freeze),
        cmocka_unit_test(it_waits_for_a_reply_but_not_for_ever),
        cmocka_unit_test(a_datagram_gets_time_for_its_answer),
        cmocka_unit_test(what_comes_between_the_last_look_and_the_freeze_is_news),
        cmocka_unit_test(health_checks_neither_keep_it_awake_nor_count_as_use),
        cmocka_unit_test(a_health_check_that_a_look_finds_open_is_no_use),
        cmocka_unit_test(unseen_requests_do_not_make_traffic_flap),
        cmocka_unit_test(a_pause_stops_the_looks_and_the_idle_time_begins_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
