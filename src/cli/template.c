#include "base/text.h"
#include "cli/record.h"
#include "cli/request.h"
#include "cli/submission.h"
#include "format/output.h"
#include "format/shell.h"
#include "host/output_check.h"

static int declare(json_t *parameters, const char *name, const char *key, json_t *value, Error *error) {
    if (json_object_set(json_object_get(parameters, name), key, value) < 0)
        return error_set(error, EINVAL, "no --param declares \"%s\"", format_excerpt(name).text);
    return 0;
}

static int read_declarations(const Invocation *invocation, json_t *parameters, Error *error) {
    const Strv *declared = invocation_repeats(invocation, "param"),
               *initial = invocation_repeats(invocation, "default"),
               *dashed = invocation_repeats(invocation, "allow-dash");
    json_auto_t *types = must(json_object()), *defaults = must(json_object());
    if (request_put_pairs(types, declared->items, declared->count, "NAME=VALUE", error) < 0)
        return error_prefix(error, -EINVAL, "--param takes NAME=TYPE, such as title=text");
    if (request_put_pairs(defaults, initial->items, initial->count, "NAME=VALUE", error) < 0)
        return error_prefix(error, -EINVAL, "--default");
    const char *name;
    json_t *value;
    json_object_foreach (types, name, value)
        json_object_set_new(parameters, name, json_pack("{sO}", "type", value));
    json_object_foreach (defaults, name, value)
        if (declare(parameters, name, "default", value, error) < 0)
            return -EINVAL;
    for (size_t i = 0; i < dashed->count; i++)
        if (declare(parameters, dashed->items[i], "dash", json_true(), error) < 0)
            return -EINVAL;
    return 0;
}

/* NAME, or NAME=BOUND. */
static json_t *read_allowances(const Invocation *invocation) {
    const Strv *given = invocation_repeats(invocation, "allow");
    json_t *allowed = must(json_object());
    for (size_t i = 0; i < given->count; i++) {
        const char *sign = strchrnul(given->items[i], '=');
        CLEANUP(freep) char *raw = must(strndup(given->items[i], (size_t)(sign - given->items[i])));
        CLEANUP(freep) char *name = text_lossy(raw), *bound = *sign ? text_lossy(sign + 1) : NULL;
        json_object_set_new(allowed, name, bound ? json_string(bound) : json_true());
    }
    return allowed;
}

/* As the values of --allow. NULL if there are none. */
static char *allowances_text(const json_t *template) {
    CLEANUP(strv_clear) Strv words = {};
    const char *name;
    json_t *bound;
    json_object_foreach (json_object_get(template, "allow"), name, bound)
        strv_push_owned(&words, json_is_string(bound) ? string_format("%s=%s", name, json_string_value(bound))
                                                      : string_copy(name));
    return strv_join(&words, "; ");
}

static const char *template_refuses(const SpecOption *option) {
    if (streq(option->name, "begin"))
        return "is one moment, and a template starts many jobs; use --delay, or `nigh trigger add --cron`";
    if (streq(option->name, "key"))
        return "is for one job, and a template starts many; give it to `nigh template start`";
    if (option->type == SPEC_TYPE_IDS && !streq(option->name, "after-each"))
        return "is for one job, and a template starts many; give it to `nigh template start`";
    if (option->type == SPEC_TYPE_IDS)
        return "is for one job, and a template starts many; use `nigh submit`";
    return streq(option->name, "array") ? "is not for a template, which starts one job at a time" : NULL;
}

/* A name with a parameter in it is not known yet. */
static int check_files(const Spec *spec, Error *error) {
    Spec known = *spec;
    known.output = strchr(spec->output ?: "", '{') ? NULL : spec->output;
    known.error = strchr(spec->error ?: "", '{') ? NULL : spec->error;
    known.name = strchr(spec->name ?: "", '{') ? NULL : spec->name;
    return output_check(&known, false, error);
}

static int template_add(Invocation *invocation) {
    json_auto_t *request = named_request(invocation), *parameters = must(json_object());
    CLEANUP(freep) char *origin = NULL;
    Error error;
    if (invocation->spec.argv.count == 0)
        return refuse("no command to run; usage: nigh template add %s", invocation->command->arguments);
    if (read_declarations(invocation, parameters, &error) < 0)
        return refuse("%s", error.message);
    if (check_files(&invocation->spec, &error) < 0 || describe_origin(&invocation->spec, &origin, &error) < 0)
        return fail(&error);
    spec_pin_user(&invocation->spec);
    json_object_update_new(request,
                           must(json_pack("{so sO so sb}", "job", spec_to_json(&invocation->spec),
                                          "parameters", parameters, "origin", json_loads(origin, 0, NULL),
                                          "replace", invocation_option(invocation, "replace") != NULL)));
    json_object_set_new(request, "allow", read_allowances(invocation));
    return command_call(invocation, "AddTemplate", request);
}

static int template_remove(Invocation *invocation) {
    json_auto_t *request = named_request(invocation);
    return command_call(invocation, "RemoveTemplate", request);
}

/* As the options that declare them. NULL if there are none. */
static char *parameters_text(const json_t *template) {
    CLEANUP(strv_clear) Strv words = {};
    const char *name;
    json_t *parameter;
    json_object_foreach (json_object_get(template, "parameters"), name, parameter) {
        const char *initial = record_text(parameter, "default");
        strv_push_owned(&words, string_format("%s=%s%s%s%s%s", name, record_text(parameter, "type"),
                                              initial ? " (default " : "", initial ?: "", initial ? ")" : "",
                                              record_flag(parameter, "dash") ? " (may begin with -)" : ""));
    }
    return strv_join(&words, "; ");
}

static void print_templates(const json_t *templates) {
    static const TableColumn columns[] = {{"TEMPLATE"}, {"PARAMETERS", .shrinks = true}};
    CLEANUP(table_freep) Table *table = table_new(columns, COUNT_OF(columns));
    for (size_t i = 0; i < json_array_size(templates); i++) {
        CLEANUP(freep) char *parameters = parameters_text(json_array_get(templates, i));
        table_add(table, COLOUR_NONE, record_text(json_array_get(templates, i), "name"));
        table_add(table, COLOUR_NONE, parameters);
    }
    output_table(table);
}

static int template_list(Invocation *invocation) {
    return command_list(invocation, "ListTemplates", NULL, "templates", print_templates);
}

static void print_template(const json_t *template) {
    json_t *job = json_object_get(template, "job"), *value;
    CLEANUP(freep) char *command = record_command(job), *parameters = parameters_text(template);
    output_fact("template", record_text(template, "name"));
    output_fact("command", command);
    output_fact("parameters", parameters);
    CLEANUP(freep) char *allowances = allowances_text(template);
    output_fact("allows", allowances);
    output_fact("directory", record_text(template, "directory"));
    const char *key;
    json_object_foreach (job, key, value) {
        if (streq(key, "argv") || strstr(key, BASE64_SUFFIX))
            continue;
        CLEANUP(strv_clear) Strv items = {};
        CLEANUP(freep)
        char *text =
            json_get_strv(job, key, &items, &(Error){}) > 0 ? shell_quote(&items) : json_print(value);
        output_fact(key, json_string_value(value) ?: text);
    }
}

static int template_show(Invocation *invocation) {
    json_auto_t *request = named_request(invocation), *template = NULL;
    Error error;
    if (client_call(&invocation->client, "ShowTemplate", request, &template, &error) < 0)
        return fail(&error);
    (invocation->json ? output_json : print_template)(template);
    return EXIT_SUCCESS;
}

static void put_start_options(const Invocation *invocation, json_t *request) {
    static const char *const dependencies[][2] = {{"after", "after"},
                                                  {"after-any", "after_any"},
                                                  {"after-failure", "after_failure"},
                                                  {"after-start", "after_start"}};
    for (const char *const *name = STRINGS("for", "key", "account", "priority", "delay"); *name; name++)
        json_put_bytes(request, *name, invocation_option(invocation, *name));
    for (size_t i = 0; i < COUNT_OF(dependencies); i++) {
        CLEANUP(freep) char *joined = strv_join(invocation_repeats(invocation, dependencies[i][0]), ",");
        json_put_bytes(request, dependencies[i][1], joined);
    }
}

static int template_start(Invocation *invocation) {
    json_auto_t *request = named_request(invocation), *values = must(json_object()), *reply = NULL;
    Error error;
    if (request_put_pairs(values, invocation->words.items + 1, invocation->words.count - 1, "NAME=VALUE",
                          &error) < 0)
        return refuse("%s", error.message);
    json_object_set(request, "parameters", values);
    put_start_options(invocation, request);
    if (client_call(&invocation->client, "StartTemplate", request, &reply, &error) < 0)
        return fail(&error);
    if (invocation->json)
        output_json(reply);
    else
        printf("%lld\n", json_integer_value(json_object_get(reply, "id")));
    return EXIT_SUCCESS;
}

const Command template_add_command = {
    .name = "template add",
    .arguments = "NAME [OPTION...] -- COMMAND [ARG...]",
    .summary = "Save a job under a name, to start it later",
    .details = "Its jobs run as you, with the environment and directory that you have now.\n"
               "A parameter's value replaces each argument that is exactly {NAME}, and {NAME}\n"
               "anywhere in --result, --output, --error, --name and --account. It is also in\n"
               "$NIGH_PARAM_<NAME>.\n"
               "The types are text[:BYTES], integer[:MIN..MAX], choice:A,B and pattern:REGEX.\n"
               "A token that starts it may set only what --allow names: account[=TYPE],\n"
               "priority[=MIN..MAX], delay[=LONGEST], or after for any kind of dependency.\n",
    .options = OPTIONS({"param", "NAME=TYPE", "declare a parameter; may be repeated"},
                       {"default", "NAME=X", "a parameter's value when none is given"},
                       {"allow-dash", "NAME", "allow that parameter's value to begin with -"},
                       {"allow", "OPTION", "let a token set that option; may be repeated"},
                       {"replace", NULL, "replace any template of that name"}),
    .examples = "nigh template add report --param month=integer:1..12 -- ./report {month}\n"
                "nigh template add build --param 'rev=pattern:[0-9a-f]{7,40}' -- ./ci {rev}\n"
                "nigh template add export --allow account --allow priority=-5..5 -- ./export\n",
    .min_words = 1,
    .max_words = 1,
    .takes_job = true,
    .refuses = template_refuses,
    .run = template_add,
};

const Command template_start_command = {
    .name = "template start",
    .arguments = "NAME [PARAMETER=VALUE...]",
    .summary = "Queue a job from a template, and print its id",
    .options = OPTIONS({"for", "SUBJECT", "who needs the result (default: the template's)"},
                       {"key", "TEXT", "if a job has this key already, print its id instead"},
                       {"account", "NAME", "run it under that account"},
                       {"priority", "N", "higher goes first, -1000 to 1000"},
                       {"delay", "TIME", "start no earlier than this long from now"},
                       {"after", "ID", "start once that job has succeeded; may be repeated"},
                       {"after-any", "ID", "start once that job has ended in any way"},
                       {"after-failure", "ID", "start only if that job ends without success"},
                       {"after-start", "ID", "start once that job has started"}),
    .examples = "nigh template start report month=7 --for alice\n",
    .min_words = 1,
    .max_words = WORDS_ANY,
    .run = template_start,
};

const Command template_list_command = {
    .name = "template list",
    .arguments = "",
    .summary = "List your templates and their parameters",
    .examples = "nigh template list --json\n",
    .run = template_list,
};

const Command template_show_command = {
    .name = "template show",
    .arguments = "NAME",
    .summary = "Show a template's command and options",
    .examples = "nigh template show report\n",
    .min_words = 1,
    .max_words = 1,
    .run = template_show,
};

const Command template_remove_command = {
    .name = "template remove",
    .arguments = "NAME",
    .summary = "Remove a template, but not the jobs that it started",
    .examples = "nigh template remove report\n",
    .min_words = 1,
    .max_words = 1,
    .run = template_remove,
};
