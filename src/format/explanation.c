#include "format/explanation.h"

#include <inttypes.h>

#include "core/array.h"
#include "core/order.h"
#include "format/shell.h"

typedef struct Ahead {
    Order *order;
    MaySee may_see;
    const void *reader;
    const Job *job;
    usec_t now;
    size_t count, listed;
    const Job *first[JOBS_LISTED_MAX + 1]; /* of those that the reader may see, in order */
} Ahead;

static void count_if_ahead(void *item, void *userdata) {
    const Job *other = item;
    Ahead *ahead = userdata;
    Order *order = ahead->order;
    if (!other->waiting || other == ahead->job || !order->type->before(order, other, ahead->job, ahead->now))
        return;
    ahead->count++;
    if (!ahead->may_see(other, ahead->reader))
        return;
    size_t place = ahead->listed;
    for (; place > 0 && order->type->before(order, other, ahead->first[place - 1], ahead->now); place--)
        ahead->first[place] = ahead->first[place - 1];
    ahead->first[place] = other;
    ahead->listed = MIN(ahead->listed + 1, JOBS_LISTED_MAX);
}

json_t *describe_ahead(const Core *core, const Job *job, MaySee may_see, const void *reader, usec_t now) {
    Ahead ahead = {core->order, may_see, reader, job, now};
    index_visit(&core->jobs, count_if_ahead, &ahead);
    json_t *first = json_array(), *holders = json_array();
    for (size_t i = 0; i < ahead.listed; i++)
        json_array_append_new(first, json_integer((json_int_t)ahead.first[i]->id));
    list_foreach (Job, other, &core->started, started) {
        if (other->progress.seated && may_see(other, reader) && json_array_size(holders) < JOBS_LISTED_MAX)
            json_array_append_new(holders, json_integer((json_int_t)other->id));
    }
    return json_pack("{s:I, s:o, s:i, s:i, s:o}", "waiting", (json_int_t)ahead.count, "first", first, "slots",
                     core->slots, "slots_used", core->slots_held, "holders", holders);
}

char *context_command(const Job *job, const char *proximity) {
    CLEANUP(freep) char *quoted = shell_quote(&(Strv){&job->window->subject->name, 1});
    return string_format("`nigh context set %s proximity=%s`", quoted, proximity);
}

void advise_in_wait_queue(const Job *job, json_t *changes) {
    const WaitQueue *queue = job->wait_queue;
    if (heap_top(&queue->jobs) == job)
        say_format(changes, "It is next in line among your jobs that need the same.");
    else
        say_format(changes,
                   "It is one of %zu jobs of yours that need the same. The nearest starts first, and then "
                   "the oldest.",
                   queue->jobs.count);
    say_format(changes, "Room is made when other jobs %s.",
               queue->limit->seats ? "end or give way" : "end; frozen ones keep their part");
}

void advise_earlier(const Job *earlier, Dependency kind, json_t *changes) {
    static const char *const deeds[DEPENDENCY_COUNT] = {[DEPENDENCY_SUCCESS] = "succeed",
                                                        [DEPENDENCY_END] = "end",
                                                        [DEPENDENCY_FAILURE] = "end without success",
                                                        [DEPENDENCY_START] = "start"};
    say_format(changes, "%s %" PRIu64 " must %s first; see `nigh why %" PRIu64 "`.",
               job_is_array(earlier) ? "Array" : "Job", earlier->id, deeds[kind], earlier->id);
}
