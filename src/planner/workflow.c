/* nigh plan workflow */
#include <getopt.h>
#include <inttypes.h>

#include "api/client.h"
#include "format/units.h"
#include "planner/command.h"
#include "planner/workflow_report.h"

static const char help[] =
    "Usage: nigh plan workflow FILE [--budget CREDITS | --deadline TIME] [OPTION...]\n\n"
    "Chooses an option (a time and a price) for each task in a chain of stages.\n"
    "Without a budget or a deadline it shows the frontier: every plan that no other\n"
    "beats in both time and cost. FILE is JSON, or - for standard input:\n"
    "  {\"stages\": [{\"tasks\": [{\"options\": [{\"time\": 4, \"price\": 9},\n"
    "                                      {\"time\": 6, \"price\": 5}]}]}]}\n"
    "A task with \"argv\" and a \"size\" in seconds gets an option for each of the\n"
    "agent's pools.\n\n"
    "Options:\n"
    "  --budget CREDITS  find the fastest plan that costs at most this\n"
    "  --deadline TIME   find the cheapest plan within this time, such as 90 or 5m\n"
    "  --method NAME     exact (default) or greedy\n"
    "  --chart FILE      plot the frontier as SVG\n"
    "  --json            print JSON\n"
    "  -h, --help        print this help\n\n"
    "Examples:\n"
    "  nigh plan workflow render.json --budget 500\n"
    "  nigh plan workflow render.json --chart frontier.svg";

static const char *const method_names[] = {"exact", "greedy", NULL};

typedef struct Request {
    const char *path, *chart;
    PlanLimit limit;
    int limits, greedy;
    bool json, help;
} Request;

static int read_option(Request *request, int key, Error *error) {
    request->json |= key == 'j';
    request->help |= key == 'h';
    if (key == 'c')
        request->chart = optarg;
    if (key == 'm' && parse_choice(optarg, method_names, &request->greedy, error) < 0)
        return error_prefix(error, -EINVAL, "--method");
    if (key == 'b' && parse_integer(optarg, 0, INT64_MAX, &request->limit.value, error) < 0)
        return error_prefix(error, -EINVAL, "--budget");
    if (key == 'd' && parse_duration(optarg, &request->limit.value, error) < 0)
        return error_prefix(error, -EINVAL, "--deadline");
    if (key == 'b' || key == 'd') {
        request->limit.type = key == 'b' ? LIMIT_BUDGET : LIMIT_DEADLINE;
        request->limits++;
    }
    return 0;
}

static int read_request(int argc, char **argv, Request *request, Error *error) {
    static const struct option options[] = {{"budget", required_argument, NULL, 'b'},
                                            {"deadline", required_argument, NULL, 'd'},
                                            {"method", required_argument, NULL, 'm'},
                                            {"chart", required_argument, NULL, 'c'},
                                            {"json", no_argument, NULL, 'j'},
                                            {"help", no_argument, NULL, 'h'},
                                            {}};
    for (int key; (key = getopt_long(argc, argv, ":h", options, NULL)) != -1;) {
        if (key == ':' || key == '?')
            return -refuse_option(key, argv, error);
        if (read_option(request, key, error) < 0)
            return -EINVAL;
    }
    if (request->help)
        return 0;
    if (argc - optind != 1)
        return error_set(error, EINVAL, "name one workflow file");
    if (request->limits > 1)
        return error_set(error, EINVAL, "give one --budget or one --deadline");
    if (request->greedy && request->limits == 0)
        return error_set(error, EINVAL, "--method greedy needs --budget or --deadline");
    request->path = argv[optind];
    return 0;
}

/* At their present prices. The names belong to the reply. A reserve is no place to plan for. */
static int fetch_pools(Planning *planning, json_t **ret_reply, Error *error) {
    CLEANUP(client_clear) Client client = {};
    int r = client_call(&client, "ListPools", NULL, ret_reply, error);
    if (r < 0)
        return error_prefix(error, r, "tasks with a size need the agent's pools");
    const json_t *pools = json_object_get(*ret_reply, "pools");
    for (size_t i = 0; i < MIN(json_array_size(pools), COUNT_OF(planning->pools)); i++) {
        const json_t *pool = json_array_get(pools, i);
        if (!json_is_true(json_object_get(pool, "reserve")))
            planning->pools[planning->pool_count++] =
                (PoolRate){json_string_value(json_object_get(pool, "name")),
                           json_number_value(json_object_get(pool, "speed")),
                           json_integer_value(json_object_get(pool, "price"))};
    }
    return planning->pool_count > 0 ? 0 : error_set(error, ENOENT, "the agent has no pool to plan for");
}

static int refuse_limit(const PlanProblem *problem, PlanLimit limit, Error *error) {
    int64_t least = workflow_least(problem, limit.type);
    if (limit.type == LIMIT_BUDGET)
        return error_set(error, ERANGE,
                         "no plan fits a budget of %" PRId64 "; the least that would do is %" PRId64,
                         limit.value, least);
    return error_set(error, ERANGE, "no plan fits a deadline of %.15g s; the least that would do is %.15g s",
                     usec_to_seconds(limit.value), usec_to_seconds(least));
}

static int answer(const Request *request, const Planning *planning, Error *error) {
    CLEANUP(workflow_plan_clear) WorkflowPlan plan = {};
    if (request->limits > 0 && !(request->greedy ? workflow_plan_greedy : workflow_plan_exact)(
                                   &planning->problem, request->limit, &plan))
        return refuse_limit(&planning->problem, request->limit, error);
    CLEANUP(frontier_clear) Frontier frontier = {};
    if (request->chart || request->limits == 0)
        frontier = workflow_frontier(&planning->problem);
    if (request->chart && report_chart(&frontier, request->chart, error) < 0)
        return -EIO;
    if (request->limits == 0)
        report_frontier(&frontier, request->json);
    else
        report_plan(planning, &plan, method_names[request->greedy], request->json);
    return 0;
}

static void planning_clear(Planning *planning) {
    workflow_file_clear(&planning->file);
    plan_problem_clear(&planning->problem);
}

int workflow_main(int argc, char **argv, Error *error) {
    Request request = {};
    if (read_request(argc, argv, &request, error) < 0)
        return EXIT_USAGE;
    if (request.help) {
        puts(help);
        return EXIT_SUCCESS;
    }
    CLEANUP(freep) char *text = NULL;
    size_t size;
    if (read_input(request.path, WORKFLOW_BYTES_MAX, &text, &size, error) < 0)
        return EXIT_FAILURE;
    CLEANUP(planning_clear) Planning planning = {};
    if (workflow_file_parse(text, size, &planning.file, error) < 0) {
        error_prefix(error, -EINVAL, "%s", request.path);
        return EXIT_FAILURE;
    }
    json_auto_t *pools = NULL;
    if (workflow_file_needs_pools(&planning.file) &&
        (fetch_pools(&planning, &pools, error) < 0 ||
         workflow_file_check_pools(&planning.file, planning.pools, planning.pool_count, error) < 0))
        return EXIT_FAILURE;
    planning.problem = workflow_file_problem(&planning.file, planning.pools, planning.pool_count);
    return answer(&request, &planning, error) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
