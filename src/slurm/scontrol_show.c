/* scontrol show. */
#include <inttypes.h>

#include "format/array.h"
#include "format/spec.h"
#include "slurm/command.h"
#include "slurm/fold.h"
#include "slurm/hosts.h"
#include "slurm/job_field.h"
#include "slurm/layout.h"
#include "slurm/scontrol.h"
#include "slurm/values.h"

#define UNSET "(null)"

/* In the order that Slurm has them. A key that begins with \n begins a line. */
static const struct {
    const char *key;
    JobField field;
    const char *absent; /* NULL leaves it out */
} job_keys[] = {
    {"JobId", FIELD_RAW_ID},
    {" ArrayJobId", FIELD_ARRAY_ID},
    {" ArrayTaskId", FIELD_ARRAY_INDEX},
    {" JobName", FIELD_NAME, UNSET},
    {"\nUserId", FIELD_USER_AND_UID},
    {" GroupId", FIELD_GROUP_AND_GID},
    {"\nPriority", FIELD_PRIORITY},
    {" Nice", FIELD_NICE},
    {" Account", FIELD_ACCOUNT, UNSET},
    {" QOS", FIELD_QOS},
    {"\nJobState", FIELD_STATE},
    {" Reason", FIELD_REASON},
    {" Dependency", FIELD_DEPENDENCY, UNSET},
    {"\nRequeue", FIELD_MAY_REQUEUE},
    {" Restarts", FIELD_RESTARTS},
    {" BatchFlag", FIELD_IS_BATCH},
    {" ExitCode", FIELD_EXIT_CODE},
    {"\nRunTime", FIELD_ELAPSED},
    {" TimeLimit", FIELD_LIMIT, "UNLIMITED"},
    {"\nSubmitTime", FIELD_SUBMITTED},
    {" EligibleTime", FIELD_ELIGIBLE, "Unknown"},
    {"\nStartTime", FIELD_START_EXPECTED, "Unknown"},
    {" EndTime", FIELD_END_EXPECTED, "Unknown"},
    {"\nPartition", FIELD_PARTITION},
    {"\nReqNodeList", FIELD_HOST_ASKED},
    {"\nNodeList", FIELD_HOST, ""},
    {"\nBatchHost", FIELD_HOST},
    {"\nNumNodes", FIELD_ONE},
    {" NumCPUs", FIELD_CPUS},
    {" NumTasks", FIELD_TASKS},
    {" CPUs/Task", FIELD_CPUS_PER_TASK},
    {"\nTRES", FIELD_TRES},
    {"\nMinCPUsNode", FIELD_CPUS_PER_TASK},
    {" MinMemoryNode", FIELD_MEMORY},
    {"\nCommand", FIELD_COMMAND, UNSET},
    {"\nWorkDir", FIELD_DIRECTORY},
    {"\nComment", FIELD_COMMENT},
    {"\nStdErr", FIELD_ERROR},
    {"\nStdIn", FIELD_INPUT},
    {"\nStdOut", FIELD_OUTPUT},
    {"\nTresPerNode", FIELD_GRES},
};

/* Prints lines as one object's, and frees them. */
static void print_object(char *text, bool one_line) {
    for (const char *at = text; *at; at++) {
        if (*at == '\n')
            fputs(one_line ? " " : "\n   ", stdout);
        else
            putchar(*at);
    }
    fputs(one_line ? "\n" : "\n\n", stdout);
    free(text);
}

static char *describe_job(const SlurmJob *job) {
    char *text = NULL;
    size_t size;
    FILE *out = must(open_memstream(&text, &size));
    for (size_t i = 0; i < COUNT_OF(job_keys); i++) {
        CLEANUP(freep) char *value = job_field(job, (int)job_keys[i].field);
        if (!value && !job_keys[i].absent)
            continue;
        fprintf(out, "%s=", job_keys[i].key);
        cell_print(value ?: job_keys[i].absent, 0, false, '\0', out);
    }
    fclose(out);
    return text;
}

static int show_jobs(Client *client, const char *names, bool one_line) {
    CLEANUP(jobs_clear) Jobs jobs = {.skims = true};
    Error error;
    if ((names ? jobs_load_named(client, names, &jobs, &error)
               : jobs_load_current(client, STATES_ALL, &jobs, &error)) < 0)
        return say_failure(&error);
    if (jobs.count == 0)
        return names ? say_unknown_job() : puts("No jobs in the system") < 0;
    if (jobs_fold(client, &jobs, &error) < 0)
        return say_failure(&error);
    for (size_t i = 0; i < jobs.count; i++)
        print_object(describe_job(&jobs.items[i]), one_line);
    return EXIT_SUCCESS;
}

static int show_hostnames(const char *hosts) {
    CLEANUP(strv_clear) Strv names = {};
    Error error;
    if (!hosts)
        return say_error("host list is empty");
    if (hostlist_expand(hosts, &names, &error) < 0)
        return say_failure(&error);
    for (size_t i = 0; i < names.count; i++)
        puts(names.items[i]);
    return EXIT_SUCCESS;
}

static int show_partitions(const Node *node, const Hosts *hosts, const char *name, bool one_line) {
    if (name && !node_pool(node, name))
        return say_error("Partition %s not found", name);
    size_t i;
    json_t *pool;
    json_array_foreach (node->pools, i, pool) {
        if (name ? pool != node_pool(node, name) : flag_at(pool, "reserve"))
            continue;
        CLEANUP(strv_clear) Strv names = {};
        int64_t slots = 0;
        for (size_t place = 0; place < hosts->count; place++) {
            Host part;
            if (host_in_pool(&hosts->items[place], node, pool, &part)) {
                strv_push(&names, part.name);
                slots += part.slots;
            }
        }
        CLEANUP(freep) char *nodes = strv_join(&names, ",");
        print_object(
            string_format("PartitionName=%s\nAllowGroups=ALL AllowAccounts=ALL AllowQos=ALL\nDefault=%s\n"
                          "DefaultTime=NONE\nMaxNodes=1 MaxTime=UNLIMITED\nNodes=%s\n"
                          "State=UP TotalCPUs=%" PRId64 " TotalNodes=%zu",
                          text_at(pool, "name"), pool == node_pool(node, NULL) ? "YES" : "NO", nodes ?: "",
                          slots, names.count),
            one_line);
    }
    return EXIT_SUCCESS;
}

static char *describe_tres(int64_t cpus, int64_t mib, const char *gres) {
    return string_format("cpu=%" PRId64 ",mem=%s%s%s", cpus, memory_text(mib).text, gres ? "," : "",
                         gres ?: "");
}

static char *describe_host(const Node *node, const Host *host) {
    CLEANUP(strv_clear) Strv pools = {};
    for (size_t i = 0; i < json_array_size(node->pools); i++)
        if (host_in_pool(host, node, json_array_get(node->pools, i), &(Host){}))
            strv_push(&pools, text_at(json_array_get(node->pools, i), "name"));
    int64_t used = host->slots_used;
    const char *state = host->is_down        ? "DOWN+NOT_RESPONDING"
                        : used == 0          ? "IDLE"
                        : used < host->slots ? "MIXED"
                                             : "ALLOCATED";
    CLEANUP(freep) char *partitions = strv_join(&pools, ",");
    CLEANUP(freep) char *all = describe_tres(host->slots, host->memory_mib, host->gres[false][true]);
    CLEANUP(freep) char *held = describe_tres(used, host->memory_used_mib, host->gres[true][true]);
    CLEANUP(freep)
    char *memory = host->is_own ? string_format("AllocMem=%" PRId64 " FreeMem=%" PRId64,
                                                host->memory_used_mib, node_free_mib())
                                : NULL;
    return string_format("NodeName=%s CoresPerSocket=1\n"
                         "CPUAlloc=%" PRId64 " CPUTot=%" PRId64 "\n"
                         "Gres=%s\nNodeHostName=%s\n"
                         "RealMemory=%" PRId64 " %s\n"
                         "State=%s%s ThreadsPerCore=1\nPartitions=%s\nCfgTRES=%s\nAllocTRES=%s",
                         host->name, used, host->slots, host->gres[false][false] ?: UNSET, host->name,
                         host->memory_mib, memory ?: "AllocMem=N/A FreeMem=N/A", state,
                         host->is_draining ? "+DRAIN" : "", partitions, all, used > 0 ? held : "");
}

static int show_nodes(const Node *node, const Hosts *hosts, const char *names, bool one_line) {
    size_t shown = 0;
    for (const Host *host = hosts->items; host < hosts->items + hosts->count; host++) {
        if (names && !hostlist_has(names, host->name))
            continue;
        print_object(describe_host(node, host), one_line);
        shown++;
    }
    return names && shown == 0 ? say_error("Node %s not found", names) : EXIT_SUCCESS;
}

static int show_config(void) {
    printf("Configuration data as of %s\n"
           "AccountingStorageType   = accounting_storage/slurmdbd\n"
           "ClusterName             = " CLUSTER_NAME "\n"
           "DependencyParameters    = kill_invalid_depend\n"
           "MaxArraySize            = %d\n"
           "MaxJobCount             = %d\n"
           "MinJobAge               = %d sec\n"
           "SchedulerTimeSlice      = 30 sec\n"
           "SelectType              = select/cons_tres\n"
           "SLURM_VERSION           = " SLURM_RELEASE "\n"
           "SlurmctldHost[0]        = %s\n",
           date_text(time(NULL)).text, ARRAY_TASKS_MAX, BATCH_JOBS_MAX, RECENT_SECONDS, node_name());
    return EXIT_SUCCESS;
}

int scontrol_show(Client *client, char **words, bool one_line) {
    char *name = *words;
    const char *what = strsep(&name, "=");
    if (!what)
        return say_error("show what? `scontrol --help` lists the choices");
    name = name ?: words[1];
    if (abbreviates(what, "jobs", 1) || abbreviates(what, "jobid", 4))
        return show_jobs(client, name, one_line);
    if (abbreviates(what, "hostnames", 5))
        return show_hostnames(name ?: getenv("SLURM_JOB_NODELIST"));
    if (abbreviates(what, "config", 1))
        return show_config();
    bool of_node = abbreviates(what, "nodes", 1);
    if (!of_node && !abbreviates(what, "partitions", 1))
        return say_error("show %s is not supported; `scontrol --help` lists what is", what);
    CLEANUP(node_clear) Node node = {};
    CLEANUP(hosts_clear) Hosts hosts = {};
    Error error;
    if (node_load(client, &node, &error) < 0 || hosts_load(client, &node, &hosts, &error) < 0)
        return say_failure(&error);
    return of_node ? show_nodes(&node, &hosts, name, one_line)
                   : show_partitions(&node, &hosts, name, one_line);
}
