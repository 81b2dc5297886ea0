#include "agent/views/job_pattern.h"

#include <ctype.h>

#include "agent/arrays/arrays.h"
#include "base/text.h"
#include "format/shell.h"
#include "format/units.h"
#include "store/search.h"

void job_pattern_clear(JobPattern *pattern) {
    free(pattern->folded);
    *pattern = (JobPattern){};
}

/* 0 if the array has no such task. */
static JobId find_task(Agent *agent, JobId array, const char *index_text) {
    CLEANUP(index_set_clear) IndexSet indices = {};
    int64_t index;
    Error ignored;
    if (parse_integer(index_text, 0, ARRAY_INDEX_MAX, &index, &ignored) < 0 ||
        array_load_indices(agent, array, &indices, &ignored) < 0)
        return 0;
    int64_t position = index_set_find(&indices, index);
    return position < 0 ? 0 : array + 1 + (JobId)position;
}

static void read_ids(Agent *agent, const char *word, JobPattern *pattern) {
    StoredArray array = {};
    JobId array_id;
    const char *index;
    int64_t id;
    if (task_name_parse(word, &array_id, &index)) {
        pattern->first = pattern->last = find_task(agent, array_id, index);
    } else if (isdigit((unsigned char)*word) && parse_integer(word, 1, JOB_ID_MAX, &id, &(Error){}) >= 0) {
        bool is_array = store_get_array(agent->store, (JobId)id, &array) >= 0;
        pattern->first = (JobId)id + is_array;
        pattern->last = is_array ? array.last : (JobId)id;
    }
}

int job_pattern_parse(Agent *agent, const char *text, JobPattern *ret, Error *error) {
    if (text && strlen(text) > JOB_PATTERN_BYTES_MAX)
        return error_set(error, EINVAL, "a search can have %d bytes at most", JOB_PATTERN_BYTES_MAX);
    CLEANUP(freep) char *trimmed = text ? text_trimmed(text, strlen(text)) : NULL;
    *ret = (JobPattern){};
    if (!trimmed || !*trimmed)
        return 0;
    ret->folded = text_folded(trimmed);
    read_ids(agent, trimmed + (*trimmed == '#'), ret);
    return 0;
}

static bool is_in(const JobPattern *pattern, const char *text) {
    CLEANUP(freep) char *folded = text ? text_folded(text) : NULL;
    return folded && strstr(folded, pattern->folded);
}

bool job_pattern_matches(const JobPattern *pattern, const char *spec) {
    CLEANUP(strv_clear) Strv names = {}, argv = {};
    SPEC_PEEK(spec, "name", &names);
    SPEC_PEEK(spec, "service", &names);
    for (size_t i = 0; i < names.count; i++)
        if (is_in(pattern, names.items[i]))
            return true;
    SPEC_PEEK(spec, "argv", &argv);
    CLEANUP(freep) char *bare = strv_join(&argv, " ");
    if (is_in(pattern, bare))
        return true;
    /* Quoting is slow, and only these can be in the quoted form alone. */
    CLEANUP(freep) char *quoted = strpbrk(pattern->folded, "'\"\\") ? shell_quote(&argv) : NULL;
    return is_in(pattern, quoted);
}
