#include "cli/record.h"
#include "cli/request.h"
#include "format/output.h"

#define USER_COLUMN 1

static const TableColumn columns[] = {
    {"NAME"},
    [USER_COLUMN] = {"USER", .shrinks = true},
    {"SCOPES"},
    {"FOR", .optional = true, .shrinks = true},
    {"TEMPLATES", .optional = true, .shrinks = true},
    {"EXPIRES"},
};

/* An empty item stays, so that the agent refuses it rather than make a token without that limit. */
static void put_list(json_t *request, const char *key, const char *text) {
    CLEANUP(strv_clear) Strv items = {};
    CLEANUP(freep) char *copy = string_copy(text);
    for (char *rest = copy; rest;)
        strv_push(&items, strsep(&rest, ","));
    json_put_strv(request, key, &items);
}

static int token_create(Invocation *invocation) {
    if (!invocation_option(invocation, "scope"))
        return refuse("a token needs --scope, with one or more of context,read,start,control,metrics");
    json_auto_t *request = must(json_object()), *reply = NULL;
    json_put_bytes(request, "name", invocation->words.items[0]);
    json_put_bytes(request, "subject", invocation_option(invocation, "for"));
    json_put_bytes(request, "expires", invocation_option(invocation, "expires"));
    put_list(request, "scopes", invocation_option(invocation, "scope"));
    put_list(request, "templates", invocation_option(invocation, "template"));
    Error error;
    if (client_call(&invocation->client, "CreateToken", request, &reply, &error) < 0)
        return fail(&error);
    if (invocation->json)
        output_json(reply);
    else
        puts(record_text(reply, "token"));
    return EXIT_SUCCESS;
}

static void add_list(Table *table, const json_t *token, const char *key) {
    CLEANUP(strv_clear) Strv items = {};
    json_get_strv(token, key, &items, &(Error){});
    CLEANUP(freep) char *text = strv_join(&items, ",");
    table_add(table, COLOUR_NONE, text);
}

static void print_tokens(const json_t *tokens) {
    CLEANUP(table_freep) Table *table = table_new(columns, COUNT_OF(columns));
    bool has_others = false;
    for (size_t i = 0; i < json_array_size(tokens); i++) {
        const json_t *token = json_array_get(tokens, i);
        has_others |= !record_is_own(token);
        table_add(table, COLOUR_NONE, record_text(token, "name"));
        table_add(table, COLOUR_NONE, record_text(token, "user"));
        add_list(table, token, "scopes");
        table_add(table, COLOUR_NONE, record_text(token, "subject"));
        add_list(table, token, "templates");
        table_add(table, COLOUR_NONE, record_text(token, "expires_at") ?: "never");
    }
    if (!has_others)
        table_hide_column(table, USER_COLUMN);
    output_table(table);
}

static int token_list(Invocation *invocation) {
    return command_list(invocation, "ListTokens", NULL, "tokens", print_tokens);
}

static int token_revoke(Invocation *invocation) {
    json_auto_t *request = must(json_object()), *reply = NULL;
    json_put_bytes(request, "name", invocation->words.items[0]);
    const char *user = invocation_option(invocation, "user");
    Error error;
    if (user && request_put_user(request, "--user", user, &error) < 0)
        return refuse("%s", error.message);
    if (client_call(&invocation->client, "RevokeToken", request, &reply, &error) < 0)
        return fail(&error);
    if (invocation->json)
        output_json(reply);
    return EXIT_SUCCESS;
}

const Command token_create_command = {
    .name = "token create",
    .arguments = "NAME --scope SCOPES",
    .summary = "Create an access token for the HTTP gateway",
    .details = "The token is printed only this once. It acts as you, within its scopes:\n"
               "  context  set context\n"
               "  read     read jobs, logs, results, context and events\n"
               "  start    start your templates\n"
               "  control  pause, resume and cancel jobs\n"
               "  metrics  read metrics\n",
    .options = OPTIONS({"scope", "A,B", "its scopes, from the list above"},
                       {"for", "SUBJECT", "limit it to this subject and its jobs"},
                       {"template", "A,B", "let it start only these templates"},
                       {"expires", "TIME", "a duration such as 30d, or a date (default: never)"}),
    .examples = "nigh token create phone --scope context --for me\n"
                "nigh token create ci --scope start,read --template build --expires 90d\n",
    .min_words = 1,
    .max_words = 1,
    .run = token_create,
};

const Command token_list_command = {
    .name = "token list",
    .arguments = "",
    .summary = "List your tokens, without their secrets",
    .examples = "nigh token list\n",
    .run = token_list,
};

const Command token_revoke_command = {
    .name = "token revoke",
    .arguments = "NAME",
    .summary = "Revoke a token, with immediate effect",
    .options = OPTIONS({"user", "NAME", "the user who owns the token (root only)"}),
    .examples = "nigh token revoke phone\n",
    .min_words = 1,
    .max_words = 1,
    .run = token_revoke,
};
