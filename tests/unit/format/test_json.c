#include "format/json.h"
#include "format/origin.h"
#include "parsing.h"

static Error error;

static json_t *parsed(const char *text) {
    json_t *object = NULL;
    assert_accepted(json_parse_object(text, strlen(text), &object, &error), &error);
    return object;
}

static void only_one_clean_object_is_parsed(void **state) {
    static const TextCase cases[] = {{"[1]", "not a list"},
                                     {"7", "expected a JSON object"},
                                     {"{} {}", "column 4"},
                                     {"{\"a\":1,\"a\":2}", "duplicate"},
                                     {"{\"a\":\"\\u0000\"}", "NUL byte"},
                                     {"{\"a\":\"\xe9\"}", "not UTF-8"},
                                     {"{\033}", "\\x1b"}};
    json_t *object;
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_refused(json_parse_object(cases[i].text, strlen(cases[i].text), &object, &error), &error,
                       cases[i].expected);
    CLEANUP(freep) char *deep = repeated("[", 100000);
    assert_refused(json_parse_object(deep, strlen(deep), &object, &error), &error, "depth");
}

static void stray_bytes_get_a_sibling(void **state) {
    json_auto_t *object = json_object();
    json_put_bytes(object, "good", "é");
    json_put_bytes(object, "none", NULL);
    json_put_bytes(object, "bad", "a\xff");
    json_put_data(object, "data", "\xff\0a", 3);
    assert_text(json_print(object), "{\"good\":\"\\u00E9\",\"none\":null,\"bad\":\"a\\uFFFD\",\"bad_base64\":"
                                    "\"Yf8=\",\"data\":\"\\uFFFD\\u0000a\",\"data_base64\":\"/wBh\"}");
}

static void every_byte_comes_back(void **state) {
    CLEANUP(strv_clear) Strv sent = {}, received = {};
    strv_push(&sent, "");
    strv_push(&sent, "\xed\xa0\x80 \xf4\x90\x80\x80 \xc0\x80"); /* a surrogate, too large, overlong */
    for (int byte = 1; byte < 256; byte++)
        strv_push(&sent, (char[]){(char)byte, '\0'});
    json_auto_t *object = json_object();
    json_put_strv(object, "argv", &sent);
    CLEANUP(freep) char *text = json_print(object);
    json_auto_t *copy = parsed(text);
    assert_int_equal(json_get_strv(copy, "argv", &received, &error), 1);
    assert_int_equal(received.count, sent.count);
    for (size_t i = 0; i < sent.count; i++)
        assert_string_equal(received.items[i], sent.items[i]);
}

static void getters_check_types_and_skip_null(void **state) {
    json_auto_t *object = parsed("{\"n\":5,\"none\":null,\"s\":\"x\",\"list\":[\"a\",1],\"b_base64\":\"!\"}");
    int64_t number = 9;
    assert_int_equal(json_get_integer(object, "none", 0, 9, &number, &error), 0);
    assert_int_equal(number, 9);
    assert_int_equal(json_get_integer(object, "n", 0, 9, &number, &error), 1);
    assert_int_equal(number, 5);
    assert_refused(json_get_integer(object, "n", 0, 4, &number, &error), &error, "from 0 to 4");
    assert_refused(json_get_integer(object, "s", 0, 4, &number, &error), &error, "s: expected");
    assert_refused(json_get_boolean(object, "n", &(bool){false}, &error), &error, "true or false");
    assert_refused(json_get_strv(object, "list", &(Strv){}, &error), &error, "item 2");
    assert_refused(json_get_bytes(object, "b", &(char *){NULL}, &error), &error, "not base64");
}

static void unknown_keys_are_named(void **state) {
    static const char *const known[] = {"id", "subject", NULL};
    json_auto_t *good = parsed("{\"id\":1,\"subject_base64\":\"\"}"), *bad = parsed("{\"ids\":1}");
    assert_accepted(json_check_keys(good, known, &error), &error);
    assert_refused(json_check_keys(bad, known, &error), &error, "unknown key \"ids\"");
}

static void an_origin_reads_back(void **state) {
    static const TextCase cases[] = {
        {"{}", "{\"environment\":[],\"directory\":\"/\",\"umask\":18}"},
        {"{\"umask\":0,\"directory\":\"/a\",\"environment\":[\"A=1\\n=2\"]}",
         "{\"environment\":[\"A=1\\n=2\"],\"directory\":\"/a\",\"umask\":0}"},
        {"{\"input_base64\":\"AGE=\",\"nice\":5,\"limits\":{\"nofile\":9,\"cpu\":null}}",
         "{\"environment\":[],\"directory\":\"/\",\"umask\":18,\"limits\":{\"cpu\":null,\"nofile\":9},"
         "\"nice\":5,\"input_base64\":\"AGE=\"}"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        CLEANUP(origin_clear) Origin origin = {};
        assert_accepted(origin_parse(cases[i].text, &origin, &error), &error);
        json_auto_t *object = origin_to_json(&origin);
        assert_text(json_print(object), cases[i].expected);
    }
}

static void a_bad_origin_is_refused(void **state) {
    static const TextCase cases[] = {{"{\"uid\":0}", "unknown key"},
                                     {"{\"directory\":\"a\"}", "absolute"},
                                     {"{\"umask\":512}", "umask"},
                                     {"{\"environment\":[\"A\"]}", "KEY=VALUE"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_refused(origin_parse(cases[i].text, &(Origin){}, &error), &error, cases[i].expected);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_one_clean_object_is_parsed),
        cmocka_unit_test(stray_bytes_get_a_sibling),
        cmocka_unit_test(every_byte_comes_back),
        cmocka_unit_test(getters_check_types_and_skip_null),
        cmocka_unit_test(unknown_keys_are_named),
        cmocka_unit_test(an_origin_reads_back),
        cmocka_unit_test(a_bad_origin_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
