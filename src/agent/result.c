/* OpenResult. An errand, nigh-result, opens the file and sends back its descriptor or why it could not. */
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "agent/bearer.h"
#include "agent/errand.h"
#include "agent/record.h"
#include "base/paths.h"

#define PATIENCE_USEC (10 * USEC_PER_SEC)

struct Opening {
    Errand *errand;
    int socket;
    char *path;
};

void opening_free(Opening *opening) {
    if (!opening)
        return;
    errand_abandon(opening->errand);
    closep(&opening->socket);
    free(opening->path);
    free(opening);
}

/* Returns the descriptor. The errand is the user's process, so there is room for just one. */
static int receive_file(int socket, Error *error) {
    char cause[200] = {};
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(sizeof(int))];
    } control = {};
    struct msghdr message = {.msg_iov = &(struct iovec){cause, sizeof(cause) - 1},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = CMSG_LEN(sizeof(int))};
    ssize_t size = recvmsg(socket, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    if (control.header.cmsg_type != SCM_RIGHTS || control.header.cmsg_len != CMSG_LEN(sizeof(int)))
        return size > 0 ? error_set(error, ENOENT, "%s", cause)
                        : error_set(error, EIO, "nigh-result gave no answer");
    int fd;
    memcpy(&fd, CMSG_DATA(&control.header), sizeof(fd));
    return fd;
}

static int send_result(Call *call, Error *error) {
    CLEANUP(closep) int fd = receive_file(call->opening->socket, error);
    if (fd < 0)
        return fd;
    struct statx status;
    if (statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_TYPE | STATX_SIZE, &status) < 0 ||
        !S_ISREG(status.stx_mode))
        return error_set(error, ENOENT, "it is not a regular file");
    json_auto_t *reply = json_pack("{s:I}", "size", (json_int_t)status.stx_size);
    json_put_bytes(reply, "name", basename(call->opening->path));
    CLEANUP(freep) char *text = json_print(reply);
    int r = sd_bus_reply_method_return(call->request.message, "sh", text, fd);
    return r < 0 ? error_errno(error, -EIO, "cannot pass a descriptor on this connection") : 0;
}

static void on_errand_done(void *userdata, const AttemptEnd *end) {
    Call *call = userdata;
    call->opening->errand = NULL;
    Error error;
    int r = send_result(call, &error);
    if (r < 0)
        call_fail(call, error_prefix(&error, r, "cannot open the result %s", call->opening->path), &error);
    else
        call_free(call);
}

static int start_errand(Call *call, const Identity *identity, const char *path, Error *error) {
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
        return error_errno(error, -errno, "cannot make a socket");
    CLEANUP(closep) int theirs = pair[1];
    call->opening = NEW(Opening);
    *call->opening = (Opening){.socket = pair[0], .path = string_copy(path)};
    CLEANUP(strv_clear) Strv argv = {};
    strv_push_owned(&argv, path_beside_program("nigh-result"));
    strv_push(&argv, path);
    ErrandRequest errand = {.identity = identity,
                            .origin = &(Origin){.directory = "/"},
                            .argv = argv,
                            .stdio = (int[]){theirs, theirs, theirs},
                            .timeout_usec = PATIENCE_USEC,
                            .done = on_errand_done,
                            .userdata = call};
    int r = errand_start(call->agent, &errand, &call->opening->errand);
    return r < 0 ? error_errno(error, r, "cannot start nigh-result") : 0;
}

int method_open_result(Call *call, const json_t *request, Error *error) {
    CLEANUP(stored_job_clear) StoredJob job = {};
    CLEANUP(spec_clear) Spec spec = SPEC_INIT;
    bool needs_token = call->client->is_gateway || json_object_get(request, "token");
    int r = needs_token ? bearer_admit(call, request, "OpenResult", error) : 0;
    if (r < 0 || (r = call_load_job(call, request, &job, error)) < 0 ||
        (r = spec_parse(&spec, job.spec, strlen(job.spec), error)) < 0)
        return r;
    if (!spec.result)
        return error_set(error, ENOENT, "job %" PRIu64 " was submitted without --result", job.id);
    if (job.progress.state != JOB_DONE)
        return error_set(error, ENOENT, "job %" PRIu64 " has no result: it is %s, not done", job.id,
                         job_state_names[job.progress.state]);
    Identity identity;
    CLEANUP(freep) char *origin = NULL;
    if (store_get_origin(call->agent->store, job.origin, &identity, &origin) < 0)
        return store_read_error(call->agent->store, error);
    CLEANUP(freep)
    char *directory = job_directory(call->agent, &job, &spec), *path = path_resolve(directory, spec.result);
    r = start_errand(call, &identity, path, error);
    free(identity.groups);
    return r;
}
