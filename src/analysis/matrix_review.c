#include "analysis/matrix_review.h"

#include <math.h>

#include "analysis/heading.h"
#include "base/memory.h"
#include "format/units.h"

#define SUMMARY_ROWS_MAX 32 /* more of them are jobs of one name */

/* The matrix as a list of its rows, or of its columns. Either is a series. */
typedef struct View {
    const double *times;
    const Strv *names;
    size_t count, length; /* of the series, and of the times in each */
    size_t series_step, time_step;
} View;

typedef enum Summary {
    SUMMARY_SUM = 1,
    SUMMARY_MEAN = 2,
    SUMMARY_EXTREME = 4,
} Summary;

static View rows_of(const NamedMatrix *named) {
    const Matrix *matrix = &named->matrix;
    return (View){matrix->times, &named->jobs, matrix->jobs, matrix->machines, matrix->machines, 1};
}

static View columns_of(const NamedMatrix *named) {
    const Matrix *matrix = &named->matrix;
    return (View){matrix->times, &named->machines, matrix->machines, matrix->jobs, 1, matrix->machines};
}

static double time_at(const View *view, size_t series, size_t i) {
    return view->times[series * view->series_step + i * view->time_step];
}

static const char *name_of(const View *view, size_t series) {
    return view->names->count > 0 ? view->names->items[series] : "";
}

/* As a spreadsheet shows it, with one decimal or more. */
static bool is_about(double shown, double exact) {
    return fabs(shown - exact) <= fmax(fmin(0.051, exact / 200), exact * 1e-9);
}

/* Which summaries of the series from `first` up to `end` this one is. */
static unsigned summaries(const View *view, size_t series, size_t first, size_t end) {
    bool sum = end > first, mean = sum, least = sum, most = sum;
    for (size_t i = 0; i < view->length && (sum || mean || least || most); i++) {
        double time = time_at(view, series, i), total = 0, low = INFINITY, high = 0;
        for (size_t other = first; other < end; other++) {
            total += time_at(view, other, i);
            low = fmin(low, time_at(view, other, i));
            high = fmax(high, time_at(view, other, i));
        }
        sum &= is_about(time, total);
        mean &= is_about(time, total / (double)(end - first));
        least &= time == low;
        most &= time == high;
    }
    return (sum ? SUMMARY_SUM : 0U) | (mean ? SUMMARY_MEAN : 0U) | (least || most ? SUMMARY_EXTREME : 0U);
}

/* Where times are sizes over speeds, as in made-up examples, sums and means come about by themselves. */
static bool is_multiple(const View *view, size_t series, size_t other) {
    for (size_t i = 1; i < view->length; i++)
        if (!is_about(time_at(view, series, i) * time_at(view, other, 0),
                      time_at(view, other, i) * time_at(view, series, 0)))
            return false;
    return true;
}

static bool is_like_neighbour(const View *view, size_t series) {
    size_t other = series > 0 ? series - 1 : 1;
    return other >= view->count || headings_are_alike(name_of(view, series), name_of(view, other)) ||
           is_multiple(view, series, other);
}

/* Whether it is 1, 2, 3 and so on, or the same from 0, in a way that times are not by chance. */
static bool counts_up(const View *view, size_t series) {
    double from = time_at(view, series, 0), least_next = INFINITY;
    if (view->length < 3 || (from != 0 && from != 1) || series + 1 == view->count)
        return false;
    bool next_varies = false;
    for (size_t i = 0; i < view->length; i++) {
        if (time_at(view, series, i) != from + (double)i)
            return false;
        least_next = fmin(least_next, time_at(view, series + 1, i));
        next_varies |= time_at(view, series + 1, i) != time_at(view, series + 1, 0);
    }
    return *name_of(view, series) || least_next >= 10 || (view->length >= 5 && next_varies);
}

static bool holds_flags(const View *view, size_t series) {
    bool has_zero = false;
    for (size_t i = 0; i < view->length; i++) {
        double time = time_at(view, series, i);
        if (time != 0 && time != 1)
            return false;
        has_zero |= time == 0;
    }
    return has_zero;
}

static void remove_name(Strv *names, size_t index) {
    free(names->items[index]);
    memmove(names->items + index, names->items + index + 1, (names->count-- - index) * sizeof(char *));
}

static void remove_row(NamedMatrix *named, size_t row) {
    Matrix *matrix = &named->matrix;
    strv_push_owned(&named->left_out,
                    string_format("row \"%s\"", format_excerpt(named->jobs.items[row]).text));
    remove_name(&named->jobs, row);
    memmove(matrix->times + row * matrix->machines, matrix->times + (row + 1) * matrix->machines,
            (--matrix->jobs - row) * matrix->machines * sizeof(double));
}

static void remove_column(NamedMatrix *named, size_t column) {
    Matrix *matrix = &named->matrix;
    strv_push_owned(&named->left_out,
                    string_format("column \"%s\"", format_excerpt(named->machines.items[column]).text));
    remove_name(&named->machines, column);
    for (size_t i = 0, kept = 0; i < matrix->jobs * matrix->machines; i++)
        if (i % matrix->machines != column)
            matrix->times[kept++] = matrix->times[i];
    matrix->machines--;
}

static bool names_summary(const View *view, size_t series) {
    HeadingKind kind = heading_kind(name_of(view, series));
    return kind == HEADING_TOTAL || kind == HEADING_AVERAGE || kind == HEADING_EXTREME;
}

/* How many come before the summaries, by name, with which it ends. */
static size_t count_plain(const View *view) {
    size_t count = view->count;
    while (count > 0 && names_summary(view, count - 1))
        count--;
    return count;
}

static int refuse_row(const View *rows, size_t row, const char *kind, Error *error) {
    if (*name_of(rows, row))
        return error_set(error, EDOM,
                         "row \"%s\" may be %s; remove it, or if it is a job, move it to the middle",
                         format_excerpt(name_of(rows, row)).text, kind);
    return error_set(error, EDOM, "the %s row may be %s; remove it, or if it is a job, move it to the middle",
                     row == 0 ? "first" : "last", kind);
}

/* Summaries stand above or below the jobs. Between them, "max" or "mean" is a program's name. */
static int review_named_rows(NamedMatrix *named, Error *error) {
    View rows = rows_of(named);
    size_t first = 0, end = count_plain(&rows);
    while (first < end && names_summary(&rows, first))
        first++;
    if (first == end || rows.count - (end - first) > SUMMARY_ROWS_MAX)
        return 0;
    for (size_t row = 0; row < rows.count; row++)
        if ((row < first || row >= end) && !summaries(&rows, row, first, end))
            return refuse_row(&rows, row, "a summary of the others", error);
    while (named->matrix.jobs > end)
        remove_row(named, end);
    for (; first > 0; first--)
        remove_row(named, 0);
    return 0;
}

static int review_outer_rows(const NamedMatrix *named, Error *error) {
    View rows = rows_of(named);
    size_t last = rows.count - 1;
    unsigned found = summaries(&rows, last, 0, last) & (SUMMARY_SUM | SUMMARY_MEAN);
    bool lost_name = last > 0 && !*name_of(&rows, last) && *name_of(&rows, last - 1);
    if (found && (lost_name || (last >= 3 && !is_like_neighbour(&rows, last))))
        return refuse_row(&rows, last, found & SUMMARY_SUM ? "the total" : "the mean", error);
    if (named->machines.count == 0 && !is_like_neighbour(&rows, 0) && counts_up(&rows, 0))
        return refuse_row(&rows, 0, "the machines' numbers", error);
    return 0;
}

/* What the column may be instead of a machine, or NULL. */
static const char *column_doubt(const View *columns, size_t column) {
    const char *name = name_of(columns, column);
    HeadingKind kind = heading_kind(name);
    if (columns->names->count > 0 && !*name)
        return "something other than a machine, since it has no heading";
    if (headings_are_alike(name, "job1") || headings_are_alike(name, "task1"))
        return "a job, and jobs belong in rows";
    if (strcasecmp(name, "machine") == 0 || kind == HEADING_UNSURE || kind == HEADING_EXTREME)
        return "something other than a machine's times";
    if (is_like_neighbour(columns, column))
        return NULL;
    if (counts_up(columns, column))
        return "the jobs' numbers";
    if (*name && holds_flags(columns, column))
        return "a flag";
    if (columns->length < (*name ? 2U : 3U))
        return NULL;
    unsigned found =
        column > 0 ? summaries(columns, column, 0, column) : summaries(columns, 0, 1, columns->count);
    if (found & SUMMARY_SUM)
        return "the total of the others";
    return found & SUMMARY_MEAN ? "the mean of the others" : NULL;
}

static int review_columns(NamedMatrix *named, bool settled, Error *error) {
    View columns = columns_of(named);
    for (size_t plain = count_plain(&columns), column = columns.count; column-- > plain;)
        if (summaries(&columns, column, 0, plain) & SUMMARY_EXTREME) {
            remove_column(named, column);
            columns = columns_of(named);
        }
    for (size_t column = 0; column < columns.count && !settled; column++) {
        const char *doubt = column_doubt(&columns, column), *name = name_of(&columns, column);
        if (!doubt)
            continue;
        CLEANUP(freep)
        char *which = *name ? string_format("\"%s\"", format_excerpt(name).text)
                            : string_format("%zu of the times", column + 1);
        return error_set(error, EDOM,
                         "column %s may be %s; remove it, or if it is a machine, give --machines %zu", which,
                         doubt, columns.count);
    }
    return 0;
}

int matrix_review(NamedMatrix *named, bool columns_settled, Error *error) {
    int r = review_named_rows(named, error);
    if (r >= 0)
        r = review_outer_rows(named, error);
    return r < 0 ? r : review_columns(named, columns_settled, error);
}
