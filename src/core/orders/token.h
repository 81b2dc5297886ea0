/* The `token` order's parts, for the order that builds on it. */
#pragma once

#include "core/order.h"

enum {
    TOKEN_UNIT,
    TOKEN_DURATION,
    TOKEN_HEAD,
    TOKEN_SKIPS,
    TOKEN_SLA_WEIGHT,
    TOKEN_WAIT_WEIGHT,
    TOKEN_HISTORY,
    TOKEN_PARAMETER_COUNT,
};

#define TOKEN_DURATION_MAX 100

// clang-format off
#define TOKEN_PARAMETERS \
    [TOKEN_UNIT] = {"unit", PARAMETER_SECONDS, 0.1, 0.01, 3600}, \
    [TOKEN_DURATION] = {"duration", PARAMETER_INTEGER_OR_AUTO, 3, 1, TOKEN_DURATION_MAX}, \
    [TOKEN_HEAD] = {"head", PARAMETER_INTEGER, 16, 1, 1024}, \
    [TOKEN_SKIPS] = {"skips", PARAMETER_INTEGER, 8, 1, 1000}, \
    [TOKEN_SLA_WEIGHT] = {"sla-weight", PARAMETER_NUMBER, 0, 0, 1000}, \
    [TOKEN_WAIT_WEIGHT] = {"wait-weight", PARAMETER_NUMBER, 0, 0, 1000}, \
    [TOKEN_HISTORY] = {"history", PARAMETER_BOOLEAN, 1}

/* All but seat, end and explain. */
#define TOKEN_HOOKS \
    .uses_demand = true, \
    .create = token_create, \
    .destroy = token_destroy, \
    .enqueue = token_enqueue, \
    .dequeue = token_dequeue, \
    .first = token_first, \
    .before = token_before, \
    .shares_slot = token_shares_slot, \
    .displaces = token_displaces, \
    .yields_before = token_yields_before, \
    .pass_over = token_pass_over, \
    .revise = token_revise, \
    .restate = token_restate, \
    .forget = token_forget
// clang-format on

/* They leave Job.rank alone while a job is seated. */
Order *token_create(const Policy *policy);
void token_destroy(Order *order);
void token_enqueue(Order *order, Job *job, usec_t now);
void token_dequeue(Order *order, Job *job, usec_t now);
Job *token_first(Order *order, usec_t now);
bool token_before(Order *order, const Job *a, const Job *b, usec_t now);
bool token_displaces(Order *order, const Job *waiting, const Job *seated, usec_t now);
bool token_yields_before(Order *order, const Job *a, const Job *b, usec_t now);
bool token_shares_slot(Order *order, const Job *seated);
bool token_pass_over(Order *order, Job *job, usec_t now);
void token_seat(Order *order, Job *job, usec_t now);
void token_revise(Order *order, Job *job, usec_t now);
void token_restate(Order *order, Job *job, usec_t now);
void token_forget(Order *order, Job *job);
usec_t token_end(Order *order, usec_t now);
char *token_explain(Order *order, const Job *job, usec_t now);
