/* What the commands print. Results go to stdout, and messages to stderr as one printable line each. */
#pragma once

#include "format/json.h"
#include "format/table.h"

void complain(const char *format, ...) PRINTF_LIKE(1, 2);

/* Each complains, and yields the exit status: for a failure, and for a mistake on the command line. */
#define fail(error) (complain("%s", (error)->message), EXIT_FAILURE)
#define refuse(...) (complain(__VA_ARGS__), EXIT_USAGE)

void output_json(const json_t *value);
/* One a line. */
void output_ids(const json_t *ids);
void output_table(const Table *table);

/* Lines of a label and its value, which is never cut. A NULL value leaves the line out. */
void output_fact(const char *label, const char *value);
void output_fact_format(const char *label, const char *format, ...) PRINTF_LIKE(2, 3);

/* Fails, once, if anything so far could not be written. */
int output_flush(Error *error);
/* For the end of main(): flushes, and returns that exit status unless the output was lost. */
int output_finish(int status);
