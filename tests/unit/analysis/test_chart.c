#include <math.h>

#include "../format/parsing.h"
#include "analysis/chart.h"

/* Of one series, named as the chart is. The caller frees it. */
static char *drawn(Chart chart, const ChartPoint *points, size_t count) {
    ChartSeries series = {chart.title, points, count};
    chart.series = &series;
    chart.series_count = 1;
    char *text = NULL;
    size_t size;
    FILE *out = must(open_memstream(&text, &size));
    chart_write(&chart, out);
    fclose(out);
    return text;
}

static void assert_has(const char *svg, const char *part) {
    if (!strstr(svg, part))
        fail_msg("no %s in\n%s", part, svg);
}

static void lines_go_from_left_to_right_between_round_ticks(void **state) {
    const ChartPoint points[] = {{300, 0.93}, {0, 0}, {150, 0.5}};
    CLEANUP(freep) char *svg = drawn((Chart){.y_percent = true}, points, COUNT_OF(points));
    assert_has(svg, "M84.0 376.0L364.0 216.0L644.0 78.4\"");
    assert_has(svg, ">60%<");
    assert_has(svg, ">100%<");
    assert_has(svg, ">250<");
}

static void a_step_holds_until_the_next_point(void **state) {
    const ChartPoint points[] = {{0, 10}, {10, 5}};
    CLEANUP(freep) char *svg = drawn((Chart){.style = CHART_STEPS}, points, COUNT_OF(points));
    assert_has(svg, "M84.0 56.0H644.0V216.0\"");
}

static void bars_grow_from_zero_in_both_directions(void **state) {
    const ChartPoint points[] = {{.y = 2}, {.y = -2}};
    Chart chart = {.style = CHART_BARS, .groups = (const char *[]){"up", "down"}, .group_count = 2};
    CLEANUP(freep) char *svg = drawn(chart, points, COUNT_OF(points));
    assert_has(svg, "x=\"112.0\" y=\"56.0\" width=\"206.1\" height=\"160.0\"");
    assert_has(svg, "x=\"392.0\" y=\"216.0\" width=\"206.1\" height=\"160.0\"");
    assert_has(svg, ">down<");
}

static void text_stays_text(void **state) {
    const char *text = "<script>&\x01\xff\xef\xbf\xbf";
    Chart chart = {CHART_BARS, text, text, text, .groups = &text, .group_count = 1};
    CLEANUP(freep) char *svg = drawn(chart, NULL, 0);
    assert_has(svg, "&#60;script&#62;&#38;");
    assert_null(strstr(svg, "<script"));
    assert_null(strpbrk(svg, "\x01\xff\xbf"));
}

static void few_or_odd_points_give_only_numbers(void **state) {
    const ChartPoint points[] = {{5, 0},          {NAN, 1},    {1, INFINITY},
                                 {1e308, -1e308}, {5, 1e-320}, {-1e90, 1e90}};
    for (size_t count = 0; count <= COUNT_OF(points); count++) {
        CLEANUP(freep) char *svg = drawn((Chart){}, points, count);
        assert_null(strstr(svg, "nan"));
        assert_null(strstr(svg, "inf"));
        assert_has(svg, "</svg>");
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lines_go_from_left_to_right_between_round_ticks),
        cmocka_unit_test(a_step_holds_until_the_next_point),
        cmocka_unit_test(bars_grow_from_zero_in_both_directions),
        cmocka_unit_test(text_stays_text),
        cmocka_unit_test(few_or_odd_points_give_only_numbers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
