#include <ctype.h>
#include <inttypes.h>

#include "cli/record.h"
#include "cli/request.h"
#include "format/csv.h"
#include "format/output.h"

static const char *const amounts[] = {"charge", "static_charge", "gain"};

static void print_csv(const json_t *rows, const char *by) {
    printf("%s,attempts,cpu_s,charge,static_charge,gain\n", by);
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        csv_write_field(stdout, record_text(row, by) ?: "");
        printf(",%" PRId64 ",%.6f", record_integer(row, "attempts"),
               json_number_value(json_object_get(row, "cpu_s")));
        for (size_t j = 0; j < COUNT_OF(amounts); j++)
            printf(",%" PRId64, record_integer(row, amounts[j]));
        putchar('\n');
    }
}

static void add_row(Table *table, Colour colour, const char *label, const json_t *row) {
    table_add(table, colour, label);
    table_add_format(table, colour, "%" PRId64, record_integer(row, "attempts"));
    table_add(table, colour, record_duration(row, "cpu_s").text);
    for (size_t i = 0; i < COUNT_OF(amounts); i++)
        table_add_format(table, colour, "%" PRId64, record_integer(row, amounts[i]));
}

static void print_table(const json_t *bill, const char *by) {
    const json_t *rows = json_object_get(bill, "rows"), *total = json_object_get(bill, "total");
    if (json_array_size(rows) == 0) {
        puts("No charges.");
        return;
    }
    CLEANUP(freep) char *title = string_copy(by);
    for (char *letter = title; *letter; letter++)
        *letter = (char)toupper((unsigned char)*letter);
    const TableColumn columns[] = {{title, .shrinks = true},  {"ATTEMPTS", .right = true},
                                   {"CPU", .right = true},    {"CHARGE", .right = true},
                                   {"STATIC", .right = true}, {"GAIN", .right = true}};
    CLEANUP(table_freep) Table *table = table_new(columns, COUNT_OF(columns));
    for (size_t i = 0; i < json_array_size(rows); i++)
        add_row(table, COLOUR_NONE, record_text(json_array_get(rows, i), by) ?: "(none)",
                json_array_get(rows, i));
    if (json_array_size(rows) > 1)
        add_row(table, COLOUR_BOLD, "total", total);
    output_table(table);
    int64_t gain = record_integer(total, "gain");
    printf("\nRevenue: %" PRId64 " credits.", record_integer(bill, "revenue"));
    if (gain != 0)
        printf(" Users paid %" PRId64 " %s than at static prices.", imaxabs(gain),
               gain < 0 ? "more" : "less");
    putchar('\n');
}

static int bill(Invocation *invocation) {
    bool csv = invocation_option(invocation, "csv");
    if (csv && invocation->json)
        return refuse("give --csv or --json, not both");
    json_auto_t *request = must(json_object()), *reply = NULL;
    json_put_bytes(request, "from", invocation_option(invocation, "from"));
    json_put_bytes(request, "to", invocation_option(invocation, "to"));
    json_put_bytes(request, "by", invocation_option(invocation, "by"));
    Error error;
    if (client_call(&invocation->client, "Bill", request, &reply, &error) < 0)
        return fail(&error);
    complain_of_fleet(reply);
    const char *by = record_text(reply, "by");
    const json_t *rows = json_object_get(reply, "rows");
    for (size_t i = 0; streq(by, "user") && i < json_array_size(rows); i++)
        record_add_user(json_array_get(rows, i));
    if (invocation->json)
        output_json(reply);
    else if (csv)
        print_csv(rows, by);
    else
        print_table(reply, by);
    return EXIT_SUCCESS;
}

const Command bill_command = {
    .name = "bill",
    .arguments = "[OPTION...]",
    .summary = "Show what jobs have cost and what accounts have used",
    .details = "Amounts are in credits. STATIC is what the jobs would have cost at the pools'\n"
               "base prices, and GAIN is STATIC minus the actual charge. Days are in UTC. Root\n"
               "sees every user's charges.\n",
    .options = OPTIONS({"from", "DATE", "the first day, such as 2026-12-01"}, {"to", "DATE", "the last day"},
                       {"by", "KEY", "group by user (default), account, pool, host, day or month"},
                       {"csv", NULL, "print CSV, for a spreadsheet"}),
    .examples = "nigh bill --by pool\n"
                "nigh bill --from 2026-12-01 --to 2026-12-31 --csv >december.csv\n",
    .run = bill,
};
