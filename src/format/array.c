#include "format/array.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/memory.h"
#include "format/units.h"

#define DIGITS "0123456789"
#define BLANKS " \t\r\n"
#define EXAMPLES "such as 1-100, 0,3,7-9 or 1-100:2%%4"

void index_set_clear(IndexSet *set) {
    free(set->runs);
    *set = (IndexSet){};
}

static int64_t run_last(const IndexRun *run) {
    return run->first + (int64_t)run->step * (run->count - 1);
}

static void add_run(IndexSet *set, IndexRun run) {
    run.position = (uint32_t)set->count;
    GROW(set->runs, set->run_count);
    set->runs[set->run_count++] = run;
    set->count += run.count;
}

void index_set_push(IndexSet *set, int64_t index) {
    IndexRun *run = set->run_count > 0 ? &set->runs[set->run_count - 1] : NULL;
    if (!run || (run->count > 1 && index != run_last(run) + run->step)) {
        add_run(set, (IndexRun){(uint32_t)index, 1, 1});
        return;
    }
    run->step = (uint32_t)(index - run_last(run));
    run->count++;
    set->count++;
}

static int compare_position(const void *position, const void *item) {
    const IndexRun *run = item;
    size_t wanted = *(const size_t *)position;
    return wanted < run->position ? -1 : wanted >= (size_t)run->position + run->count;
}

int64_t index_set_at(const IndexSet *set, size_t position) {
    const IndexRun *run = bsearch(&position, set->runs, set->run_count, sizeof(IndexRun), compare_position);
    return run->first + (int64_t)(position - run->position) * run->step;
}

static int compare_index(const void *index, const void *item) {
    const IndexRun *run = item;
    int64_t wanted = *(const int64_t *)index;
    return wanted < run->first ? -1 : wanted > run_last(run);
}

int64_t index_set_find(const IndexSet *set, int64_t index) {
    const IndexRun *run =
        set->count > 0 ? bsearch(&index, set->runs, set->run_count, sizeof(IndexRun), compare_index) : NULL;
    return run && (index - run->first) % run->step == 0 ? run->position + (index - run->first) / run->step
                                                        : -1;
}

/* -1 if there is none. One that is too large comes back as INT64_MAX. */
static int64_t take_number(const char **text) {
    char *end = NULL;
    if (!isdigit((unsigned char)**text))
        return -1;
    int64_t number = strtoll(*text, &end, 10);
    *text = end;
    return number;
}

static int parse_run(const char *word, IndexRun *ret, Error *error) {
    const char *rest = word;
    int64_t first = take_number(&rest), last = first, step = 1;
    if (*rest == '-') {
        rest++;
        last = take_number(&rest);
        if (*rest == ':') {
            rest++;
            step = take_number(&rest);
        }
    }
    ShortText shown = format_excerpt(word);
    if (first < 0 || last < 0 || step < 0 || *rest)
        return error_set(error, EINVAL, "\"%s\" is not an index or a range; give indices " EXAMPLES,
                         shown.text);
    if (MAX(first, last) > ARRAY_INDEX_MAX)
        return error_set(error, EINVAL, "\"%s\" goes past the highest index, which is %d", shown.text,
                         ARRAY_INDEX_MAX);
    if (last < first)
        return error_set(error, EINVAL, "\"%s\" runs backwards; put the lower index first", shown.text);
    if (step == 0)
        return error_set(error, EINVAL, "\"%s\" has a step of 0", shown.text);
    *ret = (IndexRun){(uint32_t)first, (uint32_t)MIN(step, ARRAY_INDEX_MAX),
                      (uint32_t)((last - first) / step + 1)};
    return 0;
}

static int compare_numbers(const void *a, const void *b) {
    return COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

static IndexSet sorted(const IndexSet *given) {
    CLEANUP(freep) uint32_t *all = NEW_ARRAY(uint32_t, given->count);
    for (const IndexRun *run = given->runs; run < given->runs + given->run_count; run++)
        for (uint32_t i = 0; i < run->count; i++)
            all[run->position + i] = run->first + i * run->step;
    qsort(all, given->count, sizeof(uint32_t), compare_numbers);
    IndexSet set = {};
    for (size_t i = 0; i < given->count; i++)
        if (i == 0 || all[i] != all[i - 1])
            index_set_push(&set, all[i]);
    return set;
}

/* Slurm prints indices in brackets. */
static char *unbracketed(const char *text) {
    size_t length = strlen(text);
    bool has_brackets = length >= 2 && *text == '[' && text[length - 1] == ']';
    return has_brackets ? must(strndup(text + 1, length - 2)) : string_copy(text);
}

int index_set_parse(const char *text, IndexSet *ret, Error *error) {
    CLEANUP(freep) char *copy = unbracketed(text);
    CLEANUP(index_set_clear) IndexSet set = {};
    bool rises = true;
    char *rest = NULL;
    for (char *word, *start = copy; (word = strtok_r(start, "," BLANKS, &rest)); start = NULL) {
        IndexRun run = {};
        if (parse_run(word, &run, error) < 0)
            return -EINVAL;
        if (set.count + run.count > ARRAY_TASKS_MAX)
            return error_set(error, EINVAL, "an array can have at most %d tasks", ARRAY_TASKS_MAX);
        rises &= set.count == 0 || run.first > run_last(&set.runs[set.run_count - 1]);
        add_run(&set, run);
    }
    if (set.count == 0)
        return error_set(error, EINVAL, "needs indices, " EXAMPLES);
    *ret = rises ? set : sorted(&set);
    if (rises)
        set = (IndexSet){};
    return 0;
}

char *index_set_format(const IndexSet *set) {
    char *text = NULL;
    size_t size;
    FILE *out = must(open_memstream(&text, &size));
    for (size_t i = 0; i < set->run_count; i++) {
        const IndexRun *run = &set->runs[i];
        fprintf(out, "%s%" PRIu32, i > 0 ? "," : "", run->first);
        if (run->count > 1)
            fprintf(out, "%c%" PRId64, run->count == 2 && run->step > 1 ? ',' : '-', run_last(run));
        if (run->count > 2 && run->step > 1)
            fprintf(out, ":%" PRIu32, run->step);
    }
    fclose(out);
    return must(text);
}

int array_parse(const char *text, IndexSet *ret_indices, int64_t *ret_cap, Error *error) {
    CLEANUP(freep) char *indices = unbracketed(text);
    char *cap_text = strchr(indices, '%');
    int64_t cap = 0;
    if (cap_text) {
        *cap_text++ = '\0';
        if (parse_integer(cap_text, 1, ARRAY_INDEX_MAX, &cap, error) < 0)
            return error_set(error, EINVAL,
                             "\"%%%s\" is not a cap; end the array with one such as %%4, to run at most four "
                             "tasks at once",
                             format_excerpt(cap_text).text);
    }
    if (cap_text && indices[strspn(indices, BLANKS)] == '\0')
        *ret_indices = (IndexSet){};
    else if (index_set_parse(indices, ret_indices, error) < 0)
        return -EINVAL;
    *ret_cap = cap;
    return 0;
}

int array_check(const char *text, Error *error) {
    CLEANUP(index_set_clear) IndexSet indices = {};
    return array_parse(text, &indices, &(int64_t){0}, error);
}

bool task_name_parse(const char *word, JobId *ret_array, const char **ret_indices) {
    int64_t id = take_number(&word);
    if (id < 1 || (JobId)id > JOB_ID_MAX || *word++ != '_' || *word == '\0')
        return false;
    if (word[strspn(word, DIGITS)] && (*word != '[' || word[strlen(word) - 1] != ']'))
        return false;
    *ret_array = (JobId)id;
    *ret_indices = word;
    return true;
}
