/* sinfo. Each pool is a partition. Its hosts share a line if they are alike in all that the line shows. */
#include <inttypes.h>

#include "slurm/command.h"
#include "slurm/flags.h"
#include "slurm/hosts.h"
#include "slurm/layout.h"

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
    {"Node", 'N', NULL, NODES, "give each host a line"},
    {"noheader", 'h', NULL, NO_HEADER, "leave out the headings"},
    {"partition", 'p', "POOLS", PARTITIONS, "only these pools"},
    {"nodes", 'n', "HOSTS", HOSTS},
    {"states", 't', "STATES", STATES, "only those that are idle, mix, alloc, drain or down"},
    {"list-reasons", 'R', NULL, REASONS, "show only the hosts that are down or being drained"},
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
    POOL_CPU_LAYOUT,
    POOL_MEMORY,
    POOL_USED_MEMORY,
    POOL_FREE_MEMORY,
    POOL_LOAD,
    POOL_REASON,
    POOL_GRES,
    POOL_GRES_USED,
    /* These sum up the hosts of a line. */
    POOL_HOSTS,
    POOL_NODES,
    POOL_CPU_COUNTS,
    POOL_NODE_COUNTS,
    POOL_BUSY_OR_IDLE,
} PoolField;

static const FieldName fields[] = {
    {'P', "Partition", "PARTITION", POOL_MARKED_NAME},
    {'R', "PartitionName", "PARTITION", POOL_NAME},
    {'V', "Cluster", "CLUSTER", POOL_CLUSTER},
    {'N', "NodeList", "NODELIST", POOL_HOSTS},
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
    {0, "AllocMem", "ALLOCMEM", POOL_USED_MEMORY, "N/A"},
    {'e', "FreeMem", "FREE_MEM", POOL_FREE_MEMORY, "N/A"},
    {'O', "CPUsLoad", "CPU_LOAD", POOL_LOAD, "N/A"},
    {'G', "Gres", "GRES", POOL_GRES, "(null)"},
    {0, "GresUsed", "GRES_USED", POOL_GRES_USED, "(null)"},
    {'a', "Available", "AVAIL", POOL_FIXED, "up"},
    {'D', "Nodes", "NODES", POOL_NODES},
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

/* What is allocated, idle, and neither. */
typedef struct Counts {
    int64_t busy, idle, other;
} Counts;

typedef struct Line {
    const Node *node;
    const json_t *pool;
    Host host; /* the first */
    Strv names;
    Counts cpus, nodes;
} Line;

typedef struct Lines {
    Line *items;
    size_t count;
} Lines;

static void lines_clear(Lines *lines) {
    for (size_t i = 0; i < lines->count; i++)
        strv_clear(&lines->items[i].names);
    free(lines->items);
}

static char *counts_text(Counts counts) {
    return string_format("%" PRId64 "/%" PRId64 "/%" PRId64 "/%" PRId64, counts.busy, counts.idle,
                         counts.other, counts.busy + counts.idle + counts.other);
}

static char *pool_field(const void *object, int field) {
    const Line *line = object;
    const Host *host = &line->host;
    double load;
    switch ((PoolField)field) {
    case POOL_FIXED:
        break;
    case POOL_NAME:
    case POOL_MARKED_NAME:
        return string_format("%s%s", text_at(line->pool, "name"),
                             field == POOL_MARKED_NAME && line->pool == node_pool(line->node, NULL) ? "*"
                                                                                                    : "");
    case POOL_CLUSTER:
        return string_copy(CLUSTER_NAME);
    case POOL_HOST:
        return string_copy(host->name);
    case POOL_STATE:
    case POOL_STATE_CODE:
        return string_copy(host_state(host, field == POOL_STATE_CODE));
    case POOL_CPUS:
        return string_format("%" PRId64, host->slots);
    case POOL_CPU_LAYOUT:
        return string_format("%" PRId64 ":1:1", host->slots);
    case POOL_MEMORY:
        return string_format("%" PRId64, host->memory_mib);
    case POOL_USED_MEMORY:
        return host->is_own ? string_format("%" PRId64, host->memory_used_mib) : NULL;
    case POOL_REASON:
        return string_copy(host->is_down ? "Not responding" : host->is_draining ? "nigh drain" : "none");
    case POOL_FREE_MEMORY:
        return host->is_own ? string_format("%" PRId64, node_free_mib()) : NULL;
    case POOL_LOAD:
        return host->is_own && getloadavg(&load, 1) == 1 ? string_format("%.2f", load) : NULL;
    case POOL_GRES:
    case POOL_GRES_USED:
        return string_copy(host->gres[field == POOL_GRES_USED][false]);
    case POOL_HOSTS:
        return strv_join(&line->names, ",");
    case POOL_NODES:
        return string_format("%zu", line->names.count);
    case POOL_CPU_COUNTS:
        return counts_text(line->cpus);
    case POOL_NODE_COUNTS:
        return counts_text(line->nodes);
    case POOL_BUSY_OR_IDLE:
        return string_format("%" PRId64 "/%" PRId64, line->nodes.busy, line->nodes.idle);
    }
    return NULL;
}

static bool is_chosen(const Line *line, char *const *given) {
    const Host *host = &line->host;
    if (given[REASONS])
        return (host->is_draining || host->is_down) && line->pool == node_pool(line->node, NULL);
    return !flag_at(line->pool, "reserve") && (!given[HOSTS] || hostlist_has(given[HOSTS], host->name)) &&
           (!given[PARTITIONS] || list_has(given[PARTITIONS], text_at(line->pool, "name"))) &&
           (!given[STATES] || strcasestr(given[STATES], host_state(host, false)) ||
            strcasestr(given[STATES], host->is_down ? "down" : host_state(host, true)) ||
            strcasecmp(given[STATES], "all") == 0);
}

static bool are_alike(const Layout *layout, const Line *a, const Line *b) {
    for (const Column *column = layout->columns; column < layout->columns + layout->count; column++) {
        if (!column->name || column->name->field >= POOL_HOSTS)
            continue;
        CLEANUP(freep)
        char *first = pool_field(a, column->name->field), *second = pool_field(b, column->name->field);
        if (!streq(first ?: "", second ?: ""))
            return false;
    }
    return a->pool == b->pool;
}

static void count_host(Line *line, const Host *host) {
    bool is_closed = host->is_down || host->is_draining;
    int64_t used = host->is_down ? 0 : host->slots_used;
    strv_push(&line->names, host->name);
    line->cpus.busy += used;
    *(is_closed ? &line->cpus.other : &line->cpus.idle) += host->slots - used;
    *(used > 0 ? &line->nodes.busy : is_closed ? &line->nodes.other : &line->nodes.idle) += 1;
}

static void add_host(Lines *lines, const Layout *layout, const Line *single, bool stands_alone) {
    size_t place = stands_alone ? lines->count : 0;
    while (place < lines->count && !are_alike(layout, &lines->items[place], single))
        place++;
    if (place == lines->count) {
        GROW(lines->items, lines->count);
        lines->items[lines->count++] = *single;
    }
    count_host(&lines->items[place], &single->host);
}

static Lines gather(const Node *node, const Hosts *hosts, const Layout *layout, char *const *given) {
    Lines lines = {};
    for (size_t i = 0; i < json_array_size(node->pools); i++) {
        for (const Host *host = hosts->items; host < hosts->items + hosts->count; host++) {
            Line single = {node, json_array_get(node->pools, i)};
            if (host_in_pool(host, node, single.pool, &single.host) && is_chosen(&single, given))
                add_host(&lines, layout, &single, given[NODES]);
        }
    }
    return lines;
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
static void widen(Layout *layout, const Node *node, const Hosts *hosts) {
    for (Column *column = layout->columns; column < layout->columns + layout->count; column++) {
        int field = column->name ? column->name->field : POOL_FIXED;
        for (size_t i = 0; field == POOL_HOSTS && *column->suffix && i < hosts->count; i++)
            column->width =
                MAX(column->width, (int)MAX(strlen(hosts->items[i].name), strlen(column->name->heading)));
        for (size_t i = 0; field == POOL_MARKED_NAME && i < json_array_size(node->pools); i++)
            column->width =
                MAX(column->width, (int)strlen(text_at(json_array_get(node->pools, i), "name")) + 1);
    }
}

int sinfo_main(Client *client, char **arguments) {
    CLEANUP(given_clear) Given given = {};
    CLEANUP(layout_clear) Layout layout = {};
    CLEANUP(node_clear) Node node = {};
    CLEANUP(hosts_clear) Hosts hosts = {};
    char *const *values = given.values;
    Error error;
    int r = flags_parse(&(Syntax){"sinfo [OPTION...]", {flags}}, arguments, &given, &error);
    if (r != 0)
        return r > 0 ? EXIT_SUCCESS : say_failure(&error);
    if (choose_layout(values, &layout, &error) < 0 || node_load(client, &node, &error) < 0 ||
        hosts_load(client, &node, &hosts, &error) < 0)
        return say_failure(&error);
    if (!values[LETTERS] && !values[WORDS] && !getenv("SINFO_FORMAT"))
        widen(&layout, &node, &hosts);
    if (!values[NO_HEADER] && values[LONG])
        fputs(ctime(&(time_t){time(NULL)}), stdout);
    if (!values[NO_HEADER])
        layout_print(&layout, NULL, NULL, stdout);
    CLEANUP(lines_clear) Lines lines = gather(&node, &hosts, &layout, values);
    for (size_t i = 0; i < lines.count; i++)
        layout_print(&layout, pool_field, &lines.items[i], stdout);
    return EXIT_SUCCESS;
}
