/* A job with declared parameters, and how values become its arguments and variables. */
#pragma once

#include "format/spec.h"

#define TEMPLATE_NAME_MAX 64 /* and that of a trigger or a parameter */
#define TEMPLATE_BYTES_MAX ((size_t)64 << 10)
#define TEMPLATE_PARAMETERS_MAX 32
#define PARAMETER_BYTES_DEFAULT 256
#define PARAMETER_BYTES_MAX 16384
#define TEMPLATE_ARGUMENTS_BYTES_MAX ((size_t)512 << 10) /* once they are filled in */

typedef struct Parameter {
    char *name;
    char *type;    /* text:80, integer:1..9, choice:a,b or pattern:[a-z]+ */
    char *initial; /* NULL if a value must be given */
    bool dash;     /* text may begin with one */
} Parameter;

typedef struct Template {
    Spec spec;
    Parameter parameters[TEMPLATE_PARAMETERS_MAX];
    size_t count;
    json_t *allowed; /* to a token that starts it; see format/start_options.h */
} Template;

void template_clear(Template *template);

/* {"job": a batch line, "parameters": {NAME: {"type", "default", "dash"}}, "allow"}. The caller clears it,
 * even after a failure. */
int template_read(Template *template, const json_t *object, Error *error);

/* Refuses a placeholder in --result, --name or --account that is not declared. template_fill() takes one as
 * text. */
int template_check_labels(const Template *template, Error *error);

/* Refuses a name for a template or a trigger that could not stand in a URL as it is. */
int template_name_check(const char *name, Error *error);

/* NULL, with an error, if it is not declared. */
const Parameter *template_parameter(const Template *template, const char *name, Error *error);
int parameter_check(const Parameter *parameter, const char *value, Error *error);
/* By a type alone. With no value, it judges only the type. */
int parameter_check_type(const char *type, const char *value, Error *error);

/* Checks the values, {NAME: VALUE} or NULL, and puts them into the template's spec. */
int template_fill(Template *template, const json_t *given, Error *error);

/* Whether it was filled in with values. */
bool spec_has_parameters(const Spec *spec);

/* What is between the braces of a word such as {name} or {env.load}, or else NULL. The caller frees it. */
char *placeholder_name(const char *word);
/* Sets NIGH_<GROUP>_<NAME>, in capitals and with _ for punctuation. */
void spec_put_variable(Spec *spec, const char *group, const char *name, const char *value);
