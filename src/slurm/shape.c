#include "slurm/shape.h"

#include <inttypes.h>

#include "format/spec.h"
#include "slurm/values.h"

void shape_clear(Shape *shape) {
    strv_clear(&shape->resources);
}

static int blame(Error *error, JobOption key) {
    return error_prefix(error, -EINVAL, "--%s", flags_find(&sbatch_syntax, (int)key)->name);
}

static int read_count(const Given *options, JobOption key, int64_t *count, Error *error) {
    const char *text = options->values[key];
    return text && parse_integer(text, 1, SPEC_CPUS_MAX, count, error) < 0 ? blame(error, key) : 0;
}

/* NAME[:TYPE][:COUNT], where a type makes it the resource NAME-TYPE. */
static int add_resource(Shape *shape, const char *text, int64_t times, Error *error) {
    bool has_prefix = strncmp(text, "gres:", 5) == 0 || strncmp(text, "gres/", 5) == 0;
    CLEANUP(freep) char *name = string_copy(text + (has_prefix ? 5 : 0));
    char *last = strrchr(name, ':');
    int64_t count = 1;
    if (last && !last[1 + strspn(last + 1, "-0123456789")]) {
        *last = '\0';
        if (parse_integer(last + 1, 0, SPEC_CPUS_MAX, &count, error) < 0)
            return -EINVAL;
    }
    count *= times;
    if (strcspn(name, ":") == 3 && strncasecmp(name, "gpu", 3) == 0)
        shape->gpus += count;
    for (char *colon; (colon = strchr(name, ':'));)
        *colon = '-';
    if (count > 0 && strcasecmp(name, "none") != 0)
        strv_push_owned(&shape->resources, string_format("%s=%" PRId64, name, count));
    return 0;
}

static int add_resources(Shape *shape, const Given *options, JobOption key, Error *error) {
    bool of_gpus = key != JOB_GRES && key != JOB_LICENSES;
    /* The options are ways to say one thing, so the first that names GPUs holds. */
    if (of_gpus && shape->gpus > 0)
        return 0;
    CLEANUP(strv_clear) Strv items = list_split(options->values[key]);
    for (size_t i = 0; i < items.count; i++) {
        CLEANUP(freep) char *text = string_format("%s%s", of_gpus ? "gpu:" : "", items.items[i]);
        if (add_resource(shape, text, key == JOB_GPUS_PER_TASK ? shape->tasks : 1, error) < 0)
            return blame(error, key);
    }
    return 0;
}

static int read_memory(Shape *shape, const Given *options, Error *error) {
    const int64_t times[] = {1, shape->cpus, shape->gpus};
    bool is_given = false;
    for (JobOption key = JOB_MEM; key <= JOB_MEM_PER_GPU; key++) {
        if (!options->values[key])
            continue;
        if (is_given)
            return error_set(error, ERANGE, "give only one of --mem, --mem-per-cpu and --mem-per-gpu");
        is_given = true;
        if (memory_parse(options->values[key], &shape->memory_mib, error) < 0)
            return blame(error, key);
        shape->memory_mib *= MIN(times[key - JOB_MEM], SPEC_CPUS_MAX);
    }
    return 0;
}

int shape_read(const Given *options, int64_t cpus_least, Shape *ret, Error *error) {
    static const JobOption counted[] = {JOB_GRES, JOB_GPUS, JOB_GPUS_PER_NODE, JOB_GPUS_PER_TASK,
                                        JOB_LICENSES};
    CLEANUP(shape_clear) Shape shape = {.tasks = 1, .cpus_per_task = 1};
    int64_t cpus_per_gpu = 0;
    if (read_count(options, JOB_NTASKS_PER_NODE, &shape.tasks, error) < 0 ||
        read_count(options, JOB_NTASKS, &shape.tasks, error) < 0 ||
        read_count(options, JOB_CPUS_PER_TASK, &shape.cpus_per_task, error) < 0 ||
        read_count(options, JOB_CPUS_PER_GPU, &cpus_per_gpu, error) < 0)
        return -ERANGE;
    for (size_t i = 0; i < COUNT_OF(counted); i++)
        if (add_resources(&shape, options, counted[i], error) < 0)
            return -EINVAL;
    if (options->values[JOB_GPUS_PER_TASK])
        shape.gpus_per_task = shape.gpus / shape.tasks;
    shape.cpus = shape.cpus_per_task * (options->values[JOB_OVERCOMMIT] ? 1 : shape.tasks);
    shape.cpus = MAX(MAX(shape.cpus, cpus_per_gpu * shape.gpus), cpus_least);
    int r = read_memory(&shape, options, error);
    if (r < 0)
        return r;
    *ret = shape;
    shape.resources = (Strv){};
    return 0;
}
