#include "format/earlier.h"

#include "base/memory.h"
#include "format/array.h"
#include "format/id_range.h"
#include "format/units.h"

#define DIVIDERS ", \t\r\n"

const char *const dependency_options[DEPENDENCY_COUNT] = {[DEPENDENCY_SUCCESS] = "after",
                                                          [DEPENDENCY_END] = "after-any",
                                                          [DEPENDENCY_FAILURE] = "after-failure",
                                                          [DEPENDENCY_START] = "after-start"};

void earlier_clear(Earlier *earlier) {
    job_ids_clear(&earlier->ids);
    strv_clear(&earlier->names);
}

Earlier earlier_copy(const Earlier *earlier) {
    Earlier copy = {};
    for (size_t i = 0; i < earlier->ids.count; i++)
        job_ids_push(&copy.ids, earlier->ids.items[i]);
    for (size_t i = 0; i < earlier->names.count; i++)
        strv_push(&copy.names, earlier->names.items[i]);
    return copy;
}

static int check_room(const Earlier *earlier, Error *error) {
    return earlier_count(earlier) < EARLIER_MAX
               ? 0
               : error_set(error, EINVAL, "cannot name more than %d jobs", EARLIER_MAX);
}

static int add_word(Earlier *earlier, const char *word, Error *error) {
    int64_t id = 0;
    const char *index = "[";
    bool is_range = id_range_is(word);
    if (is_range && id_range_parse(word, &(IdRange){}, error) < 0)
        return -EINVAL;
    if (!is_range && parse_integer(word, 1, JOB_ID_MAX, &id, error) < 0 &&
        (!task_name_parse(word, &(JobId){0}, &index) || *index == '['))
        return error_set(error, EINVAL, "\"%s\" is not a job id", format_excerpt(word).text);
    if (check_room(earlier, error) < 0)
        return -EINVAL;
    if (id > 0)
        job_ids_push(&earlier->ids, (JobId)id);
    else
        strv_push(&earlier->names, word);
    return 0;
}

int earlier_add(Earlier *earlier, const char *text, bool in_line, Error *error) {
    /* So is a number in quotes, until the agent has seen that no line is called that. */
    if (in_line && (text[strspn(text, "0123456789_+-." DIVIDERS)] ||
                    parse_integer(text, 1, JOB_ID_MAX, &(int64_t){0}, error) >= 0)) {
        if (check_room(earlier, error) < 0)
            return -EINVAL;
        strv_push(&earlier->names, text);
        return 0;
    }
    CLEANUP(freep) char *copy = string_copy(text);
    size_t before = earlier_count(earlier);
    char *rest = NULL;
    for (char *word, *start = copy; (word = strtok_r(start, DIVIDERS, &rest)); start = NULL)
        if (add_word(earlier, word, error) < 0)
            return -EINVAL;
    return earlier_count(earlier) > before ? 0 : error_set(error, EINVAL, "needs a job id");
}

json_t *earlier_to_json(const Earlier *earlier) {
    json_t *list = job_ids_to_json(&earlier->ids);
    for (size_t i = 0; i < earlier->names.count; i++)
        json_array_append_new(list, json_string(earlier->names.items[i]));
    return list;
}
