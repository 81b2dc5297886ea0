/* TryStart, for `nigh doctor`: the keeper starts a process as it would the caller's job. */
#include <fcntl.h>

#include "agent/helpers/helper.h"
#include "agent/rpc/methods.h"
#include "agent/state/module.h"
#include "host/trial.h"

#define PATIENCE_USEC (30 * USEC_PER_SEC)

static void abandon(void *helper) {
    helper_abandon(helper);
}

static void on_done(void *userdata, const AttemptEnd *end) {
    Call *call = userdata;
    call->userdata = NULL;
    CLEANUP(freep) char *failure = trial_failure(end);
    call_reply(call, json_pack("{s:s?}", "failure", failure));
}

static int method_try_start(Call *call, const json_t *request, Error *error) {
    CLEANUP(closep) int null_fd = open("/dev/null", O_RDWR | O_CLOEXEC);
    HelperRequest helper = {.identity = &call->client->identity,
                            .origin = &(Origin){.directory = "/"},
                            .argv = trial_argv(),
                            .stdio = (int[]){null_fd, null_fd, null_fd},
                            .timeout_usec = PATIENCE_USEC,
                            .done = on_done,
                            .userdata = call};
    Helper *started = NULL;
    int r = null_fd < 0 ? -errno : helper_start(call->agent, &helper, &started);
    if (r < 0)
        return error_errno(error, r, "cannot ask the keeper for a trial");
    call_set_userdata(call, started, abandon);
    return 0;
}

static const Method methods[] = {
    {"TryStart", method_try_start, STRINGS(NULL)},
    {},
};

const Module trial_module = {.methods = methods};
