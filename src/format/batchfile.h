/* A batch as people save it, checked and turned into the JSON Lines that the agent takes. */
#pragma once

#include "format/spec.h"

/* One job as a line, without its newline. The caller frees it. */
int batchfile_line(Spec *spec, char **ret, Error *error);

#define EACH_PLACE "{}"

typedef struct ItemList {
    const char *text;
    size_t size;
    bool nul_ended; /* then all other bytes are the items'; otherwise it is lines, as people save them */
} ItemList;

/* Sees each job as it is read, and may refuse it. */
typedef struct JobCheck {
    int (*run)(const Spec *spec, void *userdata, Error *error);
    void *userdata;
} JobCheck;

/* Lays each line over the defaults, and returns the number of jobs. Every job stays on its line, so that the
 * agent's messages fit the file. An error begins with `line N` if it has one. The caller frees the result.
 * The check may be NULL. */
int batchfile_convert(const char *text, size_t size, const Spec *defaults, const JobCheck *check, char **ret,
                      Error *error);
/* The same, with a job for each item. It takes the place of the model's arguments that are EACH_PLACE, or
 * follows them if none is. Item N is on line N. */
int batchfile_each(const ItemList *list, const Spec *model, char **ret, Error *error);
