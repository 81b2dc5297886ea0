#include <inttypes.h>

#include "cli/record.h"
#include "cli/request.h"
#include "core/account.h"
#include "format/output.h"

static const TableColumn columns[] = {
    {"ACCOUNT", .shrinks = true}, {"USER", .optional = true, .shrinks = true},
    {"WEIGHT", .right = true},    {"CAP", .right = true, .optional = true},
    {"QUEUED", .right = true},    {"RUNNING", .right = true},
    {"FROZEN", .right = true},
};

static void print_accounts(const json_t *accounts) {
    if (json_array_size(accounts) == 0) {
        puts("No account has unfinished jobs, a weight or a cap.");
        return;
    }
    CLEANUP(table_freep) Table *table = table_new(columns, COUNT_OF(columns));
    for (size_t i = 0; i < json_array_size(accounts); i++) {
        const json_t *account = json_array_get(accounts, i);
        int64_t cap = record_integer(account, "running_max");
        CLEANUP(freep) char *cap_text = cap > 0 ? string_format("%" PRId64, cap) : NULL;
        table_add(table, COLOUR_NONE, record_text(account, "name"));
        table_add(table, COLOUR_NONE, record_is_own(account) ? NULL : record_text(account, "user"));
        table_add_format(table, COLOUR_NONE, "%" PRId64, record_integer(account, "weight"));
        table_add(table, COLOUR_NONE, cap_text);
        for (int state = JOB_QUEUED; state <= JOB_FROZEN; state++)
            table_add_format(table, COLOUR_NONE, "%" PRId64, record_integer(account, job_state_names[state]));
    }
    output_table(table);
}

static int account_list(Invocation *invocation) {
    return command_list(invocation, "ListAccounts", NULL, "accounts", print_accounts);
}

static int account_set(Invocation *invocation) {
    const char *weight = invocation_option(invocation, "weight"),
               *running = invocation_option(invocation, "running");
    if (!weight && !running)
        return refuse("give --weight or --running");
    int64_t weight_number = 0, running_number = 0;
    Error error;
    if (weight && parse_integer(weight, 1, ACCOUNT_WEIGHT_MAX, &weight_number, &error) < 0)
        return refuse("--weight: %s", error.message);
    if (running && strcasecmp(running, "none") != 0 &&
        parse_integer(running, 1, INT32_MAX, &running_number, &error) < 0)
        return refuse("--running: %s, or none", error.message);

    json_auto_t *request = must(json_object()), *reply = NULL;
    json_put_bytes(request, "name", invocation->words.items[0]);
    if (weight)
        json_object_set_new(request, "weight", json_integer(weight_number));
    if (running)
        json_object_set_new(request, "running_max",
                            running_number > 0 ? json_integer(running_number) : json_null());
    if (client_call(&invocation->client, "SetAccount", request, &reply, &error) < 0)
        return fail(&error);
    if (invocation->json)
        output_json(reply);
    return EXIT_SUCCESS;
}

const Command account_set_command = {
    .name = "account set",
    .arguments = "NAME",
    .summary = "Set an account's weight, or limit its running jobs",
    .details = "An account is a group of your jobs, such as one customer's. A job joins one\n"
               "with --account; you need not create it first. Accounts with waiting jobs share\n"
               "your slot time in proportion to their weights.\n",
    .options = OPTIONS({"weight", "N", "its share of your slot time, 1 (default) to 10000"},
                       {"running", "N", "limit its running and frozen jobs to N (default: none)"}),
    .examples = "nigh account set acme --weight 3 --running 2\n",
    .min_words = 1,
    .max_words = 1,
    .run = account_set,
};

const Command account_list_command = {
    .name = "account list",
    .arguments = "",
    .summary = "List your accounts, with their weights, caps and jobs",
    .details = "`nigh bill --by account` shows what each has used.\n",
    .examples = "nigh account list\n",
    .run = account_list,
};
