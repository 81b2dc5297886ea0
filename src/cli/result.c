#include "cli/command.h"
#include "cli/record.h"
#include "cli/selector.h"
#include "format/output.h"

static int print_result(Client *client, json_t *id, Error *error) {
    for (json_int_t offset = 0, size = 1; offset < size;) {
        json_auto_t *request = must(json_pack("{sO sI}", "id", id, "offset", offset)), *reply = NULL;
        CLEANUP(freep) char *data = NULL;
        size_t piece = 0;
        int r = client_call(client, "ReadResult", request, &reply, error);
        if (r < 0)
            return r;
        size = record_integer(reply, "size");
        if (base64_decode(record_text(reply, "data_base64") ?: "", &data, &piece) < 0 ||
            (piece == 0 && offset < size))
            return error_set(error, EIO, "cannot read the agent's reply");
        fwrite(data, 1, piece, stdout);
        if ((r = output_flush(error)) < 0)
            return r;
        offset += (json_int_t)piece;
    }
    return 0;
}

static int result(Invocation *invocation) {
    if (invocation->json)
        return refuse("a result is printed as it is; `nigh show --json` has its size");
    if (isatty(STDOUT_FILENO) && !invocation_option(invocation, "raw"))
        return refuse("a result can hold any bytes; send it to a file or a pipe, or give --raw");
    json_auto_t *job = NULL;
    int status = select_one(invocation, &job);
    Error error;
    if (status == EXIT_SUCCESS && print_result(&invocation->client, json_object_get(job, "id"), &error) < 0)
        return fail(&error);
    return status;
}

const Command result_command = {
    .name = "result",
    .arguments = "[ID]",
    .summary = "Print the result that a job left",
    .details = "The result is the --result file, or what the job wrote to $NIGH_RESULT, as it\n"
               "was when the job ended. In a fleet it comes from the host that ran the job. The\n"
               "default is your latest job.\n",
    .options = OPTIONS({"raw", NULL, "print it even on a terminal"}),
    .examples = "nigh result 7 >report.pdf\n",
    .max_words = 1,
    .run = result,
};
