/* The methods of docs/api.md, by the file that has them. */
#pragma once

#include "agent/rpc/call.h"

typedef int Method(Call *call, const json_t *request, Error *error);

/* methods.c */
#define OPEN_CALLS_MAX 16
#define OPEN_CALLS_REFUSAL "a connection can have %d calls open at once"
/* The caller frees it. The handler finds the client, and passes the message to methods_call(). */
sd_bus_vtable *methods_describe(sd_bus_message_handler_t on_call);
/* Takes the frame. */
void methods_call(Client *client, Request whole);
/* For a call that has yet to run any method but WithToken. */
int methods_run(Call *call, const char *name, const json_t *request, Error *error);
/* Runs the calls that have waited for the store's lock. */
void methods_resume(Agent *agent);

/* tokens.c and token_call.c */
Method method_create_token, method_list_tokens, method_revoke_token, method_with_token;

/* bills.c */
Method method_bill;

/* accounts.c and resources.c */
Method method_set_account, method_list_accounts, method_list_resources;

/* metrics.c */
Method method_metrics;
/* Null for a token that is limited to a subject. */
json_t *results_describe(const Client *client);

/* result.c */
Method method_open_result;

/* events.c */
Method method_events;

/* subscription.c */
Method method_subscribe, method_unsubscribe;

/* submit.c */
Method method_submit, method_run;

/* admit.c: refuses what is beyond the user's limits, and fills in their defaults. */
int admit_spec(const Agent *agent, uid_t uid, Spec *spec, Error *error);
/* What the store is to keep of it. Defaults and escapes can make that too long to read back. */
int admitted_line(const Spec *spec, char **ret, Error *error);

/* reload.c */
Method method_reload;

/* attach.c */
Method method_attach, method_signal;

/* query.c */
Method method_show, method_list;

/* select.c */
Method method_select, method_latest;
/* If the request has "states", drops from the call's ids those of no job that it sees in one of them. */
int call_narrow_ids(Call *call, const json_t *request, Error *error);

/* revise.c, rerun.c and clean.c */
Method method_set, method_rerun, method_clean;

/* overview.c */
Method method_overview;

/* why.c */
Method method_why;

/* policy.c */
Method method_get_policy, method_use_policy;

/* control.c */
Method method_pause, method_resume, method_cancel;

/* context.c */
Method method_set_context, method_get_context, method_get_context_history, method_erase_context_history;
/* Reads the request's "subject" and "uid" into the call. */
int call_read_subject(Call *call, const json_t *request, uid_t default_uid, Error *error);
/* Refuses a subject that would be one too many for its user. */
int subject_check_room(const Agent *agent, uid_t uid, const char *name, Error *error);

/* templates.c */
Method method_add_template, method_remove_template, method_list_templates, method_show_template,
    method_start_template;

/* trigger_methods.c */
Method method_add_trigger, method_remove_trigger, method_list_triggers;

/* workflow_methods.c */
Method method_submit_workflow, method_show_workflow, method_list_workflows, method_cancel_workflow;

/* adopt.c */
Method method_adopt, method_release, method_list_units;

/* logs.c */
Method method_read_log;
/* The job has started, written or ended. */
void logs_wake(Agent *agent, JobId id);
bool logs_are_awaited(const Agent *agent, JobId id);

/* wait.c */
Method method_wait, method_wait_progress, method_mark_waited;
/* The job's end has been stored. */
void waits_note_end(Agent *agent, const StoredJob *job);
void waits_answer(Agent *agent);
void waiting_free(Waiting *waiting);

/* pools.c */
Method method_list_pools;

/* service.c */
Method method_status, method_drain, method_shutdown;
/* The kept jobs of one user or of EVERY_USER, by state. */
void agent_count_jobs(const Agent *agent, uid_t scope, int64_t ret[JOB_STATE_COUNT]);
int call_check_administrator(const Call *call, const char *deed, Error *error);
/* Takes the next step of a drain or a shutdown. */
void service_proceed(Agent *agent);
