#include "agent/accept/submitted_text.h"

#include "agent/helpers/launch.h"

#define ORIGIN_BYTES_MAX ((size_t)16 << 20)
#define ENCODED_SIZE(bytes) (((bytes) + 2) / 3 * 4)

static int refuse_size(Error *error) {
    return error_set(error, E2BIG, "one call takes %zu MiB of jobs and %zu MiB of environment",
                     BATCH_BYTES_MAX >> 20, ORIGIN_BYTES_MAX >> 20);
}

int submitted_read_origin(const Call *call, Origin *ret, Error *error) {
    const char *text = call->arguments->origin;
    size_t size = strlen(text);
    if (strlen(call->arguments->lines) > BATCH_BYTES_MAX ||
        size > ORIGIN_BYTES_MAX + ENCODED_SIZE(INPUT_BYTES_MAX))
        return refuse_size(error);
    int r = submitted_check_text(text, size, error);
    if (r < 0 || (r = launch_parse_origin(call->agent, text, ret, error)) < 0)
        return error_prefix(error, r, "origin");
    return size > ORIGIN_BYTES_MAX + ENCODED_SIZE(ret->input.size) ? refuse_size(error) : 0;
}

int submitted_check_text(const char *text, size_t size, Error *error) {
    return request_check_values(text, size, REQUEST_VALUES_MAX, error);
}

int submitted_check_keys(const Spec *spec, Error *error) {
    if (spec->array_id > 0 || spec->array_index > 0)
        return error_set(error, EINVAL, "array-id and array-index are set by nigh itself; give \"array\"");
    return 0;
}

int submitted_check_input(const Spec *spec, bool has_input, Error *error) {
    if (spec->input && streq(spec->input, SPEC_OWN_INPUT) && !has_input)
        return error_set(error, EINVAL,
                         "stdin: no input came with the job; name a file, or give submit --stdin -");
    return 0;
}
