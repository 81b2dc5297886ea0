/* Jobs whose rows have yet to be read, because they are new or revised. Large sets are read in slices,
 * between which all else goes on, and small ones pass them. */
#include "fleet/leader/internal.h"

#define SLICE_JOBS 1000
#define SMALL_JOBS 16
#define ARRIVALS_PER_LOAD 256

typedef struct Arrival {
    JobId next, last;
    JobIds revised; /* if there are any, the two are places in this list, from 1 */
    Message *message;
    /* Of the load that is under way. */
    size_t first_range, range_count, share;
    Link link;
} Arrival;

static Arrival *arrival_new(Leader *leader, JobId first, JobId last, Message *message) {
    Arrival *arrival = NEW(Arrival);
    *arrival = (Arrival){first, last, .message = message};
    if (message)
        message->holds++;
    list_append(&leader->arrivals, &arrival->link);
    return arrival;
}

static void arrival_free(Leader *leader, Arrival *arrival) {
    if (arrival->message)
        arrival->message->holds--;
    list_remove(&leader->arrivals, &arrival->link);
    job_ids_clear(&arrival->revised);
    free(arrival);
}

void arrivals_add(Leader *leader, JobId first, JobId last, Message *message) {
    arrival_new(leader, first, last, message);
}

void arrivals_add_revised(Leader *leader, JobIds *ids, Message *message) {
    if (ids->count == 0)
        return;
    arrival_new(leader, 1, ids->count, message)->revised = *ids;
    *ids = (JobIds){};
}

bool arrivals_overlap(const Leader *leader, JobId first, JobId last) {
    list_foreach (Arrival, arrival, &leader->arrivals, link) {
        if (arrival->revised.count == 0 && MAX(arrival->next, first) <= MIN(arrival->last, last))
            return true;
    }
    return false;
}

bool leader_is_loading_through(const Leader *leader, JobId last) {
    return arrivals_overlap(leader, 0, last);
}

static void add_range(json_t *ranges, JobId first, JobId last, size_t most) {
    json_array_append_new(ranges,
                          json_pack("[I,I,I]", (json_int_t)first, (json_int_t)last, (json_int_t)most));
}

json_t *arrivals_ask(Leader *leader) {
    json_t *ranges = must(json_array());
    size_t room = SLICE_JOBS, count = 0;
    list_foreach (Arrival, arrival, &leader->arrivals, link) {
        size_t left = arrival->last - arrival->next + 1;
        arrival->share = count >= ARRIVALS_PER_LOAD ? 0 : left <= SMALL_JOBS ? left : MIN(left, room);
        room -= left <= SMALL_JOBS ? 0 : arrival->share;
        count += arrival->share > 0;
        arrival->first_range = json_array_size(ranges);
        if (arrival->revised.count == 0 && arrival->share > 0)
            add_range(ranges, arrival->next, arrival->last, arrival->share);
        for (size_t i = 0; arrival->revised.count > 0 && i < arrival->share; i++) {
            JobId id = arrival->revised.items[arrival->next - 1 + i];
            add_range(ranges, id, id, 1);
        }
        arrival->range_count = json_array_size(ranges) - arrival->first_range;
    }
    return ranges;
}

/* Returns the index of the first row that is not its own. */
static int take_rows(Leader *leader, Arrival *arrival, const PGresult *rows, int first, usec_t now) {
    int index = first;
    for (; index < PQntuples(rows); index++) {
        JobRow row = job_row(rows, index);
        if (strtoull(row.columns[COLUMN_RANGE], NULL, 10) >= arrival->first_range + arrival->range_count)
            break;
        if (arrival->revised.count > 0) {
            entry_revise(leader, &row, arrival->message, now);
            continue;
        }
        arrival->next = row.id + 1;
        entry_admit(leader, &row, arrival->message, now);
    }
    if (arrival->revised.count > 0)
        arrival->next += arrival->share;
    else if ((size_t)(index - first) < arrival->share)
        arrival->next = arrival->last + 1;
    return index;
}

void arrivals_take(Leader *leader, const PGresult *rows, usec_t now) {
    int index = 0;
    List served = {};
    list_foreach (Arrival, arrival, &leader->arrivals, link) {
        if (arrival->share > 0)
            index = take_rows(leader, arrival, rows, index, now);
    }
    list_foreach (Arrival, arrival, &leader->arrivals, link) {
        if (arrival->next > arrival->last) {
            arrival_free(leader, arrival);
        } else if (arrival->share > 0) {
            list_remove(&leader->arrivals, &arrival->link);
            list_append(&served, &arrival->link);
        }
    }
    list_foreach (Arrival, arrival, &served, link) {
        list_remove(&served, &arrival->link);
        list_append(&leader->arrivals, &arrival->link);
    }
}

void arrivals_clear(Leader *leader) {
    list_foreach (Arrival, arrival, &leader->arrivals, link) {
        arrival_free(leader, arrival);
    }
}
