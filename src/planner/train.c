/* nigh plan train */
#include <getopt.h>

#include "analysis/netfile.h"
#include "base/memory.h"
#include "format/units.h"
#include "planner/command.h"
#include "planner/grades.h"

static const char help[] = "Usage: nigh plan train --output FILE [OPTION...]\n"
                           "\n"
                           "Trains a neural network to assign jobs as Min-Min does, on random tables of run\n"
                           "times, and tests it on other tables. It uses 60% of the tables to train, 20% to\n"
                           "decide when to stop and 20% to test. Progress is printed on stderr.\n"
                           "\n"
                           "Options:\n"
                           "  -o, --output FILE  where to write the model\n"
                           "  --seed N           the seed of the tables and initial weights (default 1)\n"
                           "  --matrices N       the number of tables, 5 to 2000 (default 100)\n"
                           "  --epochs N         the most epochs to train for (default 400)\n"
                           "  --json             print JSON\n"
                           "  -h, --help         print this help\n"
                           "\n"
                           "Examples:\n"
                           "  nigh plan train --seed 7 --output my.model\n"
                           "  nigh plan assign times.csv --method ann --model my.model\n";

typedef struct TrainOptions {
    const char *output;
    int64_t seed, matrices, epochs;
    bool json, help;
} TrainOptions;

static const struct option known[] = {
    {"output", required_argument, NULL, 'o'},
    {"seed", required_argument, NULL, 's'},
    {"matrices", required_argument, NULL, 'm'},
    {"epochs", required_argument, NULL, 'e'},
    {"json", no_argument, NULL, 'j'},
    {"help", no_argument, NULL, 'h'},
    {},
};

static int take_option(TrainOptions *options, int key, Error *error) {
    switch (key) {
    case 'o':
        options->output = optarg;
        return 0;
    case 's':
        return parse_integer(optarg, 0, INT64_MAX, &options->seed, error);
    case 'm':
        return parse_integer(optarg, 5, 2000, &options->matrices, error);
    case 'e':
        return parse_integer(optarg, 1, 10000, &options->epochs, error);
    default:
        *(key == 'j' ? &options->json : &options->help) = true;
        return 0;
    }
}

static int parse_options(int argc, char **argv, TrainOptions *options, Error *error) {
    for (int key, index = 0; (key = getopt_long(argc, argv, ":ho:", known, &index)) != -1;) {
        if (key == ':' || key == '?')
            return -refuse_option(key, argv, error);
        if (take_option(options, key, error) < 0)
            return error_prefix(error, -EINVAL, "--%s", known[index].name);
    }
    if (!options->help && (!options->output || optind < argc))
        return error_set(error, EINVAL, "give the model's file with --output, and no other arguments");
    return 0;
}

static void show_progress(const NetEpoch *epoch) {
    fprintf(stderr, "epoch %3d  training error %.6f  validation error %.6f\n", epoch->number,
            epoch->training_error, epoch->validation_error);
}

static int save(const Net *net, const char *path, Error *error) {
    CLEANUP(freep) char *text = netfile_print(net);
    CLEANUP(fclosep) FILE *file = fopen(path, "we");
    if (!file || fputs(text, file) < 0 || fflush(file) != 0)
        return error_errno(error, -(errno ?: EIO), "cannot write %s", path);
    return 0;
}

static void report(const NetOutcome *outcome, bool json) {
    if (!json) {
        printf("Kept the net of epoch %d of %d. On %zu matrices that it never saw:\n", outcome->kept.number,
               outcome->epochs, outcome->test_matrices);
        grades_print(outcome->of_net, outcome->of_cheapest);
        return;
    }
    json_auto_t *object =
        must(json_pack("{si si sf sf si}", "epochs", outcome->epochs, "kept_epoch", outcome->kept.number,
                       "training_error", outcome->kept.training_error, "validation_error",
                       outcome->kept.validation_error, "test_matrices", (int)outcome->test_matrices));
    grades_put(object, outcome->of_net, outcome->of_cheapest);
    CLEANUP(freep) char *text = json_print(object);
    puts(text);
}

int train_main(int argc, char **argv, Error *error) {
    TrainOptions options = {.seed = 1, .matrices = 100, .epochs = 400};
    if (parse_options(argc, argv, &options, error) < 0)
        return EXIT_USAGE;
    if (options.help) {
        fputs(help, stdout);
        return EXIT_SUCCESS;
    }
    NetOutcome outcome = net_train(&(NetTrainingOptions){(uint64_t)options.seed, (size_t)options.matrices,
                                                         (int)options.epochs, show_progress});
    if (save(&outcome.net, options.output, error) < 0)
        return EXIT_FAILURE;
    report(&outcome, options.json);
    return EXIT_SUCCESS;
}
