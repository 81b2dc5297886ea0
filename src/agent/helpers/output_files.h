/* The names of the files that --output and --error give a job. The agent never opens them. */
#pragma once

#include "format/spec.h"

/* Absolute, or NULL where the option was not given. */
typedef struct OutputFiles {
    char *output, *error;
} OutputFiles;

void output_files_clear(OutputFiles *files);
/* `directory` is where the job runs. */
OutputFiles output_files_of(JobId id, const Spec *spec, const char *directory);

/* Pins the patterns that stand for text, except %N, and refuses what cannot be filled in. */
int output_files_admit(Spec *spec, Error *error);
/* Pins %N, on the host that runs the job. */
void output_files_pin_host(Spec *spec);
/* Refuses a job that would empty the file of another in the same call, or have its own emptied. `claims` is
 * an object that remembers the call's files. */
int output_files_claim(json_t *claims, JobId id, const Spec *spec, const char *directory, Error *error);
