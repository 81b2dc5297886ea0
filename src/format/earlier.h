/* What one of the --after options names. */
#pragma once

#include "base/error.h"
#include "base/strv.h"
#include "format/ids.h"

#define EARLIER_MAX 100000

/* The agent turns the names into ids when it accepts the job. */
typedef struct Earlier {
    JobIds ids; /* of jobs and arrays */
    Strv names; /* of tasks, such as 12_3, of ranges, such as 1-5, and of lines of the same batch */
} Earlier;

/* The option of each Dependency. */
extern const char *const dependency_options[DEPENDENCY_COUNT];

static inline size_t earlier_count(const Earlier *earlier) {
    return earlier->ids.count + earlier->names.count;
}

void earlier_clear(Earlier *earlier);
Earlier earlier_copy(const Earlier *earlier);
/* Ids, ranges and tasks, divided by commas or white space, so that `--after "$(nigh submit --batch FILE)"`
 * works. With `in_line`, any other text is the name of a line. */
int earlier_add(Earlier *earlier, const char *text, bool in_line, Error *error);
json_t *earlier_to_json(const Earlier *earlier);
