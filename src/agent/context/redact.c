#include "agent/context/redact.h"

/* Not the empty text: a --notify command may yet put it in a path. */
#define REDACTED "erased"

/* NULL if the variable's name has not that prefix. */
static const char *value_of(const char *variable, const char *prefix) {
    const char *equals = strchr(variable, '=');
    return equals && strncmp(variable, prefix, strlen(prefix)) == 0 ? equals + 1 : NULL;
}

static bool is_among(const char *text, const Strv *values) {
    for (size_t i = 0; i < values->count; i++)
        if (streq(text, values->items[i]))
            return true;
    return false;
}

/* Keeps the first bytes of the text. */
static void redact(char **text, size_t kept) {
    CLEANUP(freep) char *old = *text;
    *text = string_format("%.*s" REDACTED, (int)kept, old);
}

static void redact_variable(char **variable, const char *value, Strv *taken) {
    strv_push(taken, value);
    redact(variable, (size_t)(value - *variable));
}

static void redact_label(char **label, const Strv *parameters) {
    for (size_t i = 0; *label && i < parameters->count; i++)
        if (strstr(*label, parameters->items[i]))
            redact(label, 0);
}

bool spec_redact_context(Spec *spec) {
    CLEANUP(strv_clear) Strv context = {}, parameters = {};
    for (size_t i = 0; i < spec->env.count; i++) {
        const char *value = value_of(spec->env.items[i], "NIGH_CONTEXT_");
        /* The record of any job that has a subject says how near that came. */
        if (value && !value_of(spec->env.items[i], "NIGH_CONTEXT_PROXIMITY="))
            redact_variable(&spec->env.items[i], value, &context);
    }
    for (size_t i = 0; i < spec->env.count; i++) {
        const char *value = value_of(spec->env.items[i], "NIGH_PARAM_");
        if (value && is_among(value, &context))
            redact_variable(&spec->env.items[i], value, &parameters);
    }
    for (size_t i = 1; i < spec->argv.count; i++)
        if (is_among(spec->argv.items[i], &parameters))
            redact(&spec->argv.items[i], 0);
    redact_label(&spec->name, &parameters);
    redact_label(&spec->account, &parameters);
    redact_label(&spec->result, &parameters);
    return context.count > 0;
}
