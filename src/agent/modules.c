#include "agent/modules.h"

extern const Module accounts_module, adopt_module, adopted_module, attach_module, bills_module,
    calendars_module, calls_module, clean_module, cleanups_module, clients_module, context_methods_module,
    control_module, erasure_module, events_module, helpers_module, history_module, host_share_module,
    idleness_module, justice_module, keeper_module, launches_module, locks_module, logs_module,
    measure_module, methods_module, metrics_module, models_module, notifications_module,
    notify_commands_module, open_result_module, outbox_module, overview_module, owners_module, pipes_module,
    policy_module, pools_module, presence_module, pressure_module, progress_module, query_module,
    reload_module, rerun_module, resources_module, results_module, revise_module, runs_module, select_module,
    service_methods_module, services_module, drain_module, sleepers_module, spec_cache_module, status_module,
    subjects_module, submit_module, subscriptions_module, templates_module, token_calls_module, tokens_module,
    transaction_module, trial_module, trigger_methods_module, triggers_module, unknown_jobs_module,
    wait_ties_module, waits_module, watches_module, why_module, with_token_module, workflow_methods_module,
    workflows_module;
extern const Module acceptances_module, controls_module, reclaims_module;
extern const Module abandoned_module, await_result_module;
extern const Module timing_module;
extern const Module check_in_module;
extern const Module moves_module;
extern const Module exchanges_module, submitted_module;
extern const Module fleet_bill_module, fleet_labels_module, fleet_metrics_module, fleet_queue_module,
    fleet_status_module;
extern const Module receiver_module, sender_module, stamps_module;
extern const Module reports_module;
extern const Module host_methods_module, membership_methods_module;
extern const Module backlog_module, sliced_calls_module;
extern const Module devices_module, queue_module;
extern const Module fleet_link_module;
extern const Module announcements_module, cleanup_reports_module, member_module;
extern const Module fleet_users_module, letters_module, relay_module, relay_server_module,
    relayed_logs_module, relayed_results_module;
extern const Module fleet_news_module, fleet_waits_module, remote_lists_module, remote_show_module;
extern const Module relayed_signals_module;
extern const Module fleet_events_module, fleet_overviews_module, fleet_steering_module, remote_await_module;

const Module *const agent_modules[] = {
    /* Before anything that writes, or that holds a helper or a call. */
    &transaction_module,
    &fleet_link_module,
    &events_module,
    &subscriptions_module,
    &clients_module,
    &token_calls_module,
    &spec_cache_module,
    &outbox_module,
    &launches_module,
    &helpers_module,
    &owners_module,
    &fleet_users_module,
    &letters_module,
    &relay_module,
    &unknown_jobs_module,
    &controls_module,
    &devices_module,

    /* The calls that have waited for the lock run before what they change is advanced. */
    &sleepers_module,
    &measure_module,
    &pressure_module,
    &idleness_module,
    &locks_module,
    &methods_module,
    &sliced_calls_module,
    &exchanges_module,

    /* What jobs rest on. A job's result and its window's marks are written before its end. */
    &policy_module,
    &models_module,
    &accounts_module,
    &results_module,
    &submit_module,
    &acceptances_module,
    &services_module,
    &reports_module,
    &presence_module,
    &calendars_module,
    &backlog_module,
    &receiver_module,
    &sender_module,
    &subjects_module,
    &watches_module,
    &moves_module,
    &stamps_module,

    /* The jobs, and what follows them. */
    &host_share_module,
    &timing_module,
    &runs_module,
    &attach_module,
    &pipes_module,
    &progress_module,
    &logs_module,
    &abandoned_module,
    &wait_ties_module,
    &fleet_waits_module,
    &fleet_steering_module,
    &fleet_events_module,
    &fleet_news_module,
    &waits_module,
    &justice_module,
    &adopted_module,
    &triggers_module,
    &workflows_module,
    &reclaims_module,

    /* The keeper is joined once the jobs are back, and then the commands that it holds are taken over.
     */
    &keeper_module,
    &member_module,
    &check_in_module,
    &announcements_module,
    &cleanups_module,
    &cleanup_reports_module,
    &notifications_module,
    &notify_commands_module,

    /* After all that drops a job, and before any reply that says that it has gone. */
    &history_module,
    &erasure_module,
    &calls_module,
    &reload_module,
    &drain_module,

    /* These have only methods. */
    &with_token_module,
    &tokens_module,
    &trial_module,
    &membership_methods_module,
    &host_methods_module,
    &resources_module,
    &pools_module,
    &bills_module,
    &context_methods_module,
    &control_module,
    &clean_module,
    &rerun_module,
    &revise_module,
    &submitted_module,
    &service_methods_module,
    &await_result_module,
    &open_result_module,
    &why_module,
    &overview_module,
    &query_module,
    &remote_lists_module,
    &remote_show_module,
    &remote_await_module,
    &fleet_overviews_module,
    &queue_module,
    &select_module,
    &metrics_module,
    &status_module,
    &templates_module,
    &trigger_methods_module,
    &workflow_methods_module,
    &adopt_module,
    &fleet_status_module,
    &fleet_queue_module,
    &fleet_bill_module,
    &fleet_labels_module,
    &fleet_metrics_module,

    /* Last, so that the calls of other hosts are freed before the modules in which they wait. */
    &relayed_logs_module,
    &relayed_results_module,
    &relayed_signals_module,
    &relay_server_module,
    NULL,
};
