/* Finds the rows of a matrix that are no jobs, and the columns that are no machines, by their numbers. */
#pragma once

#include "analysis/matrix.h"

/* Takes out what has both the name and the numbers of a summary, such as a row "mean". Refuses what has only
 * one of the two, or looks like ids or flags. With `columns_settled`, no column is in doubt. */
int matrix_review(NamedMatrix *named, bool columns_settled, Error *error);
