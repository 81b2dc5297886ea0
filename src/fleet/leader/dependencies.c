/* Dependencies. A job is tied at once to an earlier one that the core holds. Of any other, and of an array,
 * the database is asked, and the job does not start until every such question is settled. */
#include <inttypes.h>

#include "core/array.h"
#include "fleet/leader/internal.h"

typedef struct Question {
    Entry *entry;
    Dependency kind;
    JobId earlier, last; /* the second is its last task, once that is known */
    Message *message;    /* which stays until then, so that a rebuild knows the job to be new */
    bool is_new;         /* no dispatcher has judged it before */
    bool is_asked, was_sought;
    Link link;
} Question;

void dependencies_tie(Leader *leader, Entry *entry, const Spec *spec, Message *message, usec_t now) {
    for (Dependency kind = 0; kind < DEPENDENCY_COUNT; kind++)
        for (size_t i = 0; i < spec->after[kind].ids.count && !job_is_ended(entry->job); i++) {
            JobId id = spec->after[kind].ids.items[i];
            Job *earlier = core_find_job(leader->core, id);
            if (earlier) {
                core_depend(leader->core, entry->job, earlier, kind, now);
                continue;
            }
            Question *question = NEW(Question);
            *question = (Question){entry, kind, id, id, message, entry->is_new};
            list_append(&leader->questions, &question->link);
            if (message)
                message->holds++;
            if (entry->questions++ == 0)
                core_set_detached(leader->core, entry->job, true, now);
        }
}

static void question_free(Leader *leader, Question *question) {
    if (question->message)
        question->message->holds--;
    question->entry->questions--;
    list_remove(&leader->questions, &question->link);
    free(question);
}

json_t *dependencies_ask(const Leader *leader) {
    CLEANUP(job_ids_clear) JobIds ids = {};
    list_foreach (Question, question, &leader->questions, link) {
        question->is_asked = !arrivals_overlap(leader, question->earlier, question->last);
        if (question->is_asked && (ids.count == 0 || ids.items[ids.count - 1] != question->earlier))
            job_ids_push(&ids, question->earlier);
    }
    job_ids_sort(&ids);
    return ids.count > 0 ? job_ids_to_json(&ids) : NULL;
}

static JobId answer_number(const json_t *answer, size_t index) {
    return (JobId)CLAMP(json_integer_value(json_array_get(answer, index)), 0, (json_int_t)JOB_ID_MAX);
}

/* They rise, as the questions did. */
static const json_t *find_answer(const json_t *answers, JobId id) {
    size_t low = 0, high = json_array_size(answers);
    while (low + 1 < high) {
        size_t middle = (low + high) / 2;
        *(answer_number(json_array_get(answers, middle), 0) <= id ? &low : &high) = middle;
    }
    return json_array_get(answers, low);
}

/* False if the earlier job, or some of the array, has to be loaded first. The answer is as earlier_row()
 * gives it. A job leaves the core only once its end is stored, so between them the two know of every end. */
static bool settle(Leader *leader, Question *question, const json_t *answer, usec_t now) {
    Job *job = question->entry->job, *earlier = core_find_earlier(leader->core, question->earlier);
    JobId last = answer_number(answer, 1);
    bool is_unfinished = json_is_true(json_array_get(answer, 2)),
         has_failed = json_is_true(json_array_get(answer, 3));
    question->is_new |= arrivals_overlap(leader, job->id, job->id);
    question->last = MAX(last, question->earlier);
    if (arrivals_overlap(leader, question->earlier, question->last))
        return false;
    if (earlier) {
        if (has_failed && job_is_array(earlier))
            array_restore_failure(earlier->array);
        core_depend(leader->core, job, earlier, question->kind, now);
    } else if (is_unfinished && !question->was_sought) {
        question->was_sought = true;
        arrivals_add(leader, question->earlier, question->last, NULL);
        return false;
    } else if (is_unfinished) {
        entry_fail(leader, question->entry,
                   string_format("it comes after %" PRIu64 ", whose rows are not valid", question->earlier),
                   now);
    } else if (last > 0 || question->is_new) {
        /* Otherwise it is forgotten, and an earlier dispatcher found that it had ended well. */
        Why why = dependency_verdict(question->kind, has_failed ? JOB_FAILED : JOB_DONE);
        if (why != WHY_NO_SLOT)
            core_cancel(leader->core, job, why, question->earlier, now);
    }
    return true;
}

void dependencies_take(Leader *leader, const json_t *answers, usec_t now) {
    list_foreach (Question, question, &leader->questions, link) {
        Entry *entry = question->entry;
        if (!question->is_asked || !settle(leader, question, find_answer(answers, question->earlier), now))
            continue;
        question_free(leader, question);
        if (entry->questions == 0)
            core_set_detached(leader->core, entry->job, false, now);
    }
}

void dependencies_drop_ended(Leader *leader) {
    list_foreach (Question, question, &leader->questions, link) {
        if (job_is_ended(question->entry->job))
            question_free(leader, question);
    }
}

void dependencies_clear(Leader *leader) {
    list_foreach (Question, question, &leader->questions, link) {
        question_free(leader, question);
    }
}
