/* Charts as SVG. Text may be any bytes. A chart brings its own background, so it reads on any page. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

typedef enum ChartStyle {
    CHART_LINES,
    CHART_STEPS, /* a value holds until the next point */
    CHART_BARS,  /* point i of each series stands in group i, and x is not read */
} ChartStyle;

/* One that is not finite is left out. */
typedef struct ChartPoint {
    double x, y;
} ChartPoint;

typedef struct ChartSeries {
    const char *name;
    const ChartPoint *points; /* in any order, except for bars */
    size_t count;
} ChartSeries;

/* Any text may be NULL. The y axis always includes 0. */
typedef struct Chart {
    ChartStyle style;
    const char *title, *x_label, *y_label;
    bool y_percent; /* y is a share, and 1 shows as 100% */
    const ChartSeries *series;
    size_t series_count;
    const char *const *groups; /* the names under the bars */
    size_t group_count;
} Chart;

/* The caller checks the stream for errors. */
void chart_write(const Chart *chart, FILE *out);
