/* Finds a batch script for Slurm in a job's command. To nigh its #SBATCH lines are comments, so it would run
 * without the GPUs, the array and the limits that they ask for. */
#pragma once

#include "format/spec.h"

/* The word that names what is run: the program, or the file that it interprets. NULL if that is code, as
 * after `sh -c`, and "" if the command ends before it. */
const char *slurm_script_word(const Spec *spec);
int slurm_script_refuse(const Spec *spec, const char *search_path, Error *error);
