/* sinfo. Each pool is a partition of the one node. */
#include <inttypes.h>

#include "slurm/command.h"
#include "slurm/flags.h"
#include "slurm/layout.h"
#include "slurm/node.h"

#define FORMAT_USUAL "%9P %.5a %.10l %.6D %.6t %N"
#define FORMAT_SUMMARY "%9P %.5a %.10l %.16F %N"
#define FORMAT_LONG "%9P %.5a %.10l %.10s %.4r %.8h %.10g %.6D %.11T %N"
#define FORMAT_REASONS "%20E %9u %19H %N"
#define FORMAT_NODES "%N %.6D %.9P %6t"
#define FORMAT_NODES_LONG "%N %.6D %.9P %.11T %4c %.8z %.6m %.8d %.6w %.8f %20E"

enum {
    LETTERS,
    WORDS,
    LONG,
    SUMMARY,
    NODES,
    NO_HEADER,
    PARTITIONS,
    HOSTS,
    STATES,
    REASONS
};

static const Flag flags[] = {
    {"format", 'o', "FORMAT", LETTERS, "such as '%P %C %G'"},
    {"Format", 'O', "FIELDS", WORDS, "such as Partition,CPUsState,GresUsed"},
    {"long", 'l', NULL, LONG, "show more"},
    {"summarize", 's', NULL, SUMMARY},
    {"Node", 'N', NULL, NODES, "begin with the host"},
    {"noheader", 'h', NULL, NO_HEADER, "leave out the headings"},
    {"partition", 'p', "POOLS", PARTITIONS, "only these pools"},
    {"nodes", 'n', "HOSTS", HOSTS},
    {"states", 't', "STATES", STATES, "only those that are idle, mix, alloc or drain"},
    {"list-reasons", 'R', NULL, REASONS, "show the host only if it is being drained"},
    {"all", 'a', NULL, FLAG_IGNORED},
    {"clusters", 'M', "NAMES", FLAG_IGNORED},
    {"exact", 'e', NULL, FLAG_IGNORED},
    {"local", 0, NULL, FLAG_IGNORED},
    {"noconvert", 0, NULL, FLAG_IGNORED},
    {"responding", 'r', NULL, FLAG_IGNORED},
    {"sort", 'S', "LETTERS", FLAG_IGNORED},
    {"json", 0, NULL, FLAG_REFUSED, "use `nigh pool list --json`"},
    {},
};

typedef enum PoolField {
    POOL_FIXED, /* it is the same on any host */
    POOL_NAME,
    POOL_MARKED_NAME,
    POOL_CLUSTER,
    POOL_HOST,
    POOL_STATE,
    POOL_STATE_CODE,
    POOL_CPUS,
    POOL_CPU_COUNTS,
    POOL_CPU_LAYOUT,
    POOL_NODE_COUNTS,
    POOL_BUSY_OR_IDLE,
    POOL_MEMORY,
    POOL_USED_MEMORY,
    POOL_FREE_MEMORY,
    POOL_LOAD,
    POOL_REASON,
    POOL_GRES,
    POOL_GRES_USED,
} PoolField;

static const FieldName fields[] = {
    {'P', "Partition", "PARTITION", POOL_MARKED_NAME},
    {'R', "PartitionName", "PARTITION", POOL_NAME},
    {'V', "Cluster", "CLUSTER", POOL_CLUSTER},
    {'N', "NodeList", "NODELIST", POOL_HOST},
    {'n', "NodeHost", "HOSTNAMES", POOL_HOST},
    {'o', "NodeAddr", "NODE_ADDR", POOL_HOST},
    {'T', "StateLong", "STATE", POOL_STATE},
    {'t', "StateCompact", "STATE", POOL_STATE_CODE},
    {'c', "CPUs", "CPUS", POOL_CPUS},
    {'X', "Sockets", "SOCKETS", POOL_CPUS},
    {'C', "CPUsState", "CPUS(A/I/O/T)", POOL_CPU_COUNTS},
    {'z', "SocketCoreThread", "S:C:T", POOL_CPU_LAYOUT},
    {'F', "NodeAIOT", "NODES(A/I/O/T)", POOL_NODE_COUNTS},
    {'A', "NodeAI", "NODES(A/I)", POOL_BUSY_OR_IDLE},
    {'m', "Memory", "MEMORY", POOL_MEMORY},
    {0, "AllocMem", "ALLOCMEM", POOL_USED_MEMORY},
    {'e', "FreeMem", "FREE_MEM", POOL_FREE_MEMORY},
    {'O', "CPUsLoad", "CPU_LOAD", POOL_LOAD, "N/A"},
    {'G', "Gres", "GRES", POOL_GRES, "(null)"},
    {0, "GresUsed", "GRES_USED", POOL_GRES_USED, "(null)"},
    {'a', "Available", "AVAIL", POOL_FIXED, "up"},
    {'D', "Nodes", "NODES", POOL_FIXED, "1"},
    {'d', "Disk", "TMP_DISK", POOL_FIXED, "0"},
    {'E', "Reason", "REASON", POOL_REASON},
    {'H', "TimeStamp", "TIMESTAMP", POOL_FIXED, "Unknown"},
    {'u', "User", "USER", POOL_FIXED, "Unknown"},
    {'f', "Features", "AVAIL_FEATURES", POOL_FIXED, "(null)"},
    {'b', "features_act", "ACTIVE_FEATURES", POOL_FIXED, "(null)"},
    {'g', "Groups", "GROUPS", POOL_FIXED, "all"},
    {'h', "OverSubscribe", "OVERSUBSCRIBE", POOL_FIXED, "NO"},
    {'l', "Time", "TIMELIMIT", POOL_FIXED, "infinite"},
    {'L', "DefaultTime", "DEFAULTTIME", POOL_FIXED, "n/a"},
    {'p', "PriorityTier", "PRIO_TIER", POOL_FIXED, "1"},
    {'r', "Root", "ROOT", POOL_FIXED, "no"},
    {'s', "Size", "JOB_SIZE", POOL_FIXED, "1"},
    {'w', "Weight", "WEIGHT", POOL_FIXED, "1"},
    {'Y', "Cores", "CORES", POOL_FIXED, "1"},
    {'Z', "Threads", "THREADS", POOL_FIXED, "1"},
    {},
};

typedef struct Partition {
    const Node *node;
    const json_t *pool;
} Partition;

static char *pool_field(const void *object, int field) {
    const Partition *partition = object;
    const Node *node = partition->node;
    const json_t *pool = partition->pool;
    int64_t slots = number_at(pool, "slots"), used = MIN(number_at(pool, "slots_used"), slots);
    bool drains = flag_at(node->status, "draining");
    double load;
    switch ((PoolField)field) {
    case POOL_FIXED:
        break;
    case POOL_NAME:
    case POOL_MARKED_NAME:
        return string_format("%s%s", text_at(pool, "name"),
                             field == POOL_MARKED_NAME && pool == node_pool(node, NULL) ? "*" : "");
    case POOL_CLUSTER:
        return string_copy(CLUSTER_NAME);
    case POOL_HOST:
        return string_copy(node_name());
    case POOL_STATE:
        return string_copy(drains         ? used > 0 ? "draining" : "drained"
                           : used == 0    ? "idle"
                           : used < slots ? "mixed"
                                          : "allocated");
    case POOL_STATE_CODE:
        return string_copy(drains         ? used > 0 ? "drng" : "drain"
                           : used == 0    ? "idle"
                           : used < slots ? "mix"
                                          : "alloc");
    case POOL_CPUS:
        return string_format("%" PRId64, slots);
    case POOL_CPU_COUNTS:
        return string_format("%" PRId64 "/%" PRId64 "/%" PRId64 "/%" PRId64, used, drains ? 0 : slots - used,
                             drains ? slots - used : 0, slots);
    case POOL_CPU_LAYOUT:
        return string_format("%" PRId64 ":1:1", slots);
    case POOL_NODE_COUNTS:
        return string_format("%d/%d/%d/1", used > 0, used == 0 && !drains, used == 0 && drains);
    case POOL_BUSY_OR_IDLE:
        return string_format("%d/%d", used > 0, used == 0 && !drains);
    case POOL_MEMORY:
        return string_format("%" PRId64, number_at(pool, "memory_bytes") >> 20 ?: node_memory_mib(node));
    case POOL_USED_MEMORY:
        return string_format("%" PRId64, number_at(node->status, "memory_used_bytes") >> 20);
    case POOL_REASON:
        return string_copy(drains ? "nigh drain" : "none");
    case POOL_FREE_MEMORY:
        return string_format("%" PRId64, node_free_mib());
    case POOL_LOAD:
        return getloadavg(&load, 1) == 1 ? string_format("%.2f", load) : NULL;
    case POOL_GRES:
    case POOL_GRES_USED:
        return node_gres(node, field == POOL_GRES ? "count" : "used", false);
    }
    return NULL;
}

static bool is_chosen(const Partition *partition, char *const *given) {
    CLEANUP(freep)
    char *state = pool_field(partition, POOL_STATE), *code = pool_field(partition, POOL_STATE_CODE);
    if (given[REASONS])
        return flag_at(partition->node->status, "draining") &&
               partition->pool == node_pool(partition->node, NULL);
    return !flag_at(partition->pool, "reserve") && (!given[HOSTS] || node_is_in(given[HOSTS])) &&
           (!given[PARTITIONS] || list_has(given[PARTITIONS], text_at(partition->pool, "name"))) &&
           (!given[STATES] || strcasestr(given[STATES], state) || strcasestr(given[STATES], code) ||
            strcasecmp(given[STATES], "all") == 0);
}

static int choose_layout(char *const *given, Layout *layout, Error *error) {
    if (given[WORDS])
        return layout_parse_names(given[WORDS], fields, layout, error);
    const char *preset = given[REASONS] ? FORMAT_REASONS : given[SUMMARY] ? FORMAT_SUMMARY
                         : given[NODES] ? given[LONG] ? FORMAT_NODES_LONG : FORMAT_NODES
                         : given[LONG]  ? FORMAT_LONG
                                        : getenv("SINFO_FORMAT") ?: FORMAT_USUAL;
    return layout_parse_letters(given[LETTERS] ?: preset, fields, layout, error);
}

/* In the usual formats, names are never cut. */
static void widen(Layout *layout, const Node *node) {
    for (Column *column = layout->columns; column < layout->columns + layout->count; column++) {
        int field = column->name ? column->name->field : POOL_FIXED;
        if (field == POOL_HOST && *column->suffix)
            column->width = (int)MAX(strlen(node_name()), strlen(column->name->heading));
        for (size_t i = 0; field == POOL_MARKED_NAME && i < json_array_size(node->pools); i++)
            column->width =
                MAX(column->width, (int)strlen(text_at(json_array_get(node->pools, i), "name")) + 1);
    }
}

int sinfo_main(Client *client, char **arguments) {
    CLEANUP(given_clear) Given given = {};
    CLEANUP(layout_clear) Layout layout = {};
    CLEANUP(node_clear) Node node = {};
    char *const *values = given.values;
    Error error;
    int r = flags_parse(&(Syntax){"sinfo [OPTION...]", {flags}}, arguments, &given, &error);
    if (r != 0)
        return r > 0 ? EXIT_SUCCESS : say_failure(&error);
    if (choose_layout(values, &layout, &error) < 0 || node_load(client, &node, &error) < 0)
        return say_failure(&error);
    if (!values[LETTERS] && !values[WORDS] && !getenv("SINFO_FORMAT"))
        widen(&layout, &node);
    if (!values[NO_HEADER] && values[LONG])
        fputs(ctime(&(time_t){time(NULL)}), stdout);
    if (!values[NO_HEADER])
        layout_print(&layout, NULL, NULL, stdout);
    for (size_t i = 0; i < json_array_size(node.pools); i++) {
        Partition partition = {&node, json_array_get(node.pools, i)};
        if (is_chosen(&partition, values))
            layout_print(&layout, pool_field, &partition, stdout);
    }
    return EXIT_SUCCESS;
}
