/* The device files of a resource's units, as the configuration spells them. */
#pragma once

#include "base/error.h"

/* Of all resources together. */
#define DEVICE_FILES_MAX 1024

typedef struct DeviceFile {
    uint16_t unit;
    char *path; /* absolute */
} DeviceFile;

typedef struct DeviceFiles {
    DeviceFile *items;
    size_t count, units;
} DeviceFiles;

/* Blanks or commas divide the units, and + joins the files of one. A path may have one range, so that
 * "/dev/a[0-1]+/dev/b[8-9]" is two units of two files each. It opens nothing. */
int device_files_parse(const char *text, DeviceFiles *ret, Error *error);
void device_files_clear(DeviceFiles *files);
