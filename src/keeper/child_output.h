/* The files of --output and --error, which a job's process opens once it is its user and has its input. */
#pragma once

#include "host/attempt.h"

/* Puts them in place of stdout and stderr. On failure, `ret_ending` says which of them it was. */
int child_output_open(const SpawnRequest *request, AttemptEnding *ret_ending);
