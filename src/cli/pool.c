#include <inttypes.h>

#include "cli/record.h"
#include "cli/request.h"
#include "format/output.h"

static const TableColumn columns[] = {
    {"POOL"},
    {"USED", .right = true},
    {"DEMAND", .right = true},
    {"SPEED", .right = true},
    {"PRICE", .right = true, .optional = true},
    {"BASE", .right = true, .optional = true},
    {"CPUS", .optional = true, .shrinks = true},
    {"QUOTA", .right = true, .optional = true},
    {"MEMORY", .right = true, .optional = true},
    {"BANDWIDTH", .right = true, .optional = true},
};

static void add_number(Table *table, const json_t *pool, const char *key) {
    double number = json_number_value(json_object_get(pool, key));
    if (number > 0)
        table_add_format(table, COLOUR_NONE, "%.10g", number);
    else
        table_add(table, COLOUR_NONE, NULL);
}

static void add_row(Table *table, const json_t *pool) {
    ShortText bandwidth = record_size(pool, "bandwidth_bytes_per_s");
    table_add_format(table, COLOUR_NONE, "%s%s", record_text(pool, "name"),
                     record_flag(pool, "reserve") ? " (reserve)" : "");
    table_add_format(table, COLOUR_NONE, "%" PRId64 "/%" PRId64, record_integer(pool, "slots_used"),
                     record_integer(pool, "slots"));
    table_add_format(table, COLOUR_NONE, "%.1f", json_number_value(json_object_get(pool, "demand")));
    add_number(table, pool, "speed");
    add_number(table, pool, "price");
    add_number(table, pool, "base_price");
    table_add(table, COLOUR_NONE, record_text(pool, "cpus"));
    add_number(table, pool, "quota");
    table_add(table, COLOUR_NONE, record_size(pool, "memory_bytes").text);
    table_add_format(table, COLOUR_NONE, "%s%s", bandwidth.text, *bandwidth.text ? "/s" : "");
}

static void print_pools(const json_t *pools) {
    CLEANUP(table_freep) Table *table = table_new(columns, COUNT_OF(columns));
    for (size_t i = 0; i < json_array_size(pools); i++)
        add_row(table, json_array_get(pools, i));
    output_table(table);
}

static int pool_list(Invocation *invocation) {
    return command_list(invocation, "ListPools", NULL, "pools", print_pools);
}

const Command pool_list_command = {
    .name = "pool list",
    .arguments = "",
    .summary = "List the pools, with their load, prices and limits",
    .details = "USED and DEMAND count slots, and DEMAND includes queued jobs. PRICE is what a\n"
               "job that starts now pays for a second of CPU time, in credits. BASE is the\n"
               "price when demand equals the number of slots.\n",
    .examples = "nigh pool list\n",
    .run = pool_list,
};
