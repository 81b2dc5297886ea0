#include "agent/member/order_mark.h"

#include <fcntl.h>
#include <inttypes.h>

#include "agent/fleet/link.h"
#include "base/file.h"
#include "base/log.h"
#include "store/hosted.h"

#define MARK_FILE "fleet-orders"
#define MARK_KEY "fleet_orders"
#define MARK_BYTES_MAX 1024

typedef struct Reading {
    bool is_own;
    int64_t changes, taken;
} Reading;

static char *print_mark(const OrderMark *mark, int64_t changes) {
    return string_format("%019" PRId64 " %019" PRId64 " %s\n", changes, mark->seen, mark->whose);
}

static Reading read_mark(const char *text, const char *whose) {
    char *rest;
    Reading reading = {true, strtoll(text ?: "", &rest, 10)};
    reading.taken = strtoll(rest, &rest, 10);
    CLEANUP(freep) char *ending = string_format(" %s\n", whose);
    return strncmp(rest, ending, strlen(ending)) == 0 ? reading : (Reading){};
}

bool order_mark_is_current(const Agent *agent, const OrderMark *mark) {
    const Membership *membership = fleet_membership(agent);
    if (!membership || !mark->whose)
        return !membership && !mark->whose;
    size_t length = strlen(membership->fleet);
    return strncmp(mark->whose, membership->fleet, length) == 0 && mark->whose[length] == ' ' &&
           streq(mark->whose + length + 1, membership->host);
}

void order_mark_clear(OrderMark *mark) {
    if (mark->whose)
        closep(&mark->fd);
    free(mark->whose);
    *mark = (OrderMark){};
}

bool order_mark_load(Agent *agent, OrderMark *mark) {
    const Membership *membership = fleet_membership(agent);
    order_mark_clear(mark);
    if (!membership)
        return false;
    mark->whose = string_format("%s %s", membership->fleet, membership->host);
    CLEANUP(freep) char *stored_text = store_get_text(agent->store, MARK_KEY), *copy_text = NULL;
    file_read(agent->state_fd, MARK_FILE, MARK_BYTES_MAX, &copy_text, NULL);
    Reading stored = read_mark(stored_text, mark->whose), copy = read_mark(copy_text, mark->whose);
    mark->fd = openat(agent->state_fd, MARK_FILE, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (mark->fd < 0)
        log_errno(-errno, "cannot open %s/" MARK_FILE, agent->config.state_dir);
    if (copy.changes > stored.changes)
        log_warning("the store lacks some of this host's attempts for the fleet, which are now lost");
    mark->is_unsure = !stored.is_own || copy.changes > stored.changes;
    mark->is_stored = !mark->is_unsure;
    mark->must_disown = !stored.is_own;
    mark->changes = MAX(stored.changes, copy.changes);
    mark->seen = mark->taken = MAX(stored.taken, copy.taken);
    return stored.is_own;
}

void order_mark_write(Agent *agent, OrderMark *mark, bool attempts_changed) {
    if (mark->must_disown)
        store_disown_hosted_jobs(agent->store);
    mark->is_written =
        mark->whose && !mark->is_unsure && (attempts_changed || !mark->is_stored || mark->seen > mark->taken);
    if (!mark->is_written)
        return;
    CLEANUP(freep) char *text = print_mark(mark, mark->changes + 1);
    store_set_text(agent->store, MARK_KEY, text);
}

/* The copy is not synced. If it lags after a crash, the store is believed, and no keeper is left from before.
 */
void order_mark_committed(OrderMark *mark, const Commit *commit) {
    mark->must_disown &= !commit->succeeded;
    if (!mark->is_written || !commit->succeeded)
        return;
    mark->is_written = false;
    mark->is_stored = true;
    mark->taken = mark->seen;
    CLEANUP(freep) char *text = print_mark(mark, ++mark->changes);
    if (mark->fd >= 0 && pwrite(mark->fd, text, strlen(text), 0) < 0)
        log_errno(-errno, "cannot write " MARK_FILE);
}
