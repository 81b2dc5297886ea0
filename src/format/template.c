#include "format/template.h"

#include <ctype.h>
#include <inttypes.h>
#include <strings.h>

#include "base/text.h"
#include "format/output_path.h"
#include "format/pattern.h"
#include "format/start_options.h"
#include "format/units.h"

#define LOWER "abcdefghijklmnopqrstuvwxyz"
#define DIGITS "0123456789"
#define NAME_BYTES LOWER "ABCDEFGHIJKLMNOPQRSTUVWXYZ" DIGITS "._-"
#define INTEGER_MAX INT64_C(1000000000000000)

void template_clear(Template *template) {
    spec_clear(&template->spec);
    for (size_t i = 0; i < template->count; i++) {
        free(template->parameters[i].name);
        free(template->parameters[i].type);
        free(template->parameters[i].initial);
    }
    template->count = 0;
    json_decref(TAKE(template->allowed));
}

int template_name_check(const char *name, Error *error) {
    if (isalnum((unsigned char)*name) && !name[strspn(name, NAME_BYTES)] && strlen(name) <= TEMPLATE_NAME_MAX)
        return 0;
    return error_set(error, EINVAL,
                     "\"%s\" is not a name: up to %d letters and digits, with . _ - among them",
                     format_excerpt(name).text, TEMPLATE_NAME_MAX);
}

/* Each judges a value by what follows the type's colon. With no value, it judges only that. */
typedef int Check(const char *detail, const char *value, Error *error);

static int check_text(const char *detail, const char *value, Error *error) {
    int64_t bytes = PARAMETER_BYTES_DEFAULT;
    if (*detail && parse_integer(detail, 1, PARAMETER_BYTES_MAX, &bytes, error) < 0)
        return error_prefix(error, -EINVAL, "the length");
    if (value && strlen(value) > (size_t)bytes)
        return error_set(error, EINVAL, "cannot be longer than %" PRId64 " bytes", bytes);
    return 0;
}

static int check_integer(const char *detail, const char *value, Error *error) {
    int64_t min = 0, max = INTEGER_MAX, number;
    const char *dots = strstr(detail, "..");
    if (*detail && !dots)
        return error_set(error, EINVAL, "expected a range, such as integer:1..10");
    CLEANUP(freep) char *first = dots ? must(strndup(detail, (size_t)(dots - detail))) : NULL;
    if (dots && (parse_integer(first, -INTEGER_MAX, INTEGER_MAX, &min, error) < 0 ||
                 parse_integer(dots + 2, min, INTEGER_MAX, &max, error) < 0))
        return error_prefix(error, -EINVAL, "the range");
    if (!value)
        return 0;
    if (parse_integer(value, min, max, &number, error) < 0)
        return -EINVAL;
    /* A program may read 010 as eight, and -0 as an option. */
    CLEANUP(freep) char *plain = string_format("%" PRId64, number);
    return streq(plain, value) ? 0 : error_set(error, EINVAL, "write it as %s", plain);
}

static int check_choice(const char *detail, const char *value, Error *error) {
    bool found = !value;
    for (const char *item = detail, *end; item; item = *end ? end + 1 : NULL) {
        end = strchrnul(item, ',');
        CLEANUP(freep) char *choice = text_trimmed(item, (size_t)(end - item));
        if (!*choice)
            return error_set(error, EINVAL, "expected words with commas between, such as choice:pdf,html");
        found = found || streq(choice, value);
    }
    return found ? 0
                 : error_set(error, EINVAL, "\"%s\" is not one of %s", format_excerpt(value).text, detail);
}

static int check_pattern(const char *detail, const char *value, Error *error) {
    if (!*detail)
        return error_set(error, EINVAL, "expected a pattern, such as pattern:[0-9a-f]{7,40}");
    int r = check_text("", value, error);
    if (r < 0 || (r = pattern_match(detail, value ?: "", error)) != 0 || !value)
        return r;
    return error_set(error, EINVAL, "\"%s\" does not match %s", format_excerpt(value).text, detail);
}

static int check_by_type(const char *type, const char *value, bool *ret_free, Error *error) {
    static const char *const names[] = {"text", "integer", "choice", "pattern", NULL};
    static Check *const checks[] = {check_text, check_integer, check_choice, check_pattern};
    const char *colon = strchrnul(type, ':');
    CLEANUP(freep) char *name = must(strndup(type, (size_t)(colon - type)));
    int index;
    if (parse_choice(name, names, &index, error) < 0 ||
        checks[index](colon + (*colon == ':'), value, error) < 0)
        return -EINVAL;
    *ret_free = checks[index] == check_text || checks[index] == check_pattern;
    return 0;
}

int parameter_check_type(const char *type, const char *value, Error *error) {
    return check_by_type(type, value, &(bool){0}, error);
}

int parameter_check(const Parameter *parameter, const char *value, Error *error) {
    bool is_free = false;
    if (check_by_type(parameter->type, value, &is_free, error) < 0)
        return error_prefix(error, -EINVAL, "parameter %s", parameter->name);
    if (value && *value == '-' && is_free && !parameter->dash)
        return error_set(error, EINVAL, "parameter %s: cannot begin with -, which could pass for an option",
                         parameter->name);
    return 0;
}

const Parameter *template_parameter(const Template *template, const char *name, Error *error) {
    for (size_t i = 0; i < template->count; i++)
        if (streq(template->parameters[i].name, name))
            return &template->parameters[i];
    error_format(error, "the template has no parameter \"%s\"", format_excerpt(name).text);
    return NULL;
}

static int read_parameter(Parameter *parameter, const char *name, const json_t *object, Error *error) {
    static const char *const keys[] = {"type", "default", "dash", NULL};
    parameter->name = string_copy(name);
    if (!islower((unsigned char)*name) || name[strspn(name, LOWER DIGITS "_")] ||
        strlen(name) > TEMPLATE_NAME_MAX)
        return error_set(error, EINVAL, "\"%s\" cannot name a parameter: use a-z, then a-z, 0-9 and _",
                         format_excerpt(name).text);
    if (json_check_keys(object, keys, error) < 0 ||
        json_get_bytes(object, "type", &parameter->type, error) < 0 ||
        json_get_bytes(object, "default", &parameter->initial, error) < 0 ||
        json_get_boolean(object, "dash", &parameter->dash, error) < 0)
        return error_prefix(error, -EINVAL, "parameter %s", name);
    if (!parameter->type)
        return error_set(error, EINVAL, "parameter %s: it needs a type", name);
    return parameter_check(parameter, parameter->initial, error);
}

char *placeholder_name(const char *word) {
    size_t length = *word == '{' && isalpha((unsigned char)word[1]) ? strspn(word + 1, NAME_BYTES) : 0;
    return length > 0 && streq(word + 1 + length, "}") ? must(strndup(word + 1, length)) : NULL;
}

/* The arguments after the first shell, through its first operand: its script, or the script's file. */
typedef struct ShellText {
    size_t first, last;
} ShellText;

static ShellText find_shell_text(const Strv *argv) {
    static const char *const shells[] = {"sh",  "bash", "dash", "ash",  "ksh",
                                         "zsh", "csh",  "tcsh", "fish", NULL};
    size_t i = 0;
    while (i < argv->count && parse_choice(basename(argv->items[i]), shells, &(int){0}, &(Error){}) < 0)
        i++;
    size_t first = ++i;
    while (i < argv->count && (*argv->items[i] == '-' || *argv->items[i] == '+')) {
        const char *option = argv->items[i];
        i += tolower((unsigned char)option[strlen(option) - 1]) == 'o' ? 2 : 1; /* -o takes a name */
    }
    return (ShellText){first, i};
}

static int check_argument(const Template *template, size_t index, ShellText shell, Error *error) {
    const char *word = template->spec.argv.items[index];
    CLEANUP(freep) char *name = placeholder_name(word);
    if (name && index == 0)
        return error_set(error, EINVAL, "%s: a parameter cannot be the program", word);
    if (name && !template_parameter(template, name, error))
        return error_set(error, EINVAL, "%s is not declared; add --param %s=text, or write {%s} for the text",
                         word, name, word);
    if (name && index >= shell.first && index <= shell.last)
        return error_set(error, EINVAL, "%s: a parameter cannot be a shell's script", word);
    for (size_t i = 0; !name && i < template->count; i++) {
        CLEANUP(freep) char *placeholder = string_format("{%s}", template->parameters[i].name);
        const char *found = strstr(word, placeholder);
        if (found && (found == word || !strchr("${", found[-1])))
            return error_set(error, EINVAL,
                             "%s must be a whole argument; a script can read the NIGH_PARAM_ variables",
                             placeholder);
    }
    return 0;
}

/* The options in which a placeholder may be part of the text. */
static const struct Label {
    const char *option;
    size_t offset;
    bool is_file, has_patterns;
} labels[] = {
    {"result", offsetof(Spec, result), .is_file = true},
    {"output", offsetof(Spec, output), .is_file = true, .has_patterns = true},
    {"error", offsetof(Spec, error), .is_file = true, .has_patterns = true},
    {"name", offsetof(Spec, name)},
    {"account", offsetof(Spec, account)},
};

static const char *label_text(const Spec *spec, const struct Label *label) {
    return *(char *const *)((const char *)spec + label->offset);
}

/* The name in the {name} with which the text begins, or else NULL. */
static char *leading_placeholder(const char *text) {
    size_t length = *text == '{' && islower((unsigned char)text[1]) ? strspn(text + 1, LOWER DIGITS "_") : 0;
    return length > 0 && text[1 + length] == '}' ? must(strndup(text + 1, length)) : NULL;
}

/* The length of the {{name}} with which the text begins, or else 0. */
static size_t leading_quotation(const char *text) {
    CLEANUP(freep) char *name = *text == '{' ? leading_placeholder(text + 1) : NULL;
    return name && text[strlen(name) + 3] == '}' ? strlen(name) + 4 : 0;
}

int template_check_labels(const Template *template, Error *error) {
    for (const struct Label *label = labels; label < labels + COUNT_OF(labels); label++)
        for (const char *c = label_text(&template->spec, label); c && *c; c += leading_quotation(c) ?: 1) {
            CLEANUP(freep) char *name = leading_placeholder(c);
            if (name && !template_parameter(template, name, error))
                return error_set(
                    error, EINVAL,
                    "--%s: {%s} is not declared; add --param %s=text, or write {{%s}} for the text",
                    label->option, name, name, name);
        }
    return 0;
}

int template_read(Template *template, const json_t *object, Error *error) {
    json_t *parameters = json_object_get(object, "parameters"), *declaration;
    Spec *spec = &template->spec;
    *spec = SPEC_INIT;
    if (spec_read(spec, json_object_get(object, "job"), error) < 0)
        return -EINVAL;
    if (spec->begin_at > 0)
        return error_set(error, EINVAL, "a template serves many jobs, so it takes a delay and no begin");
    if (spec->key || spec_has_dependencies(spec))
        return error_set(error, EINVAL, "a template serves many jobs, so it takes no key and no dependency");
    if (spec->array || spec->array_id > 0)
        return error_set(error, EINVAL, "a template starts one job at a time, so it takes no array");
    template->allowed = json_incref(json_object_get(object, "allow"));
    if (allowances_check(template->allowed, error) < 0)
        return -EINVAL;
    if (parameters && !json_is_object(parameters))
        return error_set(error, EINVAL, "\"parameters\" must be an object");
    if (json_object_size(parameters) > TEMPLATE_PARAMETERS_MAX)
        return error_set(error, E2BIG, "a template can have %d parameters", TEMPLATE_PARAMETERS_MAX);
    const char *name;
    json_object_foreach (parameters, name, declaration)
        if (read_parameter(&template->parameters[template->count++], name, declaration, error) < 0)
            return -EINVAL;
    ShellText shell = find_shell_text(&spec->argv);
    for (size_t i = 0; i < spec->argv.count; i++)
        if (check_argument(template, i, shell, error) < 0)
            return -EINVAL;
    return 0;
}

void spec_put_variable(Spec *spec, const char *group, const char *name, const char *value) {
    CLEANUP(freep) char *key = string_format("NIGH_%s_%s", group, name);
    for (char *c = key; *c; c++)
        *c = (char)(isalnum((unsigned char)*c) ? toupper((unsigned char)*c) : '_');
    strv_push_owned(&spec->env, string_format("%s=%s", key, value));
}

static int read_value(const Parameter *parameter, const json_t *given, Strv *values, Error *error) {
    CLEANUP(freep) char *scalar = json_is_integer(given) || json_is_boolean(given) ? json_print(given) : NULL;
    bool absent = !given || json_is_null(given);
    const char *value = absent ? parameter->initial : scalar ?: json_string_value(given);
    if (!value)
        return error_set(error, EINVAL, "parameter %s: %s", parameter->name,
                         absent ? "it needs a value" : "expected text or a whole number");
    strv_push(values, value);
    return parameter_check(parameter, value, error);
}

static char *fill_argument(const Template *template, const char *word, const Strv *values) {
    CLEANUP(freep) char *name = placeholder_name(word);
    if (name)
        return string_copy(
            values->items[template_parameter(template, name, &(Error){}) - template->parameters]);
    size_t length = strlen(word);
    if (length < 2 || *word != '{' || word[length - 1] != '}')
        return string_copy(word);
    CLEANUP(freep) char *inner = must(strndup(word + 1, length - 2)), *quoted = placeholder_name(inner);
    return string_copy(quoted ? inner : word);
}

/* The owner wrote the choices and the default. Any other value must stay within one name in one folder, and
 * may not make that a hidden file's. */
static int check_file_name(const Parameter *parameter, const char *option, const char *value, Error *error) {
    bool is_owners = strncasecmp(parameter->type, "choice:", strlen("choice:")) == 0 ||
                     (parameter->initial && streq(parameter->initial, value));
    if (is_owners || (*value && *value != '.' && !strchr(value, '/')))
        return 0;
    return error_set(error, EINVAL,
                     "parameter %s: it names the %s's file, so it cannot be empty, begin with . or hold /",
                     parameter->name, option);
}

static int fill_label(Template *template, const struct Label *label, const Strv *values, Error *error) {
    const char *text = label_text(&template->spec, label);
    if (!text)
        return 0;
    CLEANUP(freep) char *filled = NULL;
    size_t size = 0;
    CLEANUP(fclosep) FILE *out = must(open_memstream(&filled, &size));
    while (*text) {
        size_t quoted = leading_quotation(text);
        CLEANUP(freep) char *name = leading_placeholder(text);
        const Parameter *parameter = name ? template_parameter(template, name, &(Error){}) : NULL;
        if (quoted > 0) {
            fwrite(text + 1, 1, quoted - 2, out);
            text += quoted;
        } else if (parameter && values->items) {
            const char *value = values->items[parameter - template->parameters];
            if (label->is_file && check_file_name(parameter, label->option, value, error) < 0)
                return -EINVAL;
            CLEANUP(freep) char *plain = label->has_patterns ? output_path_quote(value) : NULL;
            fputs(plain ?: value, out);
            text += strlen(name) + 2;
        } else {
            fputc(*text++, out);
        }
    }
    fflush(out);
    return spec_set_option(&template->spec, label->option, filled, error);
}

bool spec_has_parameters(const Spec *spec) {
    for (size_t i = 0; i < spec->env.count; i++)
        if (strncmp(spec->env.items[i], "NIGH_PARAM_", strlen("NIGH_PARAM_")) == 0)
            return true;
    return false;
}

int template_fill(Template *template, const json_t *given, Error *error) {
    if (given && !json_is_null(given) && !json_is_object(given))
        return error_set(error, EINVAL, "\"parameters\" must be an object, such as {\"month\": 7}");
    const char *name;
    json_t *value;
    json_object_foreach ((json_t *)given, name, value)
        if (!template_parameter(template, name, error))
            return -EINVAL;
    CLEANUP(strv_clear) Strv values = {};
    Spec *spec = &template->spec;
    for (size_t i = 0; i < template->count; i++) {
        const Parameter *parameter = &template->parameters[i];
        if (read_value(parameter, json_object_get(given, parameter->name), &values, error) < 0)
            return -EINVAL;
        spec_put_variable(spec, "PARAM", parameter->name, values.items[i]);
    }
    for (size_t i = 0; i < COUNT_OF(labels); i++)
        if (fill_label(template, &labels[i], &values, error) < 0)
            return -EINVAL;
    size_t bytes = 0;
    for (size_t i = 0; i < spec->argv.count; i++) {
        CLEANUP(freep) char *word = spec->argv.items[i];
        spec->argv.items[i] = fill_argument(template, word, &values);
        bytes += strlen(spec->argv.items[i]);
        if (bytes > TEMPLATE_ARGUMENTS_BYTES_MAX)
            return error_set(error, E2BIG, "the arguments come to more than %s",
                             format_size(TEMPLATE_ARGUMENTS_BYTES_MAX).text);
    }
    return 0;
}
