/* The command line of `nigh sim`. */
#pragma once

#include "base/strv.h"
#include "sim/generate.h"
#include "sim/measure.h"

#define SIM_CPUS_MAX 1000000
#define SIM_HOSTS_MAX 10000
#define SIM_RUNS_MAX 10000

typedef struct Options {
    const char *trace; /* NULL to generate one */
    DayOptions day_options;
    Strv policies;
    uint32_t *cpus;
    size_t cpus_count;
    int64_t slots; /* 0 for auto */
    Hosts hosts;
    const char *chart, *jobs;
    Measure measure;
    bool json, help;
} Options;

extern const char options_help[];

int options_parse(int argc, char **argv, Options *options, Error *error);
void options_clear(Options *options);
