#include "slurm/job_options.h"

#include <ctype.h>

#include "base/paths.h"
#include "slurm/command.h"

#define NO_FEATURES "the host has no features to choose by"
#define ONE_HOST "there is one host"

static const Flag shared[] = {
    {"job-name", 'J', "NAME", JOB_NAME, "the job's name"},
    {"time", 't', "TIME", JOB_TIME, "its time limit: MIN, HH:MM:SS or DAYS-HH"},
    {"ntasks", 'n', "N", JOB_NTASKS, "how many tasks it has"},
    {"ntasks-per-node", 0, "N", JOB_NTASKS_PER_NODE},
    {"tasks-per-node", 0, "N", JOB_NTASKS_PER_NODE},
    {"cpus-per-task", 'c', "N", JOB_CPUS_PER_TASK, "the slots of each task"},
    {"overcommit", 'O', NULL, JOB_OVERCOMMIT, "let the tasks share the slots of one"},
    {"exclusive", 0, "[=user]", JOB_EXCLUSIVE, "take all slots"},
    {"mem", 0, "SIZE", JOB_MEM, "its memory, in MiB or with K, G or T"},
    {"mem-per-cpu", 0, "SIZE", JOB_MEM_PER_CPU, "or the memory for each slot"},
    {"mem-per-gpu", 0, "SIZE", JOB_MEM_PER_GPU},
    {"gres", 0, "NAME:N", JOB_GRES, "take counted resources, such as gpu:1"},
    {"gpus", 'G', "N", JOB_GPUS, "the same as --gres=gpu:N"},
    {"gpus-per-node", 0, "N", JOB_GPUS_PER_NODE},
    {"gpus-per-task", 0, "N", JOB_GPUS_PER_TASK, "GPUs for each task"},
    {"cpus-per-gpu", 0, "N", JOB_CPUS_PER_GPU},
    {"licenses", 'L', "NAME:N", JOB_LICENSES, "take counted resources too"},
    {"partition", 'p', "POOL", JOB_PARTITION, "run it in that pool"},
    {"account", 'A', "NAME", JOB_ACCOUNT, "run it under that account"},
    {"dependency", 'd', "TYPE:ID", JOB_DEPENDENCY,
     "after, afterok, afternotok, afterany, aftercorr or singleton"},
    {"begin", 'b', "TIME", JOB_BEGIN, "start no sooner, such as 16:00 or now+1hour"},
    {"hold", 'H', NULL, JOB_HOLD, "wait for `scontrol release`"},
    {"nice", 0, "[=N]", JOB_NICE, "lower its priority"},
    {"signal", 0, "SIG@SECONDS", JOB_SIGNAL, "warn its steps, or with B: its script, of the time limit"},
    {"chdir", 'D', "DIR", JOB_CHDIR, "run it there"},
    {"export", 0, "LIST", JOB_EXPORT, "ALL, NONE, or variables such as ALL,A=1"},
    {"input", 'i', "FILE", JOB_INPUT, "read its input from FILE"},
    {"output", 'o', "FILE", JOB_OUTPUT, "write its output there; %j is the id, and %x the name"},
    {"error", 'e', "FILE", JOB_ERROR, "write its errors there"},
    {"open-mode", 0, "MODE", JOB_OPEN_MODE, "append or truncate"},
    {"comment", 0, "TEXT", JOB_COMMENT, "a note for listings"},
    {"mail-type", 0, "EVENTS", JOB_MAIL_TYPE, "send mail on END or FAIL"},
    {"mail-user", 0, "ADDRESS", JOB_MAIL_USER, "where to send it"},
    {"test-only", 0, NULL, JOB_TEST_ONLY, "check the options, and queue nothing"},
    {"quiet", 'Q', NULL, JOB_QUIET},
    {"qos", 'q', "NAME", JOB_QOS},
    {"nodes", 'N', "N", JOB_NODES},
    {"nodelist", 'w', "HOST", JOB_NODELIST, "run on that host of the fleet"},
    {"exclude", 'x', "HOSTS", JOB_EXCLUDE},
    {"tmp", 0, "SIZE", JOB_TMP},
    {"help", 'h', NULL, FLAG_HELP},

    {"acctg-freq", 0, "N", FLAG_IGNORED},
    {"contiguous", 0, NULL, FLAG_IGNORED},
    {"cores-per-socket", 0, "N", FLAG_IGNORED},
    {"distribution", 'm', "HOW", FLAG_IGNORED},
    {"extra-node-info", 'B', "N", FLAG_IGNORED},
    {"gpu-bind", 0, "HOW", FLAG_IGNORED},
    {"gres-flags", 0, "HOW", FLAG_IGNORED},
    {"hint", 0, "HOW", FLAG_IGNORED},
    {"mem-bind", 0, "HOW", FLAG_IGNORED},
    {"no-kill", 'k', "[=off]", FLAG_IGNORED},
    {"ntasks-per-core", 0, "N", FLAG_IGNORED},
    {"oversubscribe", 's', NULL, FLAG_IGNORED},
    {"prefer", 0, "LIST", FLAG_IGNORED},
    {"profile", 0, "WHAT", FLAG_IGNORED},
    {"propagate", 0, "[=LIMITS]", FLAG_IGNORED},
    {"sockets-per-node", 0, "N", FLAG_IGNORED},
    {"spread-job", 0, NULL, FLAG_IGNORED},
    {"switches", 0, "N", FLAG_IGNORED},
    {"threads-per-core", 0, "N", FLAG_IGNORED},
    {"time-min", 0, "TIME", FLAG_IGNORED},
    {"use-min-nodes", 0, NULL, FLAG_IGNORED},
    {"wckey", 0, "KEY", FLAG_IGNORED},

    {"bb", 0, "SPEC", FLAG_REFUSED, "there are no burst buffers"},
    {"clusters", 'M', "NAMES", FLAG_REFUSED, ONE_HOST},
    {"constraint", 'C', "LIST", FLAG_REFUSED, NO_FEATURES},
    {"container", 0, "PATH", FLAG_REFUSED, "start the container in the script"},
    {"core-spec", 'S', "N", FLAG_REFUSED, "a pool's `cpus` sets cores aside"},
    {"cpu-freq", 0, "HZ", FLAG_REFUSED, "nigh does not set frequencies"},
    {"deadline", 0, "TIME", FLAG_REFUSED, "give --time, or use `nigh submit --when time=..END`"},
    {"gid", 0, "GROUP", FLAG_REFUSED, "a job has the groups of whoever submits it"},
    {"gpu-freq", 0, "HZ", FLAG_REFUSED, "nigh does not set frequencies"},
    {"gpus-per-socket", 0, "N", FLAG_REFUSED, "give --gpus"},
    {"mincpus", 0, "N", FLAG_REFUSED, "give --cpus-per-task"},
    {"nodefile", 'F', "FILE", FLAG_REFUSED, ONE_HOST},
    {"ntasks-per-gpu", 0, "N", FLAG_REFUSED, "give --ntasks"},
    {"ntasks-per-socket", 0, "N", FLAG_REFUSED, "give --ntasks"},
    {"priority", 0, "N", FLAG_REFUSED, "give --nice"},
    {"reboot", 0, NULL, FLAG_REFUSED, "nigh does not restart the host"},
    {"reservation", 0, "NAME", FLAG_REFUSED, "there are no reservations"},
    {"uid", 0, "USER", FLAG_REFUSED, "a job runs as whoever submits it"},
    {},
};

static const Flag of_sbatch[] = {
    {"wrap", 0, "COMMAND", JOB_WRAP, "run this shell command instead of a script"},
    {"array", 'a', "INDICES", JOB_ARRAY, "run it for each index, such as 1-100%4"},
    {"parsable", 0, NULL, JOB_PARSABLE, "print only the id"},
    {"wait", 'W', NULL, JOB_WAIT, "wait for it, and exit with its status"},
    {"requeue", 0, NULL, JOB_REQUEUE},
    {"no-requeue", 0, NULL, JOB_NO_REQUEUE, "forbid `scontrol requeue`"},
    {"kill-on-invalid-dep", 0, "yes", JOB_KILL_ON_INVALID_DEP},
    {"ignore-pbs", 0, NULL, JOB_IGNORE_PBS},
    {"get-user-env", 0, "[=TIME]", FLAG_IGNORED},
    {"wait-all-nodes", 0, "N", FLAG_IGNORED},
    {"batch", 0, "LIST", FLAG_REFUSED, NO_FEATURES},
    {"export-file", 0, "FILE", FLAG_REFUSED, "give --export"},
    {},
};

static const Flag of_srun[] = {
    {"label", 'l', NULL, JOB_LABEL, "begin each line with its task's number"},
    {"pty", 0, NULL, JOB_PTY, "give it a terminal"},
    {"overlap", 0, NULL, JOB_OVERLAP, "do not wait for the CPUs of other steps"},
    {"kill-on-bad-exit", 'K', "[=0]", JOB_KILL_ON_BAD_EXIT, "end all tasks when one fails"},
    {"jobid", 0, "ID", JOB_ID},
    {"mpi", 0, "none", JOB_MPI},
    {"cpu-bind", 0, "HOW", FLAG_IGNORED},
    {"cpu_bind", 0, "HOW", FLAG_IGNORED},
    {"disable-status", 'X', NULL, FLAG_IGNORED},
    {"exact", 0, NULL, FLAG_IGNORED},
    {"preserve-env", 'E', NULL, FLAG_IGNORED},
    {"quit-on-interrupt", 0, NULL, FLAG_IGNORED},
    {"slurmd-debug", 0, "LEVEL", FLAG_IGNORED},
    {"unbuffered", 'u', NULL, FLAG_IGNORED},
    {"whole", 0, NULL, FLAG_IGNORED},
    {"epilog", 0, "FILE", FLAG_REFUSED, "run it in the script"},
    {"het-group", 0, "N", FLAG_REFUSED, "there are no heterogeneous jobs"},
    {"immediate", 'I', "[=SECONDS]", FLAG_REFUSED, "a job waits for its turn"},
    {"multi-prog", 0, NULL, FLAG_REFUSED, "let one script choose by $SLURM_PROCID"},
    {"prolog", 0, "FILE", FLAG_REFUSED, "run it in the script"},
    {"task-epilog", 0, "FILE", FLAG_REFUSED, "run it in the task"},
    {"task-prolog", 0, "FILE", FLAG_REFUSED, "run it in the task"},
    {"wait", 'W', "SECONDS", FLAG_REFUSED, "give --kill-on-bad-exit or --time"},
    {"x11", 0, "[=HOW]", FLAG_IGNORED},
    {},
};

const Syntax sbatch_syntax = {"sbatch [OPTION...] [SCRIPT [ARG...]]", {of_sbatch, shared}, true};
const Syntax srun_syntax = {"srun [OPTION...] COMMAND [ARG...]", {of_srun, shared}, true};

static const char *const launchers[] = {[SORT_BATCH] = "batch", [SORT_TASKS] = "tasks"};

void job_options_overlay(Given *options, const Given *higher) {
    /* Each of a run of options replaces the others. */
    static const int rivals[][2] = {{JOB_MEM, JOB_MEM_PER_GPU}, {JOB_GPUS, JOB_GPUS_PER_NODE}};
    for (size_t i = 0; i < COUNT_OF(rivals); i++)
        for (int key = rivals[i][0]; key <= rivals[i][1]; key++)
            for (int other = rivals[i][0]; higher->values[key] && other <= rivals[i][1]; other++)
                given_set(options, other, NULL);
    if (higher->values[JOB_REQUEUE])
        given_set(options, JOB_NO_REQUEUE, NULL);
    for (int key = 0; key < FLAG_KEYS_MAX; key++)
        if (higher->values[key])
            given_set(options, key, higher->values[key]);
    for (size_t i = 0; i < higher->words.count; i++)
        strv_push(&options->words, higher->words.items[i]);
}

Given job_options_of_environment(JobSort sort) {
    static const struct {
        int key;
        const char *for_sbatch, *for_srun;
    } variables[] = {
        {JOB_NAME, "SBATCH_JOB_NAME", "SLURM_JOB_NAME"},
        {JOB_ACCOUNT, "SBATCH_ACCOUNT", "SLURM_ACCOUNT"},
        {JOB_PARTITION, "SBATCH_PARTITION", "SLURM_PARTITION"},
        {JOB_QOS, "SBATCH_QOS", "SLURM_QOS"},
        {JOB_TIME, "SBATCH_TIMELIMIT", "SLURM_TIMELIMIT"},
        {JOB_ARRAY, "SBATCH_ARRAY_INX"},
        {JOB_NTASKS, NULL, "SLURM_NTASKS"},
        {JOB_CPUS_PER_TASK, NULL, "SRUN_CPUS_PER_TASK"},
        {JOB_OVERCOMMIT, "SBATCH_OVERCOMMIT", "SLURM_OVERCOMMIT"},
        {JOB_MEM, "SBATCH_MEM_PER_NODE"},
        {JOB_MEM_PER_CPU, "SBATCH_MEM_PER_CPU"},
        {JOB_MEM_PER_GPU, "SBATCH_MEM_PER_GPU"},
        {JOB_GRES, "SBATCH_GRES", "SLURM_GRES"},
        {JOB_GPUS, "SBATCH_GPUS"},
        {JOB_GPUS_PER_NODE, "SBATCH_GPUS_PER_NODE"},
        {JOB_GPUS_PER_TASK, "SBATCH_GPUS_PER_TASK", "SLURM_GPUS_PER_TASK"},
        {JOB_CPUS_PER_GPU, "SBATCH_CPUS_PER_GPU"},
        {JOB_EXCLUSIVE, "SBATCH_EXCLUSIVE"},
        {JOB_INPUT, "SBATCH_INPUT", "SLURM_STDINMODE"},
        {JOB_OUTPUT, "SBATCH_OUTPUT", "SLURM_STDOUTMODE"},
        {JOB_ERROR, "SBATCH_ERROR", "SLURM_STDERRMODE"},
        {JOB_OPEN_MODE, "SBATCH_OPEN_MODE", "SLURM_OPEN_MODE"},
        {JOB_EXPORT, "SBATCH_EXPORT", "SRUN_EXPORT_ENV"},
        {JOB_SIGNAL, "SBATCH_SIGNAL", "SLURM_SIGNAL"},
        {JOB_REQUEUE, "SBATCH_REQUEUE"},
        {JOB_NO_REQUEUE, "SBATCH_NO_REQUEUE"},
        {JOB_IGNORE_PBS, "SBATCH_IGNORE_PBS"},
        {JOB_WAIT, "SBATCH_WAIT"},
        {JOB_LABEL, NULL, "SLURM_LABELIO"},
        {JOB_OVERLAP, NULL, "SLURM_OVERLAP"},
        {JOB_KILL_ON_BAD_EXIT, NULL, "SLURM_KILL_BAD_EXIT"},
    };
    Given options = {};
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        const char *name = sort == SORT_BATCH ? variables[i].for_sbatch : variables[i].for_srun;
        const char *value = name ? getenv(name) : NULL;
        if (!value)
            continue;
        const Flag *flag = flags_find(sort == SORT_BATCH ? &sbatch_syntax : &srun_syntax, variables[i].key);
        if (flag->value ? *value : !streq(value, "0") && tolower((unsigned char)*value) != 'n')
            given_set(&options, flag->key, flag->value ? value : "");
    }
    return options;
}

Strv job_options_pack(JobSort sort, const Given *options) {
    Strv argv = {};
    strv_push_owned(&argv, path_beside_program(PROGRAM_NAME));
    strv_push(&argv, launchers[sort]);
    for (int key = 0; key < JOB_TRAVELLING_COUNT; key++) {
        const char *value = options->values[key];
        const Flag *flag = flags_find(sort == SORT_BATCH ? &sbatch_syntax : &srun_syntax, key);
        if (value)
            strv_push_owned(&argv, string_format("--%s%s%s", flag->name, flag->value ? "=" : "", value));
    }
    strv_push(&argv, "--");
    for (size_t i = 0; i < options->words.count; i++)
        strv_push(&argv, options->words.items[i]);
    return argv;
}

/* Not by flags_parse(): anyone can submit such a command line, and its --help must print nothing here. */
static void unpack_option(const Syntax *syntax, const char *word, Given *options) {
    size_t length = strcspn(word, "=");
    for (int key = 0; key < JOB_TRAVELLING_COUNT; key++) {
        const Flag *flag = flags_find(syntax, key);
        if (flag && length == strlen(flag->name) + 2 && strncmp(word + 2, flag->name, length - 2) == 0)
            given_set(options, key, word[length] ? word + length + 1 : "");
    }
}

JobSort job_options_unpack(const Strv *argv, Given *ret) {
    *ret = (Given){};
    JobSort sort = SORT_NATIVE;
    for (JobSort each = SORT_BATCH; argv->count > 2 && each <= SORT_TASKS; each++)
        if (streq(basename(argv->items[0]), PROGRAM_NAME) && streq(argv->items[1], launchers[each]))
            sort = each;
    size_t at = 0;
    if (sort != SORT_NATIVE) {
        for (at = 2; at < argv->count && !streq(argv->items[at], "--"); at++)
            unpack_option(sort == SORT_BATCH ? &sbatch_syntax : &srun_syntax, argv->items[at], ret);
        at++;
    }
    for (; at < argv->count; at++)
        strv_push(&ret->words, argv->items[at]);
    return sort;
}
