/* The table of a Spec's fields. Only spec.c and spec_json.c use it. */
#pragma once

#include "format/spec.h"

typedef struct Field {
    SpecOption option;
    size_t offset;
    int64_t min, max;                             /* of an integer; a duration has only the first */
    int (*check)(const char *text, Error *error); /* of a label; may be NULL */
} Field;

/* A member of a Spec, as its field's type says. */
typedef union Value {
    Strv *strv;
    char **text;
    int64_t *number;
    Earlier *earlier;
    bool *flag;
    Preempt *preempt;
    JobClass *class;
} Value;

/* The first is argv, which is no option. */
extern const Field spec_fields[], *const spec_fields_end;

static inline Value field_value(const Field *field, const Spec *spec) {
    return (Value){.strv = (void *)((char *)spec + field->offset)};
}

static inline bool holds_strv(const Field *field) {
    return field->option.type <= SPEC_TYPE_CONDITIONS;
}

static inline bool holds_text(const Field *field) {
    return field->option.type == SPEC_TYPE_LABEL || field->option.type == SPEC_TYPE_PATH ||
           field->option.type == SPEC_TYPE_SCRIPT;
}

/* NULL if there is none. */
const Field *spec_field_find(const char *name);
void spec_field_clear(const Field *field, Value value);
/* A list gains an item, and any other value is replaced. */
int spec_field_set(const Field *field, Value value, const char *text, Error *error);
