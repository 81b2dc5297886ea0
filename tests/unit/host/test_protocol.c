#include <errno.h>

#include "base/memory.h"
#include "host/spawn_packet.h"
#include "testing.h"

static void a_spawn_arrives_intact(void **state) {
    const size_t large_size = 4 << 20;
    CLEANUP(freep) char *large = memset(NEW_ARRAY(char, large_size + 1), 'x', large_size);
    char *argv[] = {"printf", "", "a b\n\xff", large, NULL}, *environment[] = {"A=b=\nc", NULL};
    const gid_t groups[] = {0, 4000000000};
    const SpawnRequest sent = {
        .id = {JOB_ID_MAX, 3},
        .uid = 1000,
        .groups = groups,
        .group_count = 2,
        .argv = {argv, 4},
        .environment = {environment, 1},
        .directory = "/a b",
        .memory_max_bytes = INT64_MAX,
        .gid = 4000000000,
        .limits = {.given = 1 << RLIMIT_CORE, .soft[RLIMIT_CORE] = RLIM_INFINITY, .nice = 5}};
    CLEANUP(packet_clear) Packet packet = {};
    assert_int_equal(spawn_pack(&sent, &packet), 0);
    CLEANUP(received_spawn_clear) ReceivedSpawn spawn = {};
    assert_int_equal(spawn_unpack(&packet, &spawn), 0);

    const SpawnRequest *got = &spawn.request;
    assert_int_equal(attempt_id_compare(&got->id, &sent.id), 0);
    assert_int_equal(got->uid, 1000);
    assert_int_equal(got->gid, 4000000000);
    assert_memory_equal(&got->limits.soft, &sent.limits.soft, sizeof(sent.limits.soft));
    assert_true(got->limits.given == 1 << RLIMIT_CORE && got->limits.nice == 5);
    assert_int_equal(got->memory_max_bytes, INT64_MAX);
    assert_string_equal(got->directory, "/a b");
    assert_int_equal(got->group_count, 2);
    assert_memory_equal(got->groups, groups, sizeof(groups));
    assert_int_equal(got->argv.count, 4);
    for (size_t i = 0; i < got->argv.count; i++)
        assert_string_equal(got->argv.items[i], argv[i]);
    assert_int_equal(got->environment.count, 1);
    assert_string_equal(got->environment.items[0], environment[0]);
}

static int unpack_with(char *field) {
    char *fields[] = {"arg=true", "directory=/", field};
    CLEANUP(packet_clear)
    Packet packet = {.fds = {parcel_pack(&(Strv){fields, COUNT_OF(fields)}, 1)}, .fd_count = 1};
    CLEANUP(received_spawn_clear) ReceivedSpawn spawn = {};
    return spawn_unpack(&packet, &spawn);
}

static void a_spawn_with_a_field_that_is_not_understood_is_refused(void **state) {
    assert_int_equal(unpack_with("uid=5"), 0);
    assert_int_equal(unpack_with("devices=none"), -EPROTONOSUPPORT);
    assert_int_equal(unpack_with("uid=4294967296"), -EBADMSG);
    assert_int_equal(unpack_with("uid=ann"), -EBADMSG);
    assert_int_equal(unpack_with("limit=99:1"), -EBADMSG);
    assert_int_equal(unpack_with("stdio=1"), -EMFILE);
}

static void an_end_arrives_intact(void **state) {
    const Usage usage = {USAGE_EBPF, 1, USAGE_UNKNOWN, 3, 4, 5, 6};
    Message message = message_from_end(&(AttemptEnd){{9, 2}, ENDING_SIGNALED, 9, true, false, 77, usage});
    AttemptEnd end = message_to_end(&message);
    assert_true(end.id.job == 9 && end.id.number == 2 && end.ending == ENDING_SIGNALED && end.code == 9);
    assert_true(end.out_of_memory && !end.stopped && end.ended_at == 77 && end.usage.source == USAGE_EBPF);
    assert_memory_equal(&end.usage.cpu_usec, &usage.cpu_usec, sizeof(usage) - offsetof(Usage, cpu_usec));
}

/* Keepers of the first release run on after an upgrade. */
static void the_first_releases_fields_stay_in_place(void **state) {
    assert_int_equal(offsetof(Message, value), 16);
    assert_int_equal(offsetof(Message, greeting.held_count), 40);
    assert_int_equal(offsetof(Message, fixed_spawn.log_max_bytes), 64);
    assert_int_equal(offsetof(Message, fixed_spawn.tentative), 116);
    assert_int_equal(offsetof(Message, ended.net_tx_bytes), 80);
    assert_int_equal(ENDING_LOST, 6);
    assert_int_equal(USAGE_EBPF, 2);
}

static void only_an_attempts_own_name_is_taken_for_one(void **state) {
    AttemptId id = {};
    assert_int_equal(attempt_name_parse("12.3", &id), 0);
    assert_true(id.job == 12 && id.number == 3);
    static const char *const others[] = {"",    ".",    "..",   "cpu.stat", "12",
                                         "12.", "01.1", "-1.1", "1.1x",     "1.4294967297"};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        assert_int_equal(attempt_name_parse(others[i], &id), -EINVAL);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_spawn_arrives_intact),
        cmocka_unit_test(a_spawn_with_a_field_that_is_not_understood_is_refused),
        cmocka_unit_test(an_end_arrives_intact),
        cmocka_unit_test(the_first_releases_fields_stay_in_place),
        cmocka_unit_test(only_an_attempts_own_name_is_taken_for_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
