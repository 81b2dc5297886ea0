#include "agent/fleet/facts.h"

#include <signal.h>

/* Leaves room to add to it. */
#define FACT_MAX (INT64_MAX / 4)

static void put(json_t *facts, const char *key, int64_t value, int64_t absent) {
    if (value != absent)
        json_object_set_new_nocheck(facts, key, json_integer(value));
}

static void put_text(json_t *facts, const char *key, const char *text) {
    if (text)
        json_put_bytes(facts, key, text);
}

json_t *facts_from_job(const StoredJob *job) {
    json_t *facts = must(json_object());
    put(facts, "started_at", job->started_at, 0);
    put(facts, "exit_code", job->exit_code, NO_STATUS);
    put(facts, "signal", job->signal, NO_STATUS);
    put_text(facts, "reason", job->reason);
    put(facts, "run_usec", job->progress.run_usec, 0);
    put(facts, "frozen_usec", job->progress.frozen_usec, 0);
    put(facts, "earlier_run_usec", job->progress.earlier_run_usec, 0);
    put(facts, "source", job->usage.source, USAGE_NONE);
    put(facts, "cpu_usec", job->usage.cpu_usec, USAGE_UNKNOWN);
    put(facts, "wait_usec", job->usage.wait_usec, USAGE_UNKNOWN);
    put(facts, "memory_peak_bytes", job->usage.memory_peak_bytes, USAGE_UNKNOWN);
    put(facts, "io_bytes", job->usage.io_bytes, USAGE_UNKNOWN);
    put(facts, "net_rx_bytes", job->usage.net_rx_bytes, USAGE_UNKNOWN);
    put(facts, "net_tx_bytes", job->usage.net_tx_bytes, USAGE_UNKNOWN);
    put(facts, "charge", job->charge, 0);
    put_text(facts, "pool", job->pool);
    put(facts, "price", job->progress.price, 0);
    put_text(facts, "indices", job->indices);
    put(facts, "log_bytes", job->log_bytes, 0);
    put(facts, "log_cut_bytes", job->log_cut_bytes, 0);
    put(facts, "strays", job->strays, 0);
    return facts;
}

static int64_t get_up_to(const json_t *facts, const char *key, int64_t max, int64_t absent) {
    const json_t *fact = json_object_get(facts, key);
    int64_t value = json_is_integer(fact) ? json_integer_value(fact) : -1;
    return value < 0 || value > max ? absent : value;
}

static int64_t get(const json_t *facts, const char *key, int64_t absent) {
    return get_up_to(facts, key, FACT_MAX, absent);
}

static void get_text(const json_t *facts, const char *key, char **text) {
    free(TAKE(*text));
    json_get_bytes(facts, key, text, &(Error){});
}

void facts_carry_over(const json_t *facts, StoredJob *job) {
    job->started_at = get(facts, "started_at", 0);
    job->progress.run_usec = get(facts, "run_usec", 0);
    job->progress.frozen_usec = get(facts, "frozen_usec", 0);
    job->charge = get(facts, "charge", 0);
    job->usage = (Usage){
        .source = (UsageSource)get_up_to(facts, "source", USAGE_EBPF, USAGE_NONE),
        .cpu_usec = get(facts, "cpu_usec", USAGE_UNKNOWN),
        .wait_usec = get(facts, "wait_usec", USAGE_UNKNOWN),
        .memory_peak_bytes = get(facts, "memory_peak_bytes", USAGE_UNKNOWN),
        .io_bytes = get(facts, "io_bytes", USAGE_UNKNOWN),
        .net_rx_bytes = get(facts, "net_rx_bytes", USAGE_UNKNOWN),
        .net_tx_bytes = get(facts, "net_tx_bytes", USAGE_UNKNOWN),
    };
}

void facts_to_job(const json_t *facts, StoredJob *job) {
    facts_carry_over(facts, job);
    job->exit_code = (int)get_up_to(facts, "exit_code", UINT8_MAX, NO_STATUS);
    job->signal = (int)get_up_to(facts, "signal", NSIG - 1, NO_STATUS);
    job->progress.earlier_run_usec = get_up_to(facts, "earlier_run_usec", job->progress.run_usec, 0);
    job->progress.price = (uint32_t)get_up_to(facts, "price", UINT32_MAX, 0);
    job->log_bytes = get(facts, "log_bytes", 0);
    job->log_cut_bytes = get(facts, "log_cut_bytes", 0);
    job->strays = get(facts, "strays", 0);
    get_text(facts, "reason", &job->reason);
    get_text(facts, "pool", &job->pool);
    get_text(facts, "indices", &job->indices);
}
