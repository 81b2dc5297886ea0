/* A job as its submitter describes it. One table of fields serves the command's options, batch lines, the
 * bus and the store, so all of them accept and refuse the same things. */
#pragma once

#include "base/time.h"
#include "core/model.h"
#include "format/earlier.h"
#include "format/json.h"

#define SPEC_LABEL_MAX 1024             /* bytes in a subject, account, kind, name or key */
#define SPEC_LINE_MAX ((size_t)8 << 20) /* bytes in one job's JSON */
#define SPEC_PRIORITY_MAX 1000          /* and its negative */
#define SPEC_CPUS_MAX 65535
#define SPEC_SLA_MAX 9
#define SPEC_RETRIES_MAX 1000
#define SPEC_OWN_SUBJECT "me" /* of a job that has conditions but names no subject */
#define SPEC_OWN_INPUT "-"    /* what the submitter had on standard input, which is in the origin */
#define SERVICE_IDLE_USEC USEC_PER_MINUTE     /* of one that names none */
#define SLEEP_LEAST_USEC (10 * USEC_PER_MSEC) /* shorter pauses are part of answering one request */
#define BATCH_JOBS_MAX 250000
#define BATCH_BYTES_MAX ((size_t)60 << 20)

/* Absent text is NULL, and an absent size or time is 0. */
typedef struct Spec {
    Strv argv;
    Strv env; /* KEY=VALUE, laid over the submitter's environment */
    Strv when;
    Strv resources; /* see format/resource.h */
    char *subject, *account, *kind, *name, *key, *pool;
    char *host;             /* of a fleet, and the only one that may run it */
    char *chdir;            /* if relative, then to the submitter's directory */
    char *result;           /* if relative, then to the job's directory */
    char *input;            /* likewise, or SPEC_OWN_INPUT */
    char *output, *error;   /* likewise; see format/output_path.h */
    char *notify, *cleanup; /* shell text, so nothing may be substituted into it */
    char *notify_on;        /* see format/notify_on.h */
    int64_t priority, cpus, retries, sla;
    int64_t memory_bytes;
    int64_t bandwidth; /* bytes a second */
    usec_t estimate_usec, expect_usec, timeout_usec;
    char *timeout_signal; /* see format/signal.h */
    usec_t begin_at;      /* on the wall clock */
    usec_t delay_usec;    /* the agent turns it into begin_at */
    char *retry_delay;    /* see format/start_time.h */
    bool hold;
    Earlier after[DEPENDENCY_COUNT];
    Earlier after_each; /* the agent adds its counterparts in these arrays to each task's --after */
    char *array;        /* see format/array.h; its tasks have the next two instead */
    int64_t array_id, array_index; /* the id is 0 unless it is a task */
    bool must_finish, delegate;
    bool local;    /* it stays out of the fleet */
    bool append;   /* to the output and error files, at the first attempt too */
    bool has_cpus; /* `cpus` was given, if only as 1 */
    Preempt preempt;
    JobClass class;

    char *service; /* its name, if it is one; the rest is only for services */
    char *health;  /* see format/health.h */
    Strv listen;   /* see format/listen_address.h */
    usec_t idle_usec, stop_after_usec;
} Spec;

#define SPEC_INIT ((Spec){.cpus = 1})

void spec_clear(Spec *spec);
Spec spec_copy(const Spec *spec);

typedef enum SpecType {
    SPEC_TYPE_ARGV,
    SPEC_TYPE_ENV,
    SPEC_TYPE_RESOURCES,
    SPEC_TYPE_ADDRESSES,
    SPEC_TYPE_CONDITIONS,
    SPEC_TYPE_LABEL,
    SPEC_TYPE_PATH,
    SPEC_TYPE_SCRIPT,
    SPEC_TYPE_INTEGER,
    SPEC_TYPE_SIZE,
    SPEC_TYPE_DURATION,
    SPEC_TYPE_MOMENT,
    SPEC_TYPE_IDS,
    SPEC_TYPE_FLAG,
    SPEC_TYPE_PREEMPT,
    SPEC_TYPE_CLASS,
} SpecType;

/* What may have a field. */
typedef enum SpecUse {
    SPEC_USE_JOB,
    SPEC_USE_BOTH,
    SPEC_USE_SERVICE,
} SpecUse;

/* To follow an option's name. */
#define SPEC_NOT_FOR_SERVICE "is for jobs, and means nothing for a service"
#define SPEC_ONLY_FOR_SERVICE "is only for a service; see `nigh help service add`"

/* A field as an option of the command, a key of the record and a line of `nigh show`. */
typedef struct SpecOption {
    const char *name;
    const char *value; /* what --help calls its value; NULL for a flag */
    const char *help;  /* NULL if no command takes it as an option */
    SpecType type;
    const char *record_key; /* NULL if the record leaves it out, or has it in a form of its own */
    const char *label;      /* likewise for `nigh show` */
    SpecUse use;
    /* Unless these say otherwise, `nigh set` may change it until the job starts. */
    bool fixed;         /* never */
    bool while_started; /* afterwards too */
    bool planned;       /* not for a workflow's job, whose plan counts on it */
    bool uses_groups;   /* only with the job's groups, since it has something read or run */
} SpecOption;

/* NULL past the last. */
const SpecOption *spec_option(size_t index);
bool spec_has_option(const char *name);

/* Sets a field from a long option's name, without dashes, and its text (NULL for a flag). */
int spec_set_option(Spec *spec, const char *option, const char *text, Error *error);

/* Makes its time conditions absolute, by this process's time zone. `now` is on the wall clock. */
void spec_pin_times(Spec *spec, usec_t now);

/* Puts this process's user in place of %u in its files' names, which the agent cannot. */
void spec_pin_user(Spec *spec);

bool spec_has_dependencies(const Spec *spec);

/* Refuses a spec that has no program to run, or has options of both a job and a service. */
int spec_check(const Spec *spec, Error *error);

/* Reads a batch line's object over whatever the spec holds, and checks the result. */
int spec_read(Spec *spec, const json_t *object, Error *error);
/* The same from text. */
int spec_parse(Spec *spec, const char *text, size_t size, Error *error);
/* A batch line that reads back to the same spec. Defaults are left out. */
json_t *spec_to_json(const Spec *spec);

/* Sets every option that has a record key, to null if it is absent. */
void spec_describe(const Spec *spec, json_t *record);

/* Refuses an empty or overlong subject, kind, name or key. */
int label_check(const char *label, Error *error);
int service_name_check(const char *name, Error *error);
