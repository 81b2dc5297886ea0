/* Usage: plot <JSON >SVG
 * Draws {"title", "x", "y", "percent", "groups": [NAME], "series": [{"name", "points": [[X, Y]]}]}.
 * With groups it draws bars, and otherwise lines. */
#include <err.h>

#include "analysis/chart.h"
#include "format/json.h"

static ChartSeries read_series(json_t *object) {
    ChartSeries series = {};
    json_t *pairs;
    json_error_t error;
    if (json_unpack_ex(object, &error, JSON_STRICT, "{ss so}", "name", &series.name, "points", &pairs) < 0)
        errx(EXIT_FAILURE, "a series: %s", error.text);
    series.count = json_array_size(pairs);
    ChartPoint *points = NEW_ARRAY(ChartPoint, series.count);
    for (size_t i = 0; i < series.count; i++)
        if (json_unpack_ex(json_array_get(pairs, i), &error, 0, "[FF]", &points[i].x, &points[i].y) < 0)
            errx(EXIT_FAILURE, "%s: %s", series.name, error.text);
    series.points = points;
    return series;
}

int main(void) {
    Chart chart = {};
    json_error_t error;
    json_t *all_series, *groups = NULL, *input = json_loadf(stdin, 0, &error);
    int percent = 0;
    if (!input || json_unpack_ex(input, &error, JSON_STRICT, "{ss s?s ss s?b s?o so}", "title", &chart.title,
                                 "x", &chart.x_label, "y", &chart.y_label, "percent", &percent, "groups",
                                 &groups, "series", &all_series) < 0)
        errx(EXIT_FAILURE, "%s", error.text);
    chart.style = groups ? CHART_BARS : CHART_LINES;
    chart.y_percent = percent;

    chart.group_count = json_array_size(groups);
    const char **names = NEW_ARRAY(const char *, chart.group_count);
    for (size_t i = 0; i < chart.group_count; i++)
        names[i] = json_string_value(json_array_get(groups, i));
    chart.groups = names;

    chart.series_count = json_array_size(all_series);
    ChartSeries *series = NEW_ARRAY(ChartSeries, chart.series_count);
    for (size_t i = 0; i < chart.series_count; i++)
        series[i] = read_series(json_array_get(all_series, i));
    chart.series = series;

    chart_write(&chart, stdout);
    if (fclose(stdout) != 0)
        err(EXIT_FAILURE, "cannot write the chart");
    return EXIT_SUCCESS;
}
