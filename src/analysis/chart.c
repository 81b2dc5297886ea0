#include "analysis/chart.h"

#include <math.h>

#include "base/memory.h"
#include "base/text.h"

#define PLOT_LEFT 84.0
#define PLOT_TOP 56.0
#define PLOT_WIDTH 560.0
#define PLOT_HEIGHT 320.0
#define PLOT_RIGHT (PLOT_LEFT + PLOT_WIDTH)
#define PLOT_BOTTOM (PLOT_TOP + PLOT_HEIGHT)
#define FOOT_HEIGHT 60.0
#define LEGEND_LEFT (PLOT_RIGHT + 20)
#define LEGEND_KEY_WIDTH 36.0
#define LEGEND_ROW 24.0
#define LETTER_WIDTH 8.0 /* a generous mean, since the viewer chooses the font */
#define TICKS_WANTED 7
#define VALUE_MAX 1e100 /* so that no span overflows */

/* Okabe and Ito's palette for colour-blind readers, without its faint yellow. */
static const char *const colours[] = {"#0072b2", "#d55e00", "#009e73", "#cc79a7",
                                      "#e69f00", "#56b4e9", "#000000"};

/* Their number shares no factor with that of the colours, so 35 series differ. */
static const char *const markers[] = {
    "m-4 0a4 4 0 1 0 8 0a4 4 0 1 0-8 0",
    "m-3.5-3.5h7v7h-7z",
    "m0-5l4.5 8.5h-9z",
    "m0-5l5 5l-5 5l-5-5z",
    "m0 5l4.5-8.5h-9z",
};

typedef struct Axis {
    double low, step;
    int steps;
} Axis;

typedef struct Plot {
    const Chart *chart;
    Axis x, y;
    FILE *out;
} Plot;

/* The shortest axis with steps of 1, 2 or 5 times a power of ten that holds both values. */
static Axis axis_around(double low, double high) {
    if (high - low <= MAX(fabs(high) * 1e-9, 1 / VALUE_MAX))
        high = low + MAX(fabs(low), 1);
    double least = (high - low) / TICKS_WANTED, power = pow(10, floor(log10(least))), ratio = least / power;
    double step = power * (ratio <= 1 ? 1 : ratio <= 2 ? 2 : ratio <= 5 ? 5 : 10);
    double first = floor(low / step + 1e-6), last = ceil(high / step - 1e-6);
    return (Axis){.low = first * step, .step = step, .steps = (int)(last - first)};
}

static double axis_share(Axis axis, double value) {
    return (value - axis.low) / (axis.step * axis.steps);
}

static double plot_x(const Plot *plot, double value) {
    return PLOT_LEFT + PLOT_WIDTH * axis_share(plot->x, value);
}

static double plot_y(const Plot *plot, double value) {
    return PLOT_BOTTOM - PLOT_HEIGHT * axis_share(plot->y, value);
}

static bool is_drawn(const Chart *chart, ChartPoint point) {
    return fabs(point.y) <= VALUE_MAX && (chart->style == CHART_BARS || fabs(point.x) <= VALUE_MAX);
}

static void fit_axes(Plot *plot) {
    const Chart *chart = plot->chart;
    ChartPoint low = {INFINITY, 0}, high = {-INFINITY, 0};
    for (size_t s = 0; s < chart->series_count; s++)
        for (size_t i = 0; i < chart->series[s].count; i++) {
            ChartPoint point = chart->series[s].points[i];
            if (!is_drawn(chart, point))
                continue;
            low = (ChartPoint){MIN(low.x, point.x), MIN(low.y, point.y)};
            high = (ChartPoint){MAX(high.x, point.x), MAX(high.y, point.y)};
        }
    if (chart->style == CHART_BARS)
        plot->x = (Axis){.step = 1, .steps = (int)MAX(chart->group_count, 1)};
    else
        plot->x = low.x <= high.x ? axis_around(low.x, high.x) : axis_around(0, 1);
    plot->y = axis_around(low.y, high.y);
}

static void write_escaped(const char *bytes, FILE *out) {
    CLEANUP(freep) char *text = text_printable(bytes ?: "");
    for (const char *c = text; *c; c++)
        if (strchr("<>&\"'", *c))
            fprintf(out, "&#%d;", *c);
        else
            fputc(*c, out);
}

static void write_text(const Plot *plot, double x, double y, const char *attributes, const char *bytes) {
    fprintf(plot->out, "<text x=\"%.1f\" y=\"%.1f\" %s>", x, y, attributes);
    write_escaped(bytes, plot->out);
    fputs("</text>\n", plot->out);
}

static char *tick_text(Axis axis, int tick, bool percent) {
    double value = (round(axis.low / axis.step) + tick) * axis.step * (percent ? 100 : 1);
    return string_format(fabs(value) < 1e7 ? "%.10g%s" : "%g%s", value, percent ? "%" : "");
}

static void write_y_axis(const Plot *plot) {
    for (int tick = 0; tick <= plot->y.steps; tick++) {
        double y = PLOT_BOTTOM - PLOT_HEIGHT * tick / plot->y.steps;
        CLEANUP(freep) char *text = tick_text(plot->y, tick, plot->chart->y_percent);
        fprintf(plot->out, "<path d=\"M%g %.1fH%g\" stroke=\"#e2e2e2\"/>\n", PLOT_LEFT, y, PLOT_RIGHT);
        write_text(plot, PLOT_LEFT - 8, y + 4, "text-anchor=\"end\"", text);
    }
    write_text(plot, -(PLOT_TOP + PLOT_HEIGHT / 2), 22, "text-anchor=\"middle\" transform=\"rotate(-90)\"",
               plot->chart->y_label);
}

static void write_x_axis(const Plot *plot) {
    const Chart *chart = plot->chart;
    const char *centred = "text-anchor=\"middle\"";
    fprintf(plot->out, "<path d=\"M%g %.1fH%g\" stroke=\"#666\"/>\n", PLOT_LEFT, plot_y(plot, 0), PLOT_RIGHT);
    if (chart->style == CHART_BARS)
        for (size_t i = 0; i < chart->group_count; i++)
            write_text(plot, plot_x(plot, (double)i + 0.5), PLOT_BOTTOM + 20, centred, chart->groups[i]);
    else
        for (int tick = 0; tick <= plot->x.steps; tick++) {
            double x = PLOT_LEFT + PLOT_WIDTH * tick / plot->x.steps;
            CLEANUP(freep) char *text = tick_text(plot->x, tick, false);
            fprintf(plot->out, "<path d=\"M%.1f %gv5\" stroke=\"#666\"/>\n", x, PLOT_BOTTOM);
            write_text(plot, x, PLOT_BOTTOM + 20, centred, text);
        }
    write_text(plot, PLOT_LEFT + PLOT_WIDTH / 2, PLOT_BOTTOM + 44, centred, chart->x_label);
}

static void write_marker(const Plot *plot, size_t index, double x, double y) {
    fprintf(plot->out, "<path d=\"M%.1f %.1f%s\"/>\n", x, y, markers[index % COUNT_OF(markers)]);
}

static int point_compare(const void *a, const void *b) {
    const ChartPoint *left = a, *right = b;
    return COMPARE(left->x, right->x) ?: COMPARE(right->y, left->y);
}

static void write_line(const Plot *plot, size_t index) {
    const ChartSeries *series = &plot->chart->series[index];
    CLEANUP(freep) ChartPoint *points = NEW_ARRAY(ChartPoint, series->count);
    size_t count = 0;
    for (size_t i = 0; i < series->count; i++)
        if (is_drawn(plot->chart, series->points[i]))
            points[count++] = series->points[i];
    qsort(points, count, sizeof *points, point_compare);

    fputs("<path fill=\"none\" stroke-width=\"2\" d=\"", plot->out);
    for (size_t i = 0; i < count; i++) {
        bool step = i > 0 && plot->chart->style == CHART_STEPS;
        fprintf(plot->out,
                step    ? "H%.1fV%.1f"
                : i > 0 ? "L%.1f %.1f"
                        : "M%.1f %.1f",
                plot_x(plot, points[i].x), plot_y(plot, points[i].y));
    }
    fputs("\"/>\n", plot->out);
    /* Markers that overlap would only hide the line. */
    for (size_t i = 0; i < count && count <= (size_t)(PLOT_WIDTH / 10); i++)
        write_marker(plot, index, plot_x(plot, points[i].x), plot_y(plot, points[i].y));
}

static void write_bars(const Plot *plot, size_t index) {
    const Chart *chart = plot->chart;
    const ChartSeries *series = &chart->series[index];
    double width = 0.8 * PLOT_WIDTH / plot->x.steps / (double)chart->series_count, zero = plot_y(plot, 0);
    for (size_t i = 0; i < MIN(series->count, chart->group_count); i++) {
        if (!is_drawn(chart, series->points[i]))
            continue;
        double y = plot_y(plot, series->points[i].y);
        fprintf(plot->out, "<rect x=\"%.1f\" y=\"%.1f\" width=\"%.1f\" height=\"%.1f\" stroke=\"none\"/>\n",
                plot_x(plot, (double)i + 0.1) + width * (double)index, MIN(y, zero), width * 0.92,
                fabs(y - zero));
    }
}

static void write_series(const Plot *plot, size_t index) {
    const char *colour = colours[index % COUNT_OF(colours)];
    double key_y = PLOT_TOP + 8 + LEGEND_ROW * (double)index;
    fprintf(plot->out, "<g fill=\"%s\" stroke=\"%s\">\n", colour, colour);
    if (plot->chart->style == CHART_BARS) {
        write_bars(plot, index);
        fprintf(plot->out, "<path d=\"M%g %gh28\" stroke-width=\"12\"/>\n", LEGEND_LEFT, key_y);
    } else {
        write_line(plot, index);
        fprintf(plot->out, "<path d=\"M%g %gh28\" stroke-width=\"2\"/>\n", LEGEND_LEFT, key_y);
        write_marker(plot, index, LEGEND_LEFT + 14, key_y);
    }
    fputs("</g>\n", plot->out);
    write_text(plot, LEGEND_LEFT + LEGEND_KEY_WIDTH, key_y + 4, "text-anchor=\"start\"",
               plot->chart->series[index].name);
}

static double width_of(const char *bytes) {
    CLEANUP(freep) char *text = text_printable(bytes ?: "");
    return LETTER_WIDTH * (double)text_width(text);
}

/* The picture grows to hold its title and legend. */
static void write_head(const Plot *plot) {
    const Chart *chart = plot->chart;
    double width = MAX(LEGEND_LEFT, PLOT_LEFT + 1.25 * width_of(chart->title));
    for (size_t i = 0; i < chart->series_count; i++)
        width = MAX(width, LEGEND_LEFT + LEGEND_KEY_WIDTH + width_of(chart->series[i].name));
    width = ceil(width) + 16;
    double height = MAX(PLOT_BOTTOM + FOOT_HEIGHT, PLOT_TOP + LEGEND_ROW * (double)(chart->series_count + 1));
    fprintf(plot->out,
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%g\" height=\"%g\" viewBox=\"0 0 %g %g\" "
            "role=\"img\" font-family=\"sans-serif\" font-size=\"13\" fill=\"#222\">\n<title>",
            width, height, width, height);
    write_escaped(chart->title, plot->out);
    fputs("</title>\n<rect width=\"100%\" height=\"100%\" rx=\"8\" fill=\"#fff\"/>\n", plot->out);
    write_text(plot, PLOT_LEFT, 32, "font-size=\"16\" font-weight=\"bold\"", chart->title);
}

void chart_write(const Chart *chart, FILE *out) {
    Plot plot = {.chart = chart, .out = out};
    fit_axes(&plot);
    write_head(&plot);
    write_y_axis(&plot);
    write_x_axis(&plot);
    for (size_t i = 0; i < chart->series_count; i++)
        write_series(&plot, i);
    fputs("</svg>\n", out);
}
