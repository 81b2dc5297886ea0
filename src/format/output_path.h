/* The patterns in the file names of --output and --error. %u, %x and %N are pinned to their text when a job
 * is submitted, so that its file keeps one name. %j, %A and %a stay in its description, so that a rerun gets
 * files of its own. Results are the caller's to free. */
#pragma once

#include "base/error.h"
#include "core/model.h"

#define OUTPUT_WIDTH_MAX 20

typedef struct OutputNumbers {
    JobId job, array; /* a job that is in no array counts as its own */
    int64_t index;
} OutputNumbers;

/* Refuses an unknown pattern, and a name that can never be a file of the job's. */
int output_path_check(const char *path, Error *error);
/* Where the first pattern with one of these letters begins, or NULL. The path may be NULL. */
const char *output_path_find(const char *path, const char *letters);
/* How many of the folders above the file the job makes: those from the first with an id in its name, which
 * nobody could have made beforehand. The path may be NULL. */
uint32_t output_path_new_folders(const char *path);
/* Replaces one letter's patterns with the text, changed so that it stays within one visible name. `*path`
 * may be NULL. */
void output_path_pin(char **path, char letter, const char *text);
/* Does that for %u, with this process's user. It asks the name service. */
void output_path_pin_user(char **path);
/* The text as a path in which nothing is a pattern. */
char *output_path_quote(const char *text);
/* The file's name. NULL stays NULL. */
char *output_path_fill(const char *path, OutputNumbers numbers);
