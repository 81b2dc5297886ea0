/* The options at the head of a batch script for Slurm.
 *
 * A directive is a line that begins with #SBATCH, before the first line that is neither blank nor a comment.
 * Its words are divided by white space. Quotes and backslashes hold a word together, and # ends the line. */
#pragma once

#include "base/lines.h"
#include "base/strv.h"

#define DIRECTIVE_MARK "#SBATCH"
#define SCRIPT_BYTES_MAX ((size_t)4 << 20) /* as in Slurm */

/* Refuses what could not run as it is: an empty file, one with NUL bytes, DOS line breaks or a byte order
 * mark, and one without #! */
int directives_check_script(const char *text, size_t size, Error *error);
/* Adds the words of all directives. An error begins with `line N`. */
int directives_read(const char *text, size_t size, Strv *words, Error *error);
/* The number of the first line in the head that begins with the mark, or 0. The text may be cut short, and
 * need not be fit to run. */
size_t directives_find(const char *text, size_t size, const char *mark);
