/* nigh-doctor, which `nigh doctor` executes. It is apart so that nigh need not link the host's libraries. */
#include "base/text.h"
#include "doctor/checks.h"

static const char help[] = "Usage: nigh doctor [--json]\n"
                           "\n"
                           "Says what this host can do for nigh, and how to get what is missing. It asks\n"
                           "the agent if one answers, and otherwise tries for itself. Either way it starts\n"
                           "a process as it would a job. It fails only if jobs cannot run at all. In a\n"
                           "fleet it also checks nigh-fleet, the database, TLS and replication.\n"
                           "\n"
                           "Options:\n"
                           "  --json         print JSON\n"
                           "  --socket PATH  the agent's socket\n"
                           "  -h, --help     print this\n"
                           "\n"
                           "Examples:\n"
                           "  sudo nigh doctor\n"
                           "  nigh doctor --json | jq .checks.ebpf\n";

static void print_line(const char *lead, const json_t *text) {
    CLEANUP(freep) char *printable = text_printable(json_string_value(text));
    printf("%s%s\n", lead, printable);
}

static void print_report(json_t *report, bool can_run_jobs) {
    bool colour = isatty(STDOUT_FILENO) && !getenv("NO_COLOR");
    json_t *checks = json_object_get(report, "checks"), *check;
    const char *name;
    json_object_foreach (checks, name, check) {
        bool ok = json_is_true(json_object_get(check, "ok"));
        const char *tint = ok ? "\033[32m" : "\033[33m";
        printf("%-8s %s%-3s%s", name, colour ? tint : "", ok ? "yes" : "no", colour ? "\033[0m" : "");
        print_line("  ", json_object_get(check, "detail"));
        if (!ok)
            print_line("              -> ", json_object_get(check, "fix"));
    }
    printf("\nJobs %s run here.\n", can_run_jobs ? "can" : "cannot");
}

int main(int argc, char **argv) {
    bool json = false;
    for (int i = 1; i < argc; i++) {
        if (streq(argv[i], "--help") || streq(argv[i], "-h"))
            return fputs(help, stdout) < 0;
        if (!streq(argv[i], "--json")) {
            CLEANUP(freep) char *word = text_printable(argv[i]);
            fprintf(stderr, "nigh: unknown option \"%s\"; see nigh doctor --help\n", word);
            return 2;
        }
        json = true;
    }

    CLEANUP(facts_clear) Facts facts = {};
    facts_gather(&facts);
    json_auto_t *report = checks_report(&facts);
    bool can_run_jobs = json_is_true(json_object_get(report, "can_run_jobs"));
    if (json) {
        CLEANUP(freep) char *text = json_print(report);
        puts(text);
    } else
        print_report(report, can_run_jobs);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        perror("nigh: cannot write the output");
        return EXIT_FAILURE;
    }
    return can_run_jobs ? EXIT_SUCCESS : EXIT_FAILURE;
}
