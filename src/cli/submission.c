#include "cli/submission.h"

#include <sys/stat.h>

#include "cli/needed.h"
#include "cli/stdin.h"
#include "format/batchfile.h"
#include "format/origin.h"

int submission_line(Invocation *invocation, char **ret, Error *error) {
    if (invocation->spec.argv.count == 0)
        return error_set(error, EINVAL, "no command to run; usage: nigh %s %s", invocation->command->name,
                         invocation->command->arguments);
    int r = spec_check(&invocation->spec, error);
    return r < 0 ? r : batchfile_line(&invocation->spec, ret, error);
}

/* The traits have what only `nigh run` sets. */
static int print_origin(const Spec *spec, const Input *input, Origin traits, char **ret, Error *error) {
    CLEANUP(origin_clear)
    Origin origin = {.directory = getcwd(NULL, 0),
                     .limits = process_limits_read(),
                     .input = input_copy(input),
                     .needed = traits.needed,
                     .terminal = traits.terminal};
    if (!origin.directory && !(spec->chdir && spec->chdir[0] == '/'))
        return error_errno(error, -errno, "cannot find the current directory (give --chdir an absolute one)");
    origin.umask = umask(0);
    umask(origin.umask);
    for (char **variable = environ; *variable; variable++)
        if (variable_check(*variable, error) >= 0)
            strv_push(&origin.environment, *variable);
    json_auto_t *object = origin_to_json(&origin);
    *ret = json_print(object);
    return 0;
}

int describe_origin(const Spec *spec, char **ret, Error *error) {
    if ((spec->input && streq(spec->input, SPEC_OWN_INPUT)) || path_is_own_descriptor(spec->input))
        return error_set(error, EINVAL, "--stdin %s is only for submit; name a file", spec->input);
    return print_origin(spec, &(Input){}, (Origin){}, ret, error);
}

int submission_send(Invocation *invocation, const char *lines, const Input *input, json_t **ret_ids,
                    Error *error) {
    CLEANUP(freep) char *origin = NULL;
    bool attached = !input;
    Origin traits = {.needed = attached && invocation_is_needed(invocation),
                     .terminal = attached && invocation_option(invocation, "pty")};
    int r = print_origin(&invocation->spec, input ?: &(Input){}, traits, &origin, error);
    if (r < 0)
        return r;
    json_auto_t *reply = NULL;
    r = client_call_with(&invocation->client, attached ? "Run" : "Submit",
                         (Arguments){lines, origin, attached}, &reply, error);
    if (r == -ECONNRESET)
        return error_prefix(error, r, "see `nigh list` for whether this was accepted");
    if (r == -EREMOTEIO && strstr(error->message, "origin: unknown key") == error->message)
        return error_set(error, EREMOTEIO, "the agent is older than this command; restart it");
    if (r >= 0)
        *ret_ids = json_incref(json_object_get(reply, "ids"));
    return r;
}
