/* The hosts: what they offer, and what becomes of the jobs of one that is cut off or removed. */
#include <assert.h>

#include "base/log.h"
#include "fleet/leader/internal.h"
#include "format/config.h"
#include "format/policy.h"

#define SPEED_MIN 0.001
#define SPEED_MAX 1000.0
#define BYTES_MAX (INT64_C(1) << 52)

Member *member_obtain(Leader *leader, const char *name) {
    static_assert(offsetof(Member, name) == 0, "a name serves as a probe");
    char key[HOST_NAME_LENGTH_MAX + 1] = {};
    memcpy(key, name, strnlen(name, HOST_NAME_LENGTH_MAX));
    /* What is left of a longer name must still be UTF-8. */
    for (char *at = key; *at; at++)
        if ((unsigned char)*at > '~')
            *at = '?';
    Member *member = index_find(&leader->members_by_name, key);
    if (!member) {
        member = NEW(Member);
        memcpy(member->name, key, sizeof(key));
        member->fetched = INT64_MAX;
        index_add(&leader->members_by_name, member);
        list_append(&leader->members, &member->link);
    }
    return member;
}

/* The caller frees them. */
static ResourceWant *read_resources(const json_t *terms, size_t *ret_count) {
    json_t *resources = json_object_get(terms, "resources"), *count;
    ResourceWant *wants = NEW_ARRAY(ResourceWant, json_object_size(resources));
    const char *name;
    *ret_count = 0;
    json_object_foreach (resources, name, count) {
        ResourceWant *want = &wants[(*ret_count)++];
        snprintf(want->name, sizeof(want->name), "%s", name);
        want->count = (uint16_t)CLAMP(json_integer_value(count), 0, UINT16_MAX);
    }
    return wants;
}

static void set_terms(Leader *leader, Member *member) {
    const json_t *terms = member->terms;
    size_t count = 0;
    CLEANUP(freep) ResourceWant *resources = read_resources(terms, &count);
    double speed = json_number_value(json_object_get(terms, "speed"));
    HostTerms offer = {
        .slots = (uint32_t)json_clamped(terms, "slots", SLOTS_MAX) ?: 1,
        .memory_bytes = json_clamped(terms, "memory_bytes", BYTES_MAX),
        .speed = speed > 0 ? CLAMP(speed, SPEED_MIN, SPEED_MAX) : 1,
        .price = json_clamped(terms, "price", INT32_MAX),
        .resources = resources,
        .resource_count = count,
        .draining = member->is_draining || member->removed_at != USEC_NEVER,
        .userdata = member,
    };
    member->host = dispatcher_set_host(leader->dispatcher, member->name, &offer);
}

Host *member_host(Leader *leader, Member *member) {
    if (!member->host)
        set_terms(leader, member);
    return member->host;
}

void member_set_local_use(Leader *leader, const Member *member, const json_t *use) {
    if (!member->host || !json_is_object(use))
        return;
    size_t count = 0;
    CLEANUP(freep) ResourceWant *resources = read_resources(use, &count);
    int64_t slots = json_clamped(use, "slots", SLOTS_MAX);
    dispatcher_set_local_use(leader->dispatcher, member->host,
                             &(LocalUse){(uint32_t)slots, (uint32_t)json_clamped(use, "distant_slots", slots),
                                         json_clamped(use, "memory_bytes", BYTES_MAX), resources, count});
}

static json_t *read_terms(const json_t *row) {
    return json_loads(json_text(row, "terms") ?: "", 0, NULL);
}

static int follow_policy(Leader *leader, const json_t *terms, usec_t now, Error *error) {
    const char *text = json_text(terms, "policy") ?: "";
    Policy policy;
    int r = policy_parse(json_text(terms, "policy_name") ?: "policy", text, strlen(text), &policy, error);
    if (r < 0)
        return error_prefix(error, r, "the fleet's record of this host's policy");
    if (leader->dispatcher) {
        core_set_policy(leader->core, &policy, now);
    } else {
        leader->dispatcher = dispatcher_new(&policy);
        leader->core = dispatcher_core(leader->dispatcher);
    }
    users_set_limits(leader, json_object_get(terms, "limits"));
    return 0;
}

/* The row is NULL for one that has been removed, and whose lease is over. */
static void follow_row(Leader *leader, Member *member, const json_t *row, usec_t now) {
    const char *state = json_text(row, "state") ?: "";
    json_auto_t *terms = read_terms(row), *use = json_loads(json_text(row, "local") ?: "", 0, NULL);
    usec_t lease_usec = json_clamped(row, "lease_usec", USEC_PER_DAY);
    bool was_in = member->removed_at == USEC_NEVER;
    member->is_unreachable = streq(state, "unreachable");
    member->is_back = member->is_unreachable && lease_usec > 0;
    bool is_in = member->is_unreachable || streq(state, "up");
    bool is_draining = json_is_true(json_object_get(row, "draining")) ||
                       json_is_true(json_object_get(terms, "draining")) ||
                       json_clamped(terms, "slots", SLOTS_MAX) == 0;
    member->removed_at = is_in ? USEC_NEVER : now + lease_usec;
    member->fetched = row ? json_clamped(row, "fetched", INT64_MAX) : INT64_MAX;
    leader->usable_hosts += is_in && !is_draining && !member->is_unreachable;
    bool is_news =
        is_in != was_in || (is_in && (is_draining != member->is_draining ||
                                      !(terms == member->terms || json_equal(terms, member->terms))));
    member->is_draining = is_draining;
    if (is_in) {
        json_decref(member->terms);
        member->terms = json_incref(terms);
    }
    if (is_news)
        set_terms(leader, member);
    member_set_local_use(leader, member, use);
}

int members_read(Leader *leader, json_t *hosts, usec_t now, Error *error) {
    json_auto_t *own = read_terms(json_object_get(hosts, leader->session->membership.host));
    int r = follow_policy(leader, own, now, error);
    if (r < 0)
        return r;
    const char *name;
    json_t *row;
    json_object_foreach (hosts, name, row)
        member_obtain(leader, name);
    leader->usable_hosts = 0;
    list_foreach (Member, member, &leader->members, link) {
        follow_row(leader, member, json_object_get(hosts, member->name), now);
    }
    leader->hosts_due_at = now;
    return 0;
}

/* Nothing fences this attempt, so a requeue, or a retry that the job has been given since it started, could
 * have the job run on two hosts. */
static void abandon(Leader *leader, Entry *entry, usec_t now) {
    const Job *job = entry->job;
    if (job->progress.stop == STOP_CANCEL ||
        (job->progress.stop != STOP_REQUEUE && job->progress.failures >= job->terms.retries))
        return;
    entry->is_abandoned = true;
    entry_fail(leader, entry,
               string_format("its host %s was removed from the fleet, and may still be running it",
                             entry->member->name),
               now);
}

/* It gets no orders while it is away, so what it has not fetched yet has not reached it. */
static void take_jobs(Leader *leader, Member *member, bool is_lease_over, usec_t now) {
    bool is_removed = member->removed_at != USEC_NEVER;
    list_foreach (Entry, entry, &member->jobs, of_member) {
        BindingState state = fleet_job_binding(entry->job);
        Binding binding = {entry->job->id, state.number};
        if (!state.host)
            continue;
        /* Its reason names the host's absence. */
        entry_touch(leader, entry);
        if (entry->order_number > member->fetched && dispatcher_take_back(leader->dispatcher, binding, now))
            continue;
        if (is_removed && !state.may_retry)
            abandon(leader, entry, now);
        if (state.may_retry ? is_lease_over : is_removed)
            entry_lose(leader, entry, is_removed ? "was removed from the fleet" : "stopped answering", now);
    }
}

usec_t members_settle(Leader *leader, usec_t now) {
    if (now < leader->hosts_due_at)
        return leader->hosts_due_at;
    leader->hosts_due_at = USEC_NEVER;
    list_foreach (Member, member, &leader->members, link) {
        if (!member->host)
            continue;
        bool is_removed = member->removed_at != USEC_NEVER;
        if (member->is_unreachable || is_removed)
            take_jobs(leader, member, !is_removed || member->removed_at <= now, now);
        if (member->removed_at <= now) {
            dispatcher_remove_host(leader->dispatcher, TAKE(member->host), now);
            member->is_set_aside = false;
            continue;
        }
        leader->hosts_due_at = MIN(leader->hosts_due_at, member->removed_at);
        if (member->is_set_aside == member->is_unreachable)
            continue;
        member->is_set_aside = member->is_unreachable;
        dispatcher_set_reachable(leader->dispatcher, member->host, !member->is_unreachable, now);
        if (!is_removed)
            log_info("host %s is %s", member->name, member->is_unreachable ? "unreachable" : "back");
    }
    return leader->hosts_due_at;
}

void members_write(Leader *leader, json_t *round) {
    list_foreach (Member, member, &leader->members, link) {
        if (member->is_back)
            json_add_to(round, "revived", json_string(member->name));
        member->is_back = false;
    }
}

static void member_free(void *item) {
    Member *member = item;
    json_decref(member->terms);
    json_decref(member->items);
    free(member);
}

void members_clear(Leader *leader) {
    index_clear(&leader->members_by_name, member_free);
}
