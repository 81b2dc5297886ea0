/* nigh plan assign */
#include <getopt.h>
#include <sched.h>

#include "analysis/matrix.h"
#include "analysis/netfile.h"
#include "format/json.h"
#include "format/table.h"
#include "format/units.h"
#include "plan/net_train.h"
#include "planner/command.h"
#include "planner/grades.h"

#define THREADS_MAX 256

static const char help[] =
    "Usage: nigh plan assign FILE|- [OPTION...]\n"
    "\n"
    "Assigns jobs to machines. The file has a row for each job, with its run time on\n"
    "each machine. A header and a first column of names are optional. A plan's\n"
    "makespan is the time until its last job ends, and its cost is the sum of its\n"
    "run times. The method best also proves a lower bound.\n"
    "\n"
    "Options:\n"
    "  --method NAME      min-min, ann (a neural network) or best (default), a search\n"
    "  --model FILE       for ann, a model from `nigh plan train` (default: built in)\n"
    "  --objective NAME   what best minimises: makespan (default) or cost\n"
    "  --machines M       how many machines; a bare list has M numbers for each job\n"
    "  --time TIME        how long best may search (default 1s)\n"
    "  --seed N           the search's random seed (default 1)\n"
    "  --threads N        the number of search threads (default: one per CPU)\n"
    "  --json             print JSON\n"
    "  -h, --help         print this help\n"
    "\n"
    "Examples:\n"
    "  nigh plan assign times.csv --method min-min\n"
    "  nigh plan assign u_c_hihi.0 --machines 16 --time 5s --json\n";

enum {
    METHOD_MIN_MIN,
    METHOD_ANN,
    METHOD_BEST
};
static const char *const methods[] = {"min-min", "ann", "best", NULL};

enum {
    OBJECTIVE_MAKESPAN,
    OBJECTIVE_COST
};
static const char *const objectives[] = {"makespan", "cost", NULL};

typedef struct Options {
    const char *path, *model;
    int method, objective;
    int64_t machines, seed, threads;
    usec_t time;
    bool json, help;
} Options;

typedef struct Answer {
    uint32_t *assignment;
    double *loads;
    AssignScore score;
    NetGrade of_net, of_cheapest; /* for ann */
    bool bounded;
    double bound, gap; /* of the objective; the gap is a fraction of the bound */
} Answer;

static const struct option known[] = {
    {"method", required_argument, NULL, 'm'},
    {"model", required_argument, NULL, 'n'},
    {"objective", required_argument, NULL, 'o'},
    {"machines", required_argument, NULL, 'M'},
    {"time", required_argument, NULL, 't'},
    {"seed", required_argument, NULL, 's'},
    {"threads", required_argument, NULL, 'T'},
    {"json", no_argument, NULL, 'j'},
    {"help", no_argument, NULL, 'h'},
    {},
};

static int take_option(Options *options, int key, Error *error) {
    switch (key) {
    case 'm':
        return parse_choice(optarg, methods, &options->method, error);
    case 'n':
        options->model = optarg;
        return 0;
    case 'o':
        return parse_choice(optarg, objectives, &options->objective, error);
    case 'M':
        return parse_integer(optarg, 1, MATRIX_MACHINES_MAX, &options->machines, error);
    case 't':
        return parse_duration(optarg, &options->time, error);
    case 's':
        return parse_integer(optarg, 0, INT64_MAX, &options->seed, error);
    case 'T':
        return parse_integer(optarg, 1, THREADS_MAX, &options->threads, error);
    default:
        *(key == 'j' ? &options->json : &options->help) = true;
        return 0;
    }
}

static int parse_options(int argc, char **argv, Options *options, Error *error) {
    for (int key, index = 0; (key = getopt_long(argc, argv, ":h", known, &index)) != -1;) {
        if (key == ':' || key == '?')
            return -refuse_option(key, argv, error);
        if (take_option(options, key, error) < 0)
            return error_prefix(error, -EINVAL, "--%s", known[index].name);
    }
    if (!options->help && argc - optind != 1)
        return error_set(error, EINVAL, "give one file of times, or - for the standard input");
    if (options->model && options->method != METHOD_ANN)
        return error_set(error, EINVAL, "--model needs --method ann");
    options->path = argv[optind];
    return 0;
}

static int load_matrix(const Options *options, NamedMatrix *ret, Error *error) {
    CLEANUP(freep) char *text = NULL;
    size_t size;
    int r = read_input(options->path, MATRIX_BYTES_MAX, &text, &size, error);
    if (r < 0)
        return r;
    r = matrix_parse(text, size, (size_t)options->machines, ret, error);
    if (r >= 0 && ret->matrix.machines == 1 && !options->machines && !ret->jobs.count)
        r = error_set(error, EINVAL,
                      "there is one number a line; say how many belong to each job with --machines");
    if (r < 0)
        return error_prefix(error, r, "%s", options->path);
    CLEANUP(freep) char *left_out = strv_join(&ret->left_out, ", ");
    if (left_out)
        fprintf(stderr, "nigh: left out %s\n", left_out);
    return 0;
}

static usec_t steady_now(void) {
    return clock_usec(CLOCK_MONOTONIC);
}

static unsigned count_cpus(void) {
    cpu_set_t cpus;
    return sched_getaffinity(0, sizeof(cpus), &cpus) < 0 ? 1 : (unsigned)MIN(CPU_COUNT(&cpus), THREADS_MAX);
}

static int solve(const Options *options, const Matrix *matrix, Answer *answer, Error *error) {
    SearchLimits limits = {options->time, (unsigned)options->threads ?: count_cpus(), (uint64_t)options->seed,
                           steady_now};
    Net net = net_shipped;
    if (options->model && netfile_load(options->model, &net, error) < 0)
        return -EINVAL;
    if (options->method == METHOD_ANN)
        net_grade(&net, matrix, &answer->of_net, &answer->of_cheapest);
    bool by_cost = options->objective == OBJECTIVE_COST;
    answer->assignment = NEW_ARRAY(uint32_t, matrix->jobs);
    answer->loads = NEW_ARRAY(double, matrix->machines);
    answer->bounded = options->method == METHOD_BEST;
    if (options->method == METHOD_MIN_MIN)
        assign_min_min(matrix, NULL, answer->assignment, NULL);
    else if (options->method == METHOD_ANN)
        assign_net(&net, matrix, NULL, answer->assignment);
    else if (by_cost)
        assign_cheapest(matrix, answer->assignment);
    else
        answer->bound = assign_search(matrix, &limits, answer->assignment);
    answer->score = assign_score(matrix, answer->assignment, answer->loads);
    if (by_cost)
        answer->bound = answer->score.cost;
    else if (answer->bound > 0)
        answer->gap = answer->score.makespan / answer->bound - 1;
    return 0;
}

static void answer_clear(Answer *answer) {
    free(answer->assignment);
    free(answer->loads);
}

static void print_json(const Options *options, const NamedMatrix *named, const Answer *answer) {
    json_t *assignment = json_array(), *loads = json_array();
    for (size_t job = 0; job < named->matrix.jobs; job++)
        json_array_append_new(assignment, json_integer(answer->assignment[job] + 1));
    for (size_t machine = 0; machine < named->matrix.machines; machine++)
        json_array_append_new(loads, json_real(answer->loads[machine]));
    json_auto_t *object =
        must(json_pack("{ss ss so so sf sf sf so? so? so?}", "method", methods[options->method], "objective",
                       objectives[options->objective], "assignment", assignment, "loads", loads, "cost",
                       answer->score.cost, "makespan", answer->score.makespan, "apu", answer->score.apu,
                       "lower_bound", answer->bounded ? json_real(answer->bound) : NULL, "gap",
                       answer->bounded ? json_real(answer->gap) : NULL, "optimal",
                       answer->bounded ? json_boolean(answer->gap == 0) : NULL));
    if (options->method == METHOD_ANN)
        grades_put(object, answer->of_net, answer->of_cheapest);
    json_put_strv(object, "job_names", &named->jobs);
    json_put_strv(object, "machine_names", &named->machines);
    CLEANUP(freep) char *text = json_print(object);
    puts(text);
}

static void add_name(Table *table, const Strv *names, size_t index) {
    if (names->count > 0 && *names->items[index])
        table_add(table, COLOUR_NONE, names->items[index]);
    else
        table_add_format(table, COLOUR_NONE, "%zu", index + 1);
}

static void print_assignment(const NamedMatrix *named, const Answer *answer) {
    static const TableColumn columns[] = {{"JOB", .shrinks = true}, {"MACHINE"}, {"TIME", .right = true}};
    CLEANUP(table_freep) Table *table = table_new(columns, COUNT_OF(columns));
    for (size_t job = 0; job < named->matrix.jobs; job++) {
        add_name(table, &named->jobs, job);
        add_name(table, &named->machines, answer->assignment[job]);
        table_add_format(table, COLOUR_NONE, "%.10g",
                         matrix_row(&named->matrix, job)[answer->assignment[job]]);
    }
    table_print(table, table_style_of(stdout), stdout);
}

static void print_text(const NamedMatrix *named, const Answer *answer) {
    print_assignment(named, answer);
    printf("\nloads       ");
    for (size_t machine = 0; machine < named->matrix.machines; machine++)
        printf(" %.10g", answer->loads[machine]);
    printf("\ncost         %.10g\nmakespan     %.10g\napu          %.4f\n", answer->score.cost,
           answer->score.makespan, answer->score.apu);
    if (answer->bounded && answer->gap == 0)
        printf("lower bound  %.10g (this plan is optimal)\n", answer->bound);
    else if (answer->bounded)
        printf("lower bound  %.10g (gap %.3g%%)\n", answer->bound, 100 * answer->gap);
}

int assign_main(int argc, char **argv, Error *error) {
    Options options = {.method = METHOD_BEST, .seed = 1, .time = USEC_PER_SEC};
    CLEANUP(named_matrix_clear) NamedMatrix named = {};
    CLEANUP(answer_clear) Answer answer = {};
    if (parse_options(argc, argv, &options, error) < 0)
        return EXIT_USAGE;
    if (options.help) {
        fputs(help, stdout);
        return EXIT_SUCCESS;
    }
    if (load_matrix(&options, &named, error) < 0 || solve(&options, &named.matrix, &answer, error) < 0)
        return EXIT_FAILURE;
    if (options.json)
        print_json(&options, &named, &answer);
    else
        print_text(&named, &answer);
    if (!options.json && options.method == METHOD_ANN)
        grades_print(answer.of_net, answer.of_cheapest);
    return EXIT_SUCCESS;
}
