/* The order in which a batch's lines are accepted: that of the text, but a line comes after those that it
 * names in an --after option. A name that several lines have stands for all of them. */
#pragma once

#include "format/spec.h"

typedef struct BatchReader {
    size_t count_max, dependencies_max;
    /* Is asked before a line is parsed. */
    int (*check_text)(const char *text, size_t size, Error *error);
    /* The spec has the ids of the lines that it named, and only such names as no line has. */
    int (*accept)(Spec *spec, void *userdata, JobId *ret, Error *error);
    void *userdata;
} BatchReader;

/* Adds an id for each line that is not blank, in the order of the text. An error names its line. */
int batch_read(const BatchReader *reader, const char *text, JobIds *ids, Error *error);
