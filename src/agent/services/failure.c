#include "agent/services/failure.h"

#include "agent/exec/reason.h"
#include "agent/state/spec_cache.h"
#include "base/text.h"
#include "format/units.h"
#include "host/joblog.h"

#define TAIL_BYTES 4096
#define QUOTE_BYTES_MAX 200

/* The best last. A stack trace or a version often follows the line that has the cause. */
typedef enum Clue {
    CLUE_NONE,
    CLUE_LINE,
    CLUE_ERROR,
    CLUE_PORT_TAKEN,
} Clue;

static Clue clue_of(const char *line) {
    if (strcasestr(line, "address already in use") || strcasestr(line, "address in use"))
        return CLUE_PORT_TAKEN;
    if (!line[strspn(line, " \t")])
        return CLUE_NONE;
    return text_blanks(line) == 0 && strcasestr(line, "error") ? CLUE_ERROR : CLUE_LINE;
}

static Clue find_clue(const Agent *agent, JobId id, uint64_t offset, char **ret_line) {
    char tail[TAIL_BYTES + 1];
    uint64_t length = joblog_length(agent->logs_fd, id);
    offset = MAX(offset, length - MIN(length, (uint64_t)TAIL_BYTES));
    size_t size = 0;
    /* A log that has been cut is read in pieces. */
    for (JoblogChunk chunk; size < TAIL_BYTES; offset = chunk.next, size += chunk.size)
        if (joblog_read(agent->logs_fd, id, offset, tail + size, TAIL_BYTES - size, &chunk) < 0 ||
            chunk.size == 0)
            break;
    tail[size] = '\0';

    Clue best = CLUE_NONE;
    const char *best_line = "";
    for (char *line = tail; line < tail + size; line += strlen(line) + 1) {
        line[strcspn(line, "\r\n")] = '\0';
        if (clue_of(line) < MAX(best, CLUE_LINE))
            continue;
        best = clue_of(line);
        best_line = line;
    }
    CLEANUP(freep) char *trimmed = text_trimmed(best_line, strnlen(best_line, QUOTE_BYTES_MAX));
    *ret_line = text_printable(trimmed);
    return best;
}

static char *ending_of(Agent *agent, const AttemptEnd *end) {
    CLEANUP(stored_job_clear) StoredJob stored = {};
    CLEANUP(spec_clear) Spec spec = SPEC_INIT;
    if (store_get_job(agent->store, end->id.job, &stored) >= 0)
        job_read_spec(agent, &stored, &spec);
    if (end->out_of_memory && spec.memory_bytes > 0)
        return string_format("out of memory: its limit is %s", format_size(spec.memory_bytes).text);
    return end->out_of_memory ? string_copy("out of memory") : reason_ending(agent, &stored, &spec, end);
}

char *failure_describe(Agent *agent, const AttemptEnd *end, uint64_t log_offset, bool listens) {
    if (end->ending == ENDING_LOST)
        return string_copy("the keeper or the host went down");
    if (end->stopped)
        return end->stop_note / STOP_COUNT == WHY_GIVEN_UP
                   ? string_copy("stopped because the host stayed short of memory")
                   : NULL;
    if (end->ending == ENDING_EXITED && end->code == 0 && end->strays > 0)
        return string_copy("it went into the background, and must be told to stay in the foreground");
    CLEANUP(freep) char *ending = ending_of(agent, end), *line = NULL;
    Clue clue = find_clue(agent, end->id.job, log_offset, &line);
    if (clue == CLUE_PORT_TAKEN && listens)
        return string_format("it binds a port itself, and does not take the socket that it is passed; leave "
                             "out --listen: \"%s\"",
                             line);
    if (clue == CLUE_PORT_TAKEN)
        return string_format("its port is taken: \"%s\"", line);
    return clue == CLUE_NONE ? TAKE(ending) : string_format("%s after \"%s\"", ending, line);
}
