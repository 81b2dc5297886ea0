/* Files of settings, and the short values in them, in options and in context. */
#include "analysis/netfile.h"
#include "base/cpulist.h"
#include "base/text.h"
#include "format/condition.h"
#include "format/config.h"
#include "format/cron.h"
#include "format/health.h"
#include "format/moment.h"
#include "format/notify_on.h"
#include "format/pattern.h"
#include "format/policy.h"
#include "format/resource.h"
#include "format/signal.h"
#include "format/unit_name.h"
#include "format/units.h"
#include "fuzz.h"

/* The evening before the clocks go forward. */
#define NOW (INT64_C(1806184800) * USEC_PER_SEC)

static void fuzz_config(const char *text, size_t size) {
    CLEANUP(config_clear) Config config = config_defaults();
    accepted(config_parse(&config, "nighd.conf", text, size, &error));
}

static void fuzz_policy(const char *text, size_t size) {
    Policy policy;
    if (accepted(policy_parse("night.conf", text, size, &policy, &error)))
        REQUIRE(policy.order != NULL);
}

static void fuzz_net(const char *text, size_t size) {
    Net net, again;
    if (!accepted(netfile_parse("net", text, size, &net, &error)))
        return;
    CLEANUP(freep) char *printed = netfile_print(&net);
    REQUIRE(netfile_parse("net", printed, strlen(printed), &again, &error) >= 0);
    for (int i = 0; i < NET_WEIGHTS; i++)
        REQUIRE(net.weights[i] == again.weights[i]);
}

/* Sizes and durations are printed rounded. */
static bool is_close(int64_t value, int64_t again, int64_t step) {
    return llabs(value - again) <= value / 10 + step;
}

static void fuzz_units(const char *text, size_t size) {
    int64_t value, again;
    if (accepted(parse_size(text, &value, &error)))
        REQUIRE(parse_size(format_size(value).text, &again, &error) >= 0 && is_close(value, again, 0));
    if (accepted(parse_duration(text, &value, &error)))
        REQUIRE(parse_duration(format_duration(value).text, &again, &error) >= 0 &&
                is_close(value, again, USEC_PER_MSEC));
    accepted(parse_integer(text, INT64_MIN, INT64_MAX, &value, &error));
    accepted(parse_number(text, -1e9, 1e9, &(double){0}, &error));
    accepted(parse_boolean(text, &(bool){0}, &error));
}

static void fuzz_moment(const char *text, size_t size) {
    usec_t moment, again, until;
    if (accepted(parse_moment(text, NOW, NOW, &moment, &error)))
        REQUIRE(parse_moment(format_timestamp(moment).text, 0, 0, &again, &error) >= 0 &&
                llabs(moment - again) < USEC_PER_MSEC);
    if (accepted(parse_span(text, NOW, &moment, &until, &error)))
        REQUIRE(moment < until);
}

/* A condition, and the key and value of a fact to judge it by. */
static void fuzz_condition(const char *text, size_t size) {
    CLEANUP(strv_clear) Strv lines = lines_of(text, 3);
    CLEANUP(fact_clear) Fact fact = {};
    Facts facts = {&fact, accepted(fact_parse(lines.items[1], lines.items[2], &fact, &error))};
    fact.at = NOW;
    fact.expires_at = USEC_NEVER;
    CLEANUP(condition_clear) Condition condition = {}, again = {};
    if (!accepted(condition_parse(lines.items[0], NOW, &condition, &error)))
        return;
    condition_judge(&condition, &(Circumstances){&facts, &facts, NOW, USEC_PER_MINUTE});
    CLEANUP(freep) char *pinned = condition_pinned(lines.items[0], NOW);
    REQUIRE(condition_parse(pinned, NOW + USEC_PER_DAY, &again, &error) >= 0);
    REQUIRE(again.dimension == condition.dimension && llabs(again.until - condition.until) < USEC_PER_MSEC);
}

static void fuzz_pattern(const char *text, size_t size) {
    CLEANUP(strv_clear) Strv lines = lines_of(text, 2);
    bool good = accepted(pattern_match(lines.items[0], "", &error));
    REQUIRE(accepted(pattern_match(lines.items[0], lines.items[1], &error)) == good);
}

static void fuzz_cpulist(const char *text, size_t size) {
    CpuList list;
    if (accepted(cpulist_parse(text, &list, &error)))
        REQUIRE(cpulist_count(&list) <= CPULIST_MAX);
}

static void fuzz_unit_name(const char *text, size_t size) {
    CLEANUP(freep) char *name = NULL, *again = NULL;
    if (!accepted(unit_name_parse(text, &name, &error)))
        return;
    REQUIRE(unit_name_parse(name, &again, &error) >= 0 && streq(name, again) && !strchr(name, '/'));
    unit_name_is_vital(name);
}

static void fuzz_health(const char *text, size_t size) {
    Health health;
    if (accepted(health_parse(text, &health, &error)))
        REQUIRE(health.has_client ? health.path[0] == '\0' : streq(health.path, text));
}

static void fuzz_resources(const char *text, size_t size) {
    CLEANUP(strv_clear) Strv lines = lines_of(text, 1), wants = {};
    for (size_t i = 0; i < lines.count; i++)
        accepted(resource_wants_add(&wants, lines.items[i], &error));
    REQUIRE(resource_wants_read(&wants).count == wants.count);
}

static void fuzz_text(const char *text, size_t size) {
    CLEANUP(freep) char *printable = text_printable(text), *lossy = text_lossy(printable);
    REQUIRE(streq(printable, lossy) && !strpbrk(printable, "\033\r\n"));
    REQUIRE(text_width(printable) <= strlen(printable));
    ShortText excerpt = format_excerpt(text);
    CLEANUP(freep) char *again = text_printable(excerpt.text);
    REQUIRE(streq(excerpt.text, again));
}

/* A cron line, and on the following lines a zone's table. */
static void fuzz_cron(const char *text, size_t size) {
    CLEANUP(strv_clear) Strv lines = lines_of(text, 1);
    Offsets zone = {.count = 1};
    bool has_zone = offsets_parse(strchrnul(text, '\n'), &zone) >= 0;
    Cron cron;
    if (!accepted(cron_parse(lines.items[0], &cron, &error)))
        return;
    usec_t through = NOW, next = cron_next(&cron, &zone, NOW);
    REQUIRE(next > NOW && (has_zone || next != USEC_NEVER));
    if (next == USEC_NEVER)
        return;
    REQUIRE(*offsets_format(&zone, next / USEC_PER_SEC).text);
    REQUIRE(cron_take(&cron, &zone, &through, next - 1) == 0);
    REQUIRE(cron_take(&cron, &zone, &through, next) == next && through == next);
}

static void fuzz_signal(const char *text, size_t size) {
    TimeoutSignal warning;
    if (accepted(timeout_signal_parse(text, &warning, &error)))
        REQUIRE(warning.signal.number > 0 && warning.before_usec >= 0);
    if (accepted(notify_on_check(text, &error)))
        REQUIRE(notify_on_events(text) != 0);
}

const Parser parsers[] = {{'c', fuzz_config},    {'p', fuzz_policy},  {'n', fuzz_net},
                          {'u', fuzz_units},     {'m', fuzz_moment},  {'w', fuzz_condition},
                          {'x', fuzz_pattern},   {'l', fuzz_cpulist}, {'s', fuzz_unit_name},
                          {'r', fuzz_resources}, {'t', fuzz_text},    {'h', fuzz_health},
                          {'@', fuzz_cron},      {'!', fuzz_signal},  {}};
