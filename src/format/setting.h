/* The keys of an ini section, as a table that says where each goes in a structure. */
#pragma once

#include "base/error.h"

typedef enum SettingType {
    SETTING_INTEGER,  /* int64_t */
    SETTING_NUMBER,   /* double */
    SETTING_SIZE,     /* int64_t */
    SETTING_DURATION, /* usec_t */
    SETTING_BOOLEAN,  /* bool */
    SETTING_TEXT,     /* char *, owned */
    SETTING_OTHER,    /* parsed by `parse` */
} SettingType;

typedef struct Setting {
    const char *key; /* NULL ends the table */
    SettingType type;
    size_t offset;
    int64_t min, max; /* of the first four types */
    int (*parse)(const char *text, void *field, Error *error);
} Setting;

/* An unknown key's error lists the known ones. */
int setting_apply(const Setting table[], void *target, const char *key, const char *value, Error *error);
