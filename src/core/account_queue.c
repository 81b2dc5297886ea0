#include "core/account_queue.h"

#include "base/memory.h"

typedef struct Part {
    AccountQueue *queue;
    Account *account;
    Heap jobs; /* never empty */
    HeapPlace place;
    Link of_account;
} Part;

bool account_queue_before(const AccountQueue *queue, const Job *a, const Job *b) {
    int level = queue->compare_level ? queue->compare_level(a, b) : 0;
    int ahead = level ?: COMPARE(b->account->standing, a->account->standing);
    return ahead != 0 ? ahead > 0 : queue->before(a, b);
}

static bool part_before(const void *first, const void *second) {
    const Part *a = first, *b = second;
    return account_queue_before(a->queue, heap_top(&a->jobs), heap_top(&b->jobs));
}

void account_queue_init(AccountQueue *queue, int (*compare_level)(const Job *a, const Job *b),
                        bool (*before)(const void *a, const void *b)) {
    *queue = (AccountQueue){compare_level, before, HEAP_INIT(Part, place, part_before)};
}

static void part_free(Part *part) {
    list_remove(&part->account->parts, &part->of_account);
    heap_clear(&part->jobs);
    free(part);
}

void account_queue_clear(AccountQueue *queue) {
    for (size_t i = 0; i < queue->parts.count; i++)
        part_free(queue->parts.items[i]);
    heap_clear(&queue->parts);
}

static Part *part_obtain(AccountQueue *queue, Account *account) {
    list_foreach (Part, part, &account->parts, of_account) {
        if (part->queue == queue)
            return part;
    }
    Part *part = NEW(Part);
    *part = (Part){queue, account, HEAP_INIT(Job, queue_place, queue->before)};
    list_append(&account->parts, &part->of_account);
    return part;
}

void account_queue_put(AccountQueue *queue, Job *job) {
    Part *part = part_obtain(queue, job->account);
    heap_put(&part->jobs, job);
    heap_put(&queue->parts, part);
}

void account_queue_remove(AccountQueue *queue, Job *job) {
    Part *part = part_obtain(queue, job->account);
    heap_remove(&part->jobs, job);
    if (part->jobs.count > 0) {
        heap_put(&queue->parts, part);
        return;
    }
    heap_remove(&queue->parts, part);
    part_free(part);
}

Job *account_queue_top(const AccountQueue *queue) {
    const Part *part = heap_top(&queue->parts);
    return part ? heap_top(&part->jobs) : NULL;
}

void account_queues_follow(Account *account) {
    list_foreach (Part, part, &account->parts, of_account) {
        heap_put(&part->queue->parts, part);
    }
}
