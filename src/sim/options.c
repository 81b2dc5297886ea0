#include "sim/options.h"

#include <getopt.h>

#include "base/memory.h"
#include "format/units.h"

const char options_help[] =
    "Usage: nigh sim TRACE|- --cpus LIST --policy LIST [OPTION...]\n"
    "       nigh sim --generate SHAPE [--cpus LIST --policy LIST] [OPTION...]\n"
    "\n"
    "Simulates nigh's scheduler on a trace of jobs, and counts the requests and jobs\n"
    "that were in time. Nothing is run. A trace is a log in the Standard Workload\n"
    "Format, or a table with the header id,user,kind,submit,near,in,closed,runtime\n"
    "and times in seconds. Rows with the same user and closed are one request. With\n"
    "more slots than CPUs, jobs share the CPUs by their weights.\n"
    "\n"
    "Options:\n"
    "  --cpus LIST        CPU counts and ranges, such as 20,45,100 or 20..300:20\n"
    "  --policy LIST      policy names or files, such as fifo,context,./mine.conf\n"
    "  --slots N|auto     how many jobs may run at once, as for nighd\n"
    "  --hosts N          divide the CPUs and slots among N hosts with one queue\n"
    "  --speeds LIST      the hosts' speeds, such as 1,1,2; a short list is repeated\n"
    "  --prices LIST      likewise their prices, for placement = cheapest\n"
    "  --chart FILE.svg   plot a measure against the CPU count\n"
    "  --measure KEY      the measure to plot, a key of --json (default useful_rate)\n"
    "  --jobs FILE.csv    write each job's start, end and outcome\n"
    "  --json             print JSON: an object for one run, an array for several\n"
    "  -h, --help         print this help\n"
    "\n"
    "To generate a day of jobs (without --policy, it is printed as a trace):\n"
    "  --generate SHAPE   how arrivals vary over the day: flat, normal or peaky\n"
    "  --seed N           the same seed gives the same day (default 1)\n"
    "  --users N          the number of users, each with one request (default 20000)\n"
    "  --request-jobs N   give each request from 1 to N jobs (default 1)\n"
    "  --dependencies     a request's first job precedes the rest; its last follows\n"
    "  --day TIME         the day's length; run times do not change (default 24h)\n"
    "  --runtime-scale X  multiply the run times by X (default 1)\n"
    "  --blind-kinds      make a job's kind useless for predicting its behaviour\n"
    "\n"
    "Examples:\n"
    "  nigh sim --generate peaky --cpus 20,45,100 --policy fifo,context,adaptive\n"
    "  nigh trace | nigh sim - --cpus 8 --policy context,adaptive\n"
    "  nigh sim --generate normal --seed 7 >day.csv\n"
    "  nigh sim day.csv --cpus 20..300:20 --policy fifo,adaptive --chart day.svg\n"
    "  nigh sim cluster.swf --cpus 240 --policy fifo,hrrn --json\n";

typedef enum Key {
    KEY_CPUS = 256,
    KEY_POLICY,
    KEY_SLOTS,
    KEY_HOSTS,
    KEY_SPEEDS,
    KEY_PRICES,
    KEY_CHART,
    KEY_MEASURE,
    KEY_JOBS,
    KEY_JSON,
    KEY_GENERATE,
    KEY_SEED, /* from here on they need --generate */
    KEY_USERS,
    KEY_REQUEST_JOBS,
    KEY_DEPENDENCIES,
    KEY_DAY,
    KEY_RUNTIME_SCALE,
    KEY_BLIND_KINDS,
} Key;

static const struct option known[] = {
    {"cpus", required_argument, NULL, KEY_CPUS},
    {"policy", required_argument, NULL, KEY_POLICY},
    {"slots", required_argument, NULL, KEY_SLOTS},
    {"hosts", required_argument, NULL, KEY_HOSTS},
    {"speeds", required_argument, NULL, KEY_SPEEDS},
    {"prices", required_argument, NULL, KEY_PRICES},
    {"chart", required_argument, NULL, KEY_CHART},
    {"measure", required_argument, NULL, KEY_MEASURE},
    {"jobs", required_argument, NULL, KEY_JOBS},
    {"json", no_argument, NULL, KEY_JSON},
    {"generate", required_argument, NULL, KEY_GENERATE},
    {"seed", required_argument, NULL, KEY_SEED},
    {"users", required_argument, NULL, KEY_USERS},
    {"request-jobs", required_argument, NULL, KEY_REQUEST_JOBS},
    {"dependencies", no_argument, NULL, KEY_DEPENDENCIES},
    {"day", required_argument, NULL, KEY_DAY},
    {"runtime-scale", required_argument, NULL, KEY_RUNTIME_SCALE},
    {"blind-kinds", no_argument, NULL, KEY_BLIND_KINDS},
    {"help", no_argument, NULL, 'h'},
    {},
};

/* N, FROM..TO or FROM..TO:STEP */
static int add_cpus(Options *options, char *text, Error *error) {
    char *to_text = strstr(text, ".."), *step_text = to_text ? strchr(to_text, ':') : NULL;
    if (to_text)
        *to_text = '\0';
    if (step_text)
        *step_text = '\0';
    int64_t from, to, step;
    int r;
    if ((r = parse_integer(text, 1, SIM_CPUS_MAX, &from, error)) < 0 ||
        (r = parse_integer(to_text ? to_text + 2 : text, from, SIM_CPUS_MAX, &to, error)) < 0 ||
        (r = parse_integer(step_text ? step_text + 1 : "1", 1, SIM_CPUS_MAX, &step, error)) < 0)
        return r;
    for (; from <= to && options->cpus_count <= SIM_RUNS_MAX; from += step) {
        GROW(options->cpus, options->cpus_count);
        options->cpus[options->cpus_count++] = (uint32_t)from;
    }
    return 0;
}

static int add_policy(Options *options, char *text, Error *error) {
    if (!*text)
        return error_set(error, EINVAL, "a name in the list is empty");
    strv_push(&options->policies, text);
    return 0;
}

static int add_speed(Options *options, char *text, Error *error) {
    Hosts *hosts = &options->hosts;
    GROW(hosts->speeds, hosts->speed_count);
    return parse_number(text, 0.01, 100, &hosts->speeds[hosts->speed_count++], error);
}

static int add_price(Options *options, char *text, Error *error) {
    Hosts *hosts = &options->hosts;
    GROW(hosts->prices, hosts->price_count);
    return parse_integer(text, 0, 1000000, &hosts->prices[hosts->price_count++], error);
}

static int add_each(Options *options, const char *list, int (*add)(Options *, char *, Error *),
                    Error *error) {
    CLEANUP(freep) char *copy = string_copy(list);
    int r = 0;
    for (char *rest = copy; rest && r >= 0;) {
        rest += strspn(rest, " ");
        r = add(options, strsep(&rest, ","), error);
    }
    return r;
}

static int parse_measure(const char *text, Measure *ret, Error *error) {
    const char *keys[MEASURE_COUNT + 1] = {};
    for (size_t i = 0; i < MEASURE_COUNT; i++)
        keys[i] = measure_types[i].key;
    int choice = 0, r = parse_choice(text, keys, &choice, error);
    *ret = (Measure)choice;
    return r;
}

static int take_option(Options *options, Key key, const char *value, Error *error) {
    DayOptions *day_options = &options->day_options;
    int r = 0, choice = 0;
    switch (key) {
    case KEY_CPUS:
        return add_each(options, value, add_cpus, error);
    case KEY_POLICY:
        return add_each(options, value, add_policy, error);
    case KEY_SLOTS:
        options->slots = 0;
        return strcasecmp(value, "auto") == 0 ? 0
                                              : parse_integer(value, 1, SIM_CPUS_MAX, &options->slots, error);
    case KEY_HOSTS:
        return parse_integer(value, 1, SIM_HOSTS_MAX, &options->hosts.count, error);
    case KEY_SPEEDS:
        return add_each(options, value, add_speed, error);
    case KEY_PRICES:
        return add_each(options, value, add_price, error);
    case KEY_CHART:
        options->chart = value;
        break;
    case KEY_MEASURE:
        return parse_measure(value, &options->measure, error);
    case KEY_JOBS:
        options->jobs = value;
        break;
    case KEY_JSON:
        options->json = true;
        break;
    case KEY_GENERATE:
        r = parse_choice(value, shape_names, &choice, error);
        day_options->shape = (Shape)choice;
        break;
    case KEY_SEED:
        return parse_integer(value, 0, INT64_MAX, &day_options->seed, error);
    case KEY_USERS:
        return parse_integer(value, 1, TRACE_JOBS_MAX, &day_options->users, error);
    case KEY_REQUEST_JOBS:
        return parse_integer(value, 1, REQUEST_JOBS_MAX, &day_options->request_jobs, error);
    case KEY_DEPENDENCIES:
        day_options->dependencies = true;
        break;
    case KEY_DAY:
        r = parse_duration(value, &day_options->day_usec, error);
        if (r >= 0 && day_options->day_usec < USEC_PER_SEC)
            return error_set(error, ERANGE, "a day lasts at least 1s");
        break;
    case KEY_RUNTIME_SCALE:
        return parse_number(value, 1e-6, 1e6, &day_options->runtime_scale, error);
    case KEY_BLIND_KINDS:
        day_options->blind_kinds = true;
        break;
    }
    return r;
}

static int check_hosts(const Options *options, Error *error) {
    const Hosts *hosts = &options->hosts;
    size_t count = (size_t)hosts->count;
    const char *list = hosts->speed_count > count ? "speeds" : hosts->price_count > count ? "prices" : NULL;
    if (list)
        return error_set(error, EINVAL,
                         count > 0 ? "--%s lists more than there are hosts" : "--%s needs --hosts", list);
    for (size_t i = 0; i < options->cpus_count; i++)
        if (options->cpus[i] < count)
            return error_set(error, EINVAL,
                             "--cpus counts those of all hosts, and %u is too few for %zu hosts",
                             options->cpus[i], count);
    if (options->slots > 0 && options->slots < hosts->count)
        return error_set(error, EINVAL, "--slots counts those of all hosts, and %u is too few for %zu hosts",
                         (uint32_t)options->slots, count);
    return 0;
}

static int check_options(const Options *options, bool generate, const char *day_option, Error *error) {
    if (generate == (options->trace != NULL))
        return error_set(error, EINVAL, "give %s trace or --generate flat|normal|peaky",
                         generate ? "either a" : "a");
    if (!generate && day_option)
        return error_set(error, EINVAL, "--%s needs --generate", day_option);
    if (options->day_options.dependencies && options->day_options.request_jobs == 1)
        return error_set(error, EINVAL, "--dependencies needs --request-jobs 2 or more");
    bool simulates = !generate || options->cpus_count > 0 || options->chart || options->jobs ||
                     options->json || options->hosts.count > 0;
    if (simulates && options->policies.count == 0)
        return error_set(error, EINVAL, "say which policies to try, as in --policy fifo,adaptive");
    if (options->policies.count > 0 && options->cpus_count == 0)
        return error_set(error, EINVAL, "say how many CPUs to simulate, as in --cpus 20");
    if (options->policies.count * options->cpus_count > SIM_RUNS_MAX)
        return error_set(error, EINVAL, "these policies and CPU counts make more than %d runs", SIM_RUNS_MAX);
    if (options->measure != MEASURE_USEFUL_RATE && !options->chart)
        return error_set(error, EINVAL, "--measure needs --chart");
    return check_hosts(options, error);
}

int options_parse(int argc, char **argv, Options *options, Error *error) {
    *options = (Options){.day_options = DAY_OPTIONS_INIT, .measure = MEASURE_USEFUL_RATE};
    const char *day_option = NULL;
    bool generate = false;
    for (int key, index = 0; (key = getopt_long(argc, argv, ":h", known, &index)) != -1;) {
        if (key == 'h') {
            options->help = true;
            return 0;
        }
        if (key == ':')
            return error_set(error, EINVAL, "%s needs a value", argv[optind - 1]);
        if (key == '?' && optopt > 0 && optopt < KEY_CPUS)
            return error_set(error, EINVAL, "unknown option \"-%c\"", optopt);
        if (key == '?')
            return error_set(error, EINVAL, "unknown option \"%s\"", argv[optind - 1]);
        int r = take_option(options, (Key)key, optarg, error);
        if (r < 0)
            return error_prefix(error, r, "--%s", known[index].name);
        generate |= key == KEY_GENERATE;
        if (key >= KEY_SEED)
            day_option = known[index].name;
    }
    if (argc - optind > 1)
        return error_set(
            error, EINVAL,
            "\"%s\" would be a second trace; separate the items of a list with commas, not spaces",
            argv[optind + 1]);
    options->trace = argv[optind];
    return check_options(options, generate, day_option, error);
}

void options_clear(Options *options) {
    strv_clear(&options->policies);
    free(options->cpus);
    free(options->hosts.speeds);
    free(options->hosts.prices);
}
