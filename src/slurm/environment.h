/* A job's variables: those that it takes along, and the SLURM_ ones that it is given. */
#pragma once

#include "slurm/shape.h"

/* Changes this process's environment as --export says; NULL is ALL. */
int environment_export(const char *list, Error *error);
/* The same for a new job, which also learns where it was submitted. */
int environment_submit(const Given *options, const Shape *shape, Error *error);

/* In the launcher. */
void environment_set_job(const Given *options, const Shape *shape);

/* NULL takes the variable away. */
void variable_set(const char *name, const char *value);
void variable_set_number(const char *name, int64_t value);
int64_t variable_number(const char *name, int64_t absent);
