/* Tables of times with a row for each job and a column for each machine. */
#pragma once

#include "base/error.h"
#include "base/strv.h"
#include "plan/assign.h"

#define MATRIX_BYTES_MAX (64 << 20)
#define MATRIX_JOBS_MAX 100000
#define MATRIX_MACHINES_MAX 1024
#define MATRIX_TIMES_MAX 2000000
#define MATRIX_TIME_MAX 1e15

typedef struct NamedMatrix {
    Matrix matrix;
    Strv jobs, machines; /* a name for each, or empty */
    Strv left_out;       /* such as `column "total"` */
} NamedMatrix;

/* With `machines` above 0, bare numbers are taken job by job, however they are spread over lines. Columns
 * that are no machines and rows that are no jobs are left out, and those in doubt are refused. `machines`
 * also settles the doubt about a column. An error names its place. */
int matrix_parse(const char *text, size_t size, size_t machines, NamedMatrix *ret, Error *error);
void named_matrix_clear(NamedMatrix *named);
