/* Every command, in the order and under the headings of the help. */
#include "cli/command.h"

const CommandSection command_sections[] = {
    {"Everyday commands",
     {&submit_command, &run_command, &list_command, &show_command, &why_command, &logs_command, &wait_command,
      &cancel_command, &context_set_command}},
    {"Manage jobs",
     {&result_command, &pause_command, &resume_command, &set_command, &rerun_command, &clean_command}},
    {"Services",
     {&service_add_command, &service_list_command, &service_show_command, &service_restart_command,
      &service_remove_command}},
    {"Monitor", {&top_command, &web_command, &events_command, &status_command, &bill_command}},
    {"Context", {&context_show_command, &context_history_command, &calendar_command}},
    {"Templates",
     {&template_add_command, &template_start_command, &template_list_command, &template_show_command,
      &template_remove_command}},
    {"Triggers", {&trigger_add_command, &trigger_list_command, &trigger_remove_command}},
    {"Workflows",
     {&workflow_submit_command, &workflow_show_command, &workflow_wait_command, &workflow_cancel_command}},
    {"Systemd units", {&adopt_command, &release_command, &units_command}},
    {"Capacity",
     {&queue_command, &pool_list_command, &resource_list_command, &account_set_command,
      &account_list_command}},
    {"Fleet",
     {&fleet_init_command, &fleet_invite_command, &fleet_join_command, &fleet_leave_command,
      &fleet_status_command}},
    {"A fleet's hosts", {&host_list_command, &host_drain_command, &host_remove_command}},
    {"HTTP access", {&token_create_command, &token_list_command, &token_revoke_command}},
    {"Policies", {&policy_list_command, &policy_show_command, &policy_check_command, &policy_use_command}},
    {"Simulation", {&trace_command, &sim_command, &plan_command}},
    {"Administration",
     {&doctor_command, &reload_command, &backup_command, &drain_command, &shutdown_command}},
    {"Help", {&help_command}},
    {},
};

const Command *command_at(size_t index) {
    for (const CommandSection *section = command_sections; section->title; section++)
        for (const Command *const *command = section->commands; *command; command++)
            if (index-- == 0)
                return *command;
    return NULL;
}

bool command_in_group(const Command *command, const char *group) {
    size_t length = strlen(group);
    return strncmp(command->name, group, length) == 0 && command->name[length] == ' ';
}

const char *command_refusal(const Command *command, const SpecOption *option) {
    if (!option->help && option->use == SPEC_USE_JOB)
        return "is set by nigh itself";
    if (!option->help || (option->use == SPEC_USE_SERVICE && !command->takes_service))
        return SPEC_ONLY_FOR_SERVICE;
    return command->refuses ? command->refuses(option) : NULL;
}
