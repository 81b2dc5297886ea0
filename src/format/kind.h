/* The kind of a job, which groups like jobs of one user for learning. */
#pragma once

#include "format/spec.h"

/* Its --kind; or else the program's name and, for a program that only runs another, that one's too:
 * "gzip", "python3 report.py", "sh ffmpeg". The caller frees it. */
char *kind_of(const Spec *spec);
