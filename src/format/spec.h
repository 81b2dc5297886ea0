/* A job as its submitter describes it. One table of fields serves the command's options, batch lines, the
 * bus and the store, so all of them accept and refuse the same things. */
#pragma once

#include "base/time.h"
#include "core/model.h"
#include "format/ids.h"
#include "format/json.h"

#define SPEC_LABEL_MAX 1024             /* bytes in a subject, account, kind, name or key */
#define SPEC_DEPENDENCIES_MAX 100000    /* ids in `after`, and in `after-any` */
#define SPEC_LINE_MAX ((size_t)8 << 20) /* bytes in one job's JSON */
#define SPEC_PRIORITY_MAX 1000          /* and its negative */
#define SPEC_CPUS_MAX 65535
#define SPEC_SLA_MAX 9
#define SPEC_RETRIES_MAX 1000
#define SPEC_OWN_SUBJECT "me" /* of a job that has conditions but names no subject */
#define SPEC_OWN_INPUT "-"    /* what the submitter had on standard input, which is in the origin */
#define BATCH_JOBS_MAX 250000
#define BATCH_BYTES_MAX ((size_t)60 << 20)

/* Absent text is NULL, and an absent size or time is 0. */
typedef struct Spec {
    Strv argv;
    Strv env; /* KEY=VALUE, laid over the submitter's environment */
    Strv when;
    Strv resources; /* see format/resource.h */
    char *subject, *account, *kind, *name, *key, *pool;
    char *chdir;            /* if relative, then to the submitter's directory */
    char *result;           /* if relative, then to the job's directory */
    char *input;            /* likewise, or SPEC_OWN_INPUT */
    char *notify, *cleanup; /* shell text, so nothing may be substituted into it */
    int64_t priority, cpus, retries, sla;
    int64_t memory_bytes;
    int64_t bandwidth; /* bytes a second */
    usec_t estimate_usec, expect_usec, timeout_usec;
    JobIds after, after_any;
    bool must_finish, delegate;
    Preempt preempt;
    JobClass class;
} Spec;

#define SPEC_INIT ((Spec){.cpus = 1})

void spec_clear(Spec *spec);
Spec spec_copy(const Spec *spec);

/* A field as an option of the command. */
typedef struct SpecOption {
    const char *name;
    const char *value; /* what --help calls its value; NULL for a flag */
    const char *help;
    bool fixed; /* once the job is submitted */
} SpecOption;

/* NULL past the last. */
const SpecOption *spec_option(size_t index);
bool spec_has_option(const char *name);

/* Sets a field from a long option's name, without dashes, and its text (NULL for a flag). */
int spec_set_option(Spec *spec, const char *option, const char *text, Error *error);

/* Makes its time conditions absolute, by this process's time zone. `now` is on the wall clock. */
void spec_pin_times(Spec *spec, usec_t now);

/* Refuses a spec that has no program to run. */
int spec_check(const Spec *spec, Error *error);

/* Reads a batch line's object over whatever the spec holds, and checks the result. */
int spec_read(Spec *spec, const json_t *object, Error *error);
/* The same from text. */
int spec_parse(Spec *spec, const char *text, size_t size, Error *error);
/* A batch line that reads back to the same spec. Defaults are left out. */
json_t *spec_to_json(const Spec *spec);

/* Refuses an empty or overlong subject, kind, name or key. */
int label_check(const char *label, Error *error);
