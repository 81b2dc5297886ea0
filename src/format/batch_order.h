/* The order in which a batch's lines are accepted: that of the text, but a line comes after those that it
 * names in an --after option. A name that several lines have stands for all of them. */
#pragma once

#include "base/memory.h"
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

/* The same in steps, each of which reads at most one line. */
typedef struct BatchSteps BatchSteps;

/* The most that the lines can come to, with each task of an array. */
typedef struct BatchSize {
    size_t ids, bytes;
} BatchSize;

/* The text must outlive it. */
int batch_steps_new(const BatchReader *reader, const char *text, BatchSteps **ret, Error *error);
void batch_steps_free(BatchSteps *batch);
DEFINE_CLEANUP(BatchSteps *, batch_steps_free)
/* Before the first step: adds the next line to the size. False if none was left. */
bool batch_measure(BatchSteps *batch, BatchSize *size);
/* 1 after a step, and 0 once all is read. */
int batch_step(BatchSteps *batch, JobIds *ids, Error *error);
/* Puts the number of the last step's line before an error. */
int batch_blame(const BatchSteps *batch, int r, Error *error);
