#include "../format/parsing.h"
#include "format/directives.h"
#include "slurm/file_name.h"
#include "slurm/layout.h"
#include "slurm/node.h"
#include "slurm/relay.h"
#include "slurm/shape.h"
#include "slurm/values.h"

#define WORDS(...) ((char *const *)STRINGS(__VA_ARGS__))

static Error error;

static void assert_joined(const Strv *words, const char *expected) {
    CLEANUP(freep) char *joined = strv_join(words, "|");
    assert_string_equal(joined ?: "", expected);
}

static void directives_are_split_and_end_at_the_first_command(void **state) {
    static const char *const cases[][2] = {
        {"#!/bin/sh\n#SBATCH -J a -c2\n\n  # note\n#SBATCH\t--mem 1G", "-J|a|-c2|--mem|1G"},
        {"#SBATCH --comment=\"a # 'b'\" # c\n#SBATCH -o a\\ b#c", "--comment=a # 'b'|-o|a b"},
        {"#SBATCH --comment ''\n#SBATCH\xc2\xa0-n1 \n", "--comment||-n1"},
        {"##SBATCH -n1\n# SBATCH -n2\n #SBATCH -n3\n#sbatch -n4\n", ""},
        {"#SBATCH -n1\nset -e\n#SBATCH -n2\n", "-n1"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        CLEANUP(strv_clear) Strv words = {};
        assert_accepted(directives_read(cases[i][0], strlen(cases[i][0]), &words, &error), &error);
        assert_joined(&words, cases[i][1]);
    }
    CLEANUP(strv_clear) Strv words = {};
    const char open[] = "#!/bin/sh\n#SBATCH -J \"a\n";
    assert_refused(directives_read(open, strlen(open), &words, &error), &error, "line 2: the quote");
}

static void scripts_that_could_not_run_are_refused_but_still_found(void **state) {
    static const char *const cases[][2] = {
        {"\xef\xbb\xbf#!/bin/sh\n#SBATCH -n1\n", "byte order mark"},
        {"#!/bin/sh\r\n#SBATCH -n1\r\n", "DOS line breaks"},
        {"#!/bin/sh\r#SBATCH -n1\r", "carriage returns"},
        {"\n#SBATCH -n1\n", "#!/bin/sh"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_refused(directives_check_script(cases[i][0], strlen(cases[i][0]), &error), &error,
                       cases[i][1]);
        assert_int_equal(directives_find(cases[i][0], strlen(cases[i][0]), DIRECTIVE_MARK), 2);
    }
}

static void time_limits_round_up_to_minutes(void **state) {
    static const struct {
        const char *text;
        int64_t minutes;
    } cases[] = {{"90", 90},       {"0:01", 1},     {"2:03:04", 124}, {"1-2", 1560},
                 {"1-2:30", 1590}, {"0-0:0:61", 2}, {"0", 0},         {"unlimited", 0}};
    int64_t seconds = -1;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_accepted(time_limit_parse(cases[i].text, &seconds, &error), &error);
        assert_int_equal(seconds, cases[i].minutes * 60);
    }
    for (const char *const *text = STRINGS("", "1h", "1:", "1-", "-5", "1:2:3:4", "1-2-3", "1.5"); *text;
         text++)
        assert_refused(time_limit_parse(*text, &seconds, &error), &error, "not a time limit");
    assert_string_equal(duration_brief(65).text, "1:05");
    assert_string_equal(duration_brief(36000).text, "10:00:00");
    assert_string_equal(duration_brief(86401).text, "1-00:00:01");
}

static void memory_is_in_whole_mib(void **state) {
    static const char *const cases[][2] = {{"300", "300M"}, {"1gb", "1G"},  {"1K", "1M"},
                                           {"2048M", "2G"}, {"1TiB", "1T"}, {"0", "0"}};
    int64_t mib = -1;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_accepted(memory_parse(cases[i][0], &mib, &error), &error);
        assert_string_equal(memory_text(mib).text, cases[i][1]);
    }
    for (const char *const *text = STRINGS("", "G", "1.5G", "-1", "1B", "4 G", "999999999T"); *text; text++)
        assert_refused(memory_parse(*text, &mib, &error), &error, "amount of memory");
}

static void dates_are_local_and_times_of_day_follow_the_tense(void **state) {
    static const char *const cases[][3] = {
        {"now+90", "2026-03-28T13:01:30"},
        {"now+1hour", "2026-03-28T14:00:00"},
        {"now-2days", "2026-03-26T13:00:00"},
        {"16:00", "2026-03-28T16:00:00"},
        {"4:30pm", "2026-03-28T16:30:00"},
        {"noon", "2026-03-29T12:00:00", "2026-03-28T12:00:00"},
        {"tomorrow", "2026-03-29T00:00:00"},
        {"2026-12-25T14:00", "2026-12-25T14:00:00"},
        {"12/25/26-14:00:05", "2026-12-25T14:00:05"},
        {"01/02", "2027-01-02T00:00:00", "2026-01-02T00:00:00"},
    };
    const time_t now = 1774699200; /* the day before the clocks change */
    setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", true);
    unsetenv("SLURM_TIME_FORMAT");
    tzset();
    time_t moment = 0;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        for (Tense tense = TENSE_FUTURE; tense <= TENSE_PAST; tense++) {
            assert_accepted(date_parse(cases[i][0], now, tense, &moment, &error), &error);
            assert_string_equal(date_text(moment).text, cases[i][1 + tense] ?: cases[i][1]);
        }
    }
    for (const char *const *text = STRINGS("", "soon", "now+", "now+1year", "25:00", "2026-02-30", "16");
         *text; text++)
        assert_refused(date_parse(*text, now, TENSE_FUTURE, &moment, &error), &error, "not a time");
}

static void options_are_abbreviated_or_refused_by_name(void **state) {
    CLEANUP(given_clear) Given given = {};
    assert_accepted(
        flags_parse(&sbatch_syntax, WORDS("--job", "a", "-Hc2", "--wckey=x", "b.sh", "-n3"), &given, &error),
        &error);
    assert_string_equal(given.values[JOB_NAME], "a");
    assert_string_equal(given.values[JOB_CPUS_PER_TASK], "2");
    assert_non_null(given.values[JOB_HOLD]);
    assert_joined(&given.words, "b.sh|-n3");
    static const char *const cases[][2] = {{"-Ca100", "--constraint is not supported"},
                                           {"--gpus-per", "ambiguous"},
                                           {"--colour", "unrecognized"},
                                           {"--mem", "requires an argument"},
                                           {"--hold=1", "takes no value"},
                                           {"-Z", "invalid option"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_refused(flags_parse(&sbatch_syntax, WORDS(cases[i][0]), &given, &error), &error, cases[i][1]);
}

static void options_survive_the_command_line_and_give_the_shape(void **state) {
    CLEANUP(given_clear) Given script = {}, line = {}, read = {};
    flags_parse(&sbatch_syntax, WORDS("-n2", "-c3", "--mem=1G", "--gpus-per-task=2", "--export=A=secret"),
                &script, &error);
    flags_parse(&sbatch_syntax, WORDS("--mem-per-cpu=10", "--gres=fpga:big:1", "--comment=--", "b.sh", "--"),
                &line, &error);
    job_options_overlay(&script, &line);
    CLEANUP(strv_clear) Strv argv = job_options_pack(SORT_BATCH, &script);
    assert_int_equal(job_options_unpack(&argv, &read), SORT_BATCH);
    assert_string_equal(read.values[JOB_COMMENT], "--");
    assert_null(read.values[JOB_EXPORT]);
    assert_joined(&read.words, "b.sh|--");
    CLEANUP(shape_clear) Shape shape = {};
    assert_accepted(shape_read(&read, 0, &shape, &error), &error);
    assert_int_equal(shape.cpus, 6);
    assert_int_equal(shape.memory_mib, 60);
    assert_joined(&shape.resources, "fpga-big=1|gpu=4");
}

static void file_names_are_filled_or_translated(void **state) {
    static const char *const cases[][3] = {
        {"%x-%4j.%2t", "a%-0007.03", "%x-%4j.00"}, {"%A_%a.%s", "7_4294967294.batch", "%j_4294967294.batch"},
        {"100%%_%z%", "100%_%z%", "100%%_%%z%%"},  {"\\%j", "%j", "%%j"},
        {"none", "/dev/null", "/dev/null"},
    };
    clearenv();
    setenv("SLURM_JOB_ID", "7", true);
    setenv("SLURM_JOB_NAME", "a%", true);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        CLEANUP(freep)
        char *filled = file_name_fill(cases[i][0], 3), *native = file_name_translate(cases[i][0], false);
        assert_string_equal(filled, cases[i][1]);
        assert_string_equal(native, cases[i][2]);
    }
}

static void host_lists_expand(void **state) {
    CLEANUP(strv_clear) Strv names = {};
    assert_accepted(hostlist_expand("a,n[09-10,3]x,b", &names, &error), &error);
    assert_joined(&names, "a|n09x|n10x|n3x|b");
    for (const char *const *text = STRINGS("n[", "n[]", "n[2-1]", "n[1-]", "n[1-99999999]"); *text; text++)
        assert_refused(hostlist_expand(*text, &names, &error), &error, "Invalid hostlist");
}

static void every_relay_decodes_to_itself(void **state) {
    size_t count = 0;
    for (Relay relay = {}; relay.audience <= AUDIENCE_ALL; relay.audience++) {
        for (relay.signal = 1; relay.signal <= SIGRTMAX; relay.signal++) {
            int code = relay_encode(relay, &error);
            if (code < 0)
                continue;
            count++;
            assert_true(code <= SIGRTMAX && code != SIGSTOP);
            assert_int_equal(relay_decode(code).signal, relay.signal);
            assert_int_equal(relay_decode(code).audience, relay.audience);
        }
    }
    assert_int_equal(count, 30);
}

static char *read_text(const void *object, int field) {
    return string_copy(object);
}

static void cells_stay_printable_and_are_cut_between_characters(void **state) {
    static const FieldName names[] = {{'j', "Name", "NAME"}, {}};
    CLEANUP(layout_clear) Layout layout = {};
    assert_accepted(layout_parse_letters("<%2j|%.8j|%j>", names, &layout, &error), &error);
    assert_accepted(layout_parse_names("name:.7x", names, &layout, &error), &error);
    CLEANUP(freep) char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    layout_print(&layout, read_text, "a\xc3\xa9\n", out);
    fclose(out);
    assert_string_equal(text, "<a |   a\xc3\xa9\\n|a\xc3\xa9\\n>  a\xc3\xa9\\nx\n");
    assert_refused(layout_parse_letters("%j %", names, &layout, &error), &error, "Invalid format");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(directives_are_split_and_end_at_the_first_command),
        cmocka_unit_test(scripts_that_could_not_run_are_refused_but_still_found),
        cmocka_unit_test(time_limits_round_up_to_minutes),
        cmocka_unit_test(memory_is_in_whole_mib),
        cmocka_unit_test(dates_are_local_and_times_of_day_follow_the_tense),
        cmocka_unit_test(options_are_abbreviated_or_refused_by_name),
        cmocka_unit_test(options_survive_the_command_line_and_give_the_shape),
        cmocka_unit_test(file_names_are_filled_or_translated),
        cmocka_unit_test(host_lists_expand),
        cmocka_unit_test(every_relay_decodes_to_itself),
        cmocka_unit_test(cells_stay_printable_and_are_cut_between_characters),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
