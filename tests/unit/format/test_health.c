#include <arpa/inet.h>

#include "format/health.h"
#include "parsing.h"

static Error error;

static void a_path_is_kept_as_it_is(void **state) {
    Health health;
    assert_accepted(health_parse("/health%20z?deep=1", &health, &error), &error);
    assert_string_equal(health.path, "/health%20z?deep=1");
    assert_false(health.has_client);
}

static void an_address_becomes_one_of_ipv6(void **state) {
    static const char *const cases[][2] = {{"10.0.0.5", "::ffff:10.0.0.5"}, {"fd00::1", "fd00::1"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Health health;
        char text[INET6_ADDRSTRLEN];
        assert_accepted(health_parse(cases[i][0], &health, &error), &error);
        assert_true(health.has_client && health.path[0] == '\0');
        assert_string_equal(inet_ntop(AF_INET6, &health.client, text, sizeof(text)), cases[i][1]);
    }
}

static void what_no_client_would_send_is_refused(void **state) {
    static const char *const cases[] = {"", "healthz", "http://a/b", "/a b", "/é", "/a#b", "10.0.0.0/8"};
    Health health;
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_int_equal(health_parse(cases[i], &health, &error), -EINVAL);

    char path[HEALTH_PATH_MAX + 2] = "";
    memset(path, '/', HEALTH_PATH_MAX);
    assert_accepted(health_parse(path, &health, &error), &error);
    path[HEALTH_PATH_MAX] = '/';
    assert_int_equal(health_parse(path, &health, &error), -EINVAL);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_path_is_kept_as_it_is),
        cmocka_unit_test(an_address_becomes_one_of_ipv6),
        cmocka_unit_test(what_no_client_would_send_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
