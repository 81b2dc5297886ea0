#include <arpa/inet.h>

#include "format/listen_address.h"
#include "parsing.h"

static char *describe(const ListenAddress *address) {
    const char *type = address->type == SOCK_STREAM ? "stream" : "datagram";
    if (address->any.sa_family == AF_UNIX) {
        bool is_abstract = !listen_address_path(address);
        return string_format("%s %s %s %zu", type, is_abstract ? "abstract" : "file",
                             address->local.sun_path + is_abstract,
                             address->size - offsetof(struct sockaddr_un, sun_path));
    }
    char host[INET6_ADDRSTRLEN];
    bool is_v4 = address->any.sa_family == AF_INET;
    inet_ntop(address->any.sa_family, is_v4 ? (const void *)&address->v4.sin_addr : &address->v6.sin6_addr,
              host, sizeof(host));
    return string_format("%s %s %d%s", type, host,
                         ntohs(is_v4 ? address->v4.sin_port : address->v6.sin6_port),
                         address->is_bare_port ? " both" : "");
}

static void the_forms_are_those_of_systemd(void **state) {
    static const TextCase cases[] = {
        {"8080", "stream :: 8080 both"},
        {"0.0.0.0:1", "stream 0.0.0.0 1"},
        {"localhost:65535", "stream 127.0.0.1 65535"},
        {"[::1]:80", "stream ::1 80"},
        {"udp:53", "datagram :: 53 both"},
        {"udp:[::1]:53", "datagram ::1 53"},
        {"/a:80", "stream file /a:80 6"},
        {"./a", "stream file ./a 4"},
        {"@web", "stream abstract web 4"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        ListenAddress address;
        Error error;
        assert_accepted(listen_address_parse(cases[i].text, &address, &error), &error);
        assert_text(describe(&address), cases[i].expected);
    }
}

static void a_refusal_names_its_cause(void **state) {
    CLEANUP(freep) char *long_path = repeated("/a", 54);
    const TextCase cases[] = {
        {"", "not an address"},
        {"web.sock", "./web.sock"},
        {"@", "not an address"},
        {"127.0.0.1", "not an address"},
        {"127.0.0.1:", "not an address"},
        {"udp:/a", "not an address"},
        {"-1", "not an address"},
        {"0", "from 1 to 65535"},
        {"65536", "from 1 to 65535"},
        {"example.org:80", "must be an IP address"},
        {":80", "must be an IP address"},
        {"::1:80", "[::1]"},
        {"[]:80", "must be an IP address"},
        {long_path, "longer than 107 bytes"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Error error;
        assert_refused(listen_address_parse(cases[i].text, &(ListenAddress){}, &error), &error,
                       cases[i].expected);
    }
}

static void a_list_has_each_address_once_and_is_bounded(void **state) {
    CLEANUP(strv_clear) Strv list = {};
    Error error;
    assert_accepted(listen_address_add(&list, "127.0.0.1:80", &error), &error);
    assert_accepted(listen_address_add(&list, "udp:127.0.0.1:80", &error), &error);
    assert_refused(listen_address_add(&list, "localhost:80", &error), &error, "given twice");
    while (list.count < LISTEN_MAX) {
        CLEANUP(freep) char *port = string_format("%zu", list.count);
        assert_accepted(listen_address_add(&list, port, &error), &error);
    }
    assert_refused(listen_address_add(&list, "99", &error), &error, "at most 8");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_forms_are_those_of_systemd),
        cmocka_unit_test(a_refusal_names_its_cause),
        cmocka_unit_test(a_list_has_each_address_once_and_is_bounded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
