#include "agent/helpers/trial.h"

#include <fcntl.h>

#include "agent/helpers/helper.h"
#include "host/trial.h"

#define PATIENCE_USEC (30 * USEC_PER_SEC)

static void on_done(void *userdata, const AttemptEnd *end) {
    Call *call = userdata;
    call->trial = NULL;
    CLEANUP(freep) char *failure = trial_failure(end);
    call_reply(call, json_pack("{s:s?}", "failure", failure));
}

int method_try_start(Call *call, const json_t *request, Error *error) {
    CLEANUP(closep) int null_fd = open("/dev/null", O_RDWR | O_CLOEXEC);
    HelperRequest helper = {.identity = &call->client->identity,
                            .origin = &(Origin){.directory = "/"},
                            .argv = trial_argv(),
                            .stdio = (int[]){null_fd, null_fd, null_fd},
                            .timeout_usec = PATIENCE_USEC,
                            .done = on_done,
                            .userdata = call};
    int r = null_fd < 0 ? -errno : helper_start(call->agent, &helper, &call->trial);
    return r < 0 ? error_errno(error, r, "cannot ask the keeper for a trial") : 0;
}
