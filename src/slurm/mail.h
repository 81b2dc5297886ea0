/* --mail-type and --mail-user, as a --notify command that calls mail(1). */
#pragma once

#include "slurm/job_options.h"

/* Adds nigh's options, and a variable to this process. It warns of mail that will not be sent. */
int mail_translate(const Given *options, Strv *native, Error *error);
