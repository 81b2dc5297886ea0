#include "format/spec.h"
#include "parsing.h"

static Error error;

static char *printed(const Spec *spec) {
    json_auto_t *object = spec_to_json(spec);
    return json_print(object);
}

static char *reprinted(const Spec *defaults, const char *line) {
    CLEANUP(spec_clear) Spec spec = spec_copy(defaults);
    assert_accepted(spec_parse(&spec, line, strlen(line), &error), &error);
    return printed(&spec);
}

static void each_spelling_gives_the_one_form(void **state) {
    static const TextCase cases[] = {
        {"\"FOR\":\"al\",\"After_Any\":3,\"must_finish\":true",
         ",\"for\":\"al\",\"after-any\":[3],\"must-finish\":true"},
        {"\"memory\":\"1K\",\"timeout\":\"1m\",\"estimate\":0.25",
         ",\"memory\":1024,\"estimate\":0.25,\"timeout\":60.0"},
        {"\"memory\":1.5e3,\"cpus\":2.0,\"priority\":\"-5\"", ",\"priority\":-5,\"cpus\":2,\"memory\":1500"},
        {"\"for\":42,\"after\":[1,\"2\"],\"preempt\":\"Weight\"",
         ",\"for\":\"42\",\"after\":[1,\"2\"],\"preempt\":\"weight\""},
        {"\"env\":{\"A\":\"1=2\",\"N\":3,\"X\":null}", ",\"env\":[\"A=1=2\",\"N=3\"]"},
        {"\"env\":[\"A=\"],\"after\":[]", ",\"env\":[\"A=\"]"},
        {"\"for\":null,\"cpus\":null,\"must-finish\":\"no\",\"timeout\":0", ""},
        {"\"Stop_After\":\"1h\",\"service\":\"web\",\"listen\":\"80\"",
         ",\"service\":\"web\",\"listen\":[\"80\"],\"stop-after\":3600.0"},
        {"\"name\":\"x\",\"Name_Base64\":\"/w==\"", ",\"name\":\"\\uFFFD\",\"name_base64\":\"/w==\""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        CLEANUP(freep) char *line = string_format("{%s, \"argv\": [\"a\", \"\"]}", cases[i].text);
        CLEANUP(freep) char *expected = string_format("{\"argv\":[\"a\",\"\"]%s}", cases[i].expected);
        assert_text(reprinted(&SPEC_INIT, line), expected);
        assert_text(reprinted(&SPEC_INIT, expected), expected);
    }
}

static void a_bad_line_names_its_cause(void **state) {
    static const TextCase cases[] = {
        {"{}", "needs argv"},
        {"{\"argv\":[]}", "needs argv"},
        {"{\"argv\":[\"\"]}", "name is empty"},
        {"{\"argv\":\"ls -l\"}", "for a shell"},
        {"{\"argv\":[\"sleep\",1]}", "item 2"},
        {"{\"argv_base64\":[\"YQBi\"]}", "NUL byte"},
        {"{\"fro\":\"a\"}", "unknown key \"fro\""},
        {"{\"cpus_base64\":\"MQ==\"}", "unknown key"},
        {"{\"after-any\":1,\"AFTER_ANY\":2}", "after-any is given twice"},
        {"{\"for\":\"\"}", "for: cannot be empty"},
        {"{\"for\":1.10}", "for: expected text"},
        {"{\"cpus\":1.5}", "cpus: \"1.5\""},
        {"{\"cpus\":0}", "from 1 to"},
        {"{\"cpus\":[1]}", "single value"},
        {"{\"timeout\":-1}", "timeout: \"-1\""},
        {"{\"memory\":1e300}", "largest size"},
        {"{\"after\":[0]}", "not a job id"},
        {"{\"env\":[\"A\"]}", "KEY=VALUE"},
        {"{\"env\":{\"A=B\":\"c\"}}", "cannot be a name"},
        {"{\"env\":{\"A\":[]}}", "value of A"},
        {"{\"preempt\":\"kill\"}", "freeze, weight"},
        {"{\"service\":\"80\"}", "job's id"},
        {"{\"service\":\"a:b\"}", "not a name"},
        {"{\"idle\":0}", "at least 10ms"},
        {"{\"argv\":[\"a\"],\"health\":\"/ok\"}", "--health is only for a service"},
        {"{\"argv\":[\"a\"],\"service\":\"web\",\"cpus\":2}", "--cpus is for jobs"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        CLEANUP(spec_clear) Spec spec = SPEC_INIT;
        assert_refused(spec_parse(&spec, cases[i].text, strlen(cases[i].text), &error), &error,
                       cases[i].expected);
    }
}

static void a_line_overrides_options_but_adds_to_their_variables(void **state) {
    static const TextCase options[] = {{"for", "al"},  {"cpus", "2"},  {"after", "1,2\n3"},
                                       {"after", "4"}, {"env", "A=1"}, {"must-finish", NULL}};
    CLEANUP(spec_clear) Spec spec = SPEC_INIT;
    for (size_t i = 0; i < COUNT_OF(options); i++)
        assert_accepted(spec_set_option(&spec, options[i].text, options[i].expected, &error), &error);
    assert_text(reprinted(&spec, "{\"argv\":[\"a\"],\"for\":\"bo\",\"cpus\":null,\"after\":9,\"env\":{\"B\":"
                                 "\"2\"},\"must-finish\":false}"),
                "{\"argv\":[\"a\"],\"for\":\"bo\",\"cpus\":2,\"after\":[9],\"env\":[\"A=1\",\"B=2\"]}");
    assert_text(printed(&spec),
                "{\"for\":\"al\",\"cpus\":2,\"after\":[1,2,3,4],\"env\":[\"A=1\"],\"must-finish\":true}");
}

static void a_bad_option_is_named(void **state) {
    CLEANUP(spec_clear) Spec spec = SPEC_INIT;
    assert_refused(spec_set_option(&spec, "argv", "a", &error), &error, "unknown option --argv");
    assert_refused(spec_set_option(&spec, "for", NULL, &error), &error, "--for needs a value");
    assert_refused(spec_set_option(&spec, "memory", "lots", &error), &error, "--memory: \"lots\"");
    assert_refused(spec_set_option(&spec, "after", " ", &error), &error, "--after: needs a job id");
}

static void limits_hold_to_the_byte(void **state) {
    CLEANUP(spec_clear) Spec spec = SPEC_INIT;
    CLEANUP(freep)
    char *label = repeated("x", SPEC_LABEL_MAX + 1), *ids = repeated("1,", EARLIER_MAX);
    assert_refused(spec_set_option(&spec, "name", label, &error), &error, "1024 bytes");
    assert_accepted(spec_set_option(&spec, "name", label + 1, &error), &error);
    assert_accepted(spec_set_option(&spec, "after", ids, &error), &error);
    assert_refused(spec_set_option(&spec, "after", "1", &error), &error, "more than 100000");
    CLEANUP(freep) char *line = repeated(" ", SPEC_LINE_MAX + 1);
    assert_refused(spec_parse(&spec, line, strlen(line), &error), &error, "larger than 8M");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_spelling_gives_the_one_form),
        cmocka_unit_test(a_bad_line_names_its_cause),
        cmocka_unit_test(a_line_overrides_options_but_adds_to_their_variables),
        cmocka_unit_test(a_bad_option_is_named),
        cmocka_unit_test(limits_hold_to_the_byte),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
