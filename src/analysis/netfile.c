#include "analysis/netfile.h"

#include <fcntl.h>
#include <math.h>

#include "base/file.h"
#include "base/memory.h"
#include "format/ini.h"
#include "format/units.h"

#define VERSION 1
#define WEIGHT_LIMIT 1e100 /* so that no sum of them overflows */

static const char *const weight_names[NET_UNIT_WEIGHTS + 1] = {"time", "load", "bias", "output"};

typedef struct Reading {
    Net net; /* NAN until a weight is given */
    bool versioned;
} Reading;

char *netfile_print(const Net *net) {
    char *text;
    size_t size;
    FILE *stream = must(open_memstream(&text, &size));
    fprintf(stream, "# A net from `nigh plan train`.\n[model]\nversion = %d\n", VERSION);
    for (int unit = 0; unit < NET_UNITS; unit++) {
        fprintf(stream, "\n[unit %d]\n", unit + 1);
        for (int i = 0; i < NET_UNIT_WEIGHTS; i++)
            fprintf(stream, "%s = %.17g\n", weight_names[i], net->weights[unit * NET_UNIT_WEIGHTS + i]);
    }
    fclose(stream);
    return text;
}

static int read_key(void *userdata, const char *section, const char *key, const char *value, Error *error) {
    Reading *reading = userdata;
    if (streq(section, "model") && streq(key, "version")) {
        reading->versioned = true;
        if (parse_integer(value, VERSION, VERSION, &(int64_t){0}, error) < 0)
            return error_set(error, EINVAL, "the model has version \"%s\" and nigh reads %d; train it again",
                             format_excerpt(value).text, VERSION);
        return 0;
    }
    if (!reading->versioned)
        return error_set(error, EINVAL,
                         "not a model from `nigh plan train`: [model] version must come first");
    int64_t unit;
    int index, r;
    if (strncmp(section, "unit ", 5) != 0 || parse_integer(section + 5, 1, NET_UNITS, &unit, error) < 0)
        return error_set(error, EINVAL, "weights belong in [unit 1] to [unit %d], not in [%s]", NET_UNITS,
                         format_excerpt(section).text);
    if ((r = parse_choice(key, weight_names, &index, error)) < 0)
        return r;
    return parse_number(value, -WEIGHT_LIMIT, WEIGHT_LIMIT,
                        &reading->net.weights[(unit - 1) * NET_UNIT_WEIGHTS + index], error);
}

int netfile_parse(const char *name, const char *text, size_t size, Net *ret, Error *error) {
    Reading reading = {};
    for (int i = 0; i < NET_WEIGHTS; i++)
        reading.net.weights[i] = NAN;
    int r = ini_read(name, text, size, read_key, &reading, error);
    if (r < 0)
        return r;
    if (!reading.versioned)
        return error_set(error, EINVAL, "%s: it holds no model; `nigh plan train` writes one", name);
    for (int i = 0; i < NET_WEIGHTS; i++)
        if (isnan(reading.net.weights[i]))
            return error_set(error, EINVAL, "%s: [unit %d] lacks \"%s\"; is the file cut short?", name,
                             i / NET_UNIT_WEIGHTS + 1, weight_names[i % NET_UNIT_WEIGHTS]);
    *ret = reading.net;
    return 0;
}

int netfile_load(const char *path, Net *ret, Error *error) {
    CLEANUP(freep) char *text = NULL;
    size_t size;
    int r = file_read(AT_FDCWD, path, INI_BYTES_MAX, &text, &size);
    if (r < 0)
        return ini_explain_unread(r, "model", path, error);
    return netfile_parse(path, text, size, ret, error);
}
