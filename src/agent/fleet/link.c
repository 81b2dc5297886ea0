#include "agent/fleet/link.h"

#include <fcntl.h>
#include <sys/socket.h>

#include "agent/state/module.h"
#include "api/names.h"
#include "base/file.h"
#include "base/log.h"

#define MEMBERSHIP_FILE "fleet"
#define NO_LINE "nigh-fleet is not running on this host"

typedef struct FleetLink {
    Membership membership;
    Liaison *liaison;
    List asking, put_off;
    uint64_t question_count;
} FleetLink;

/* It may outlast its call. */
typedef struct Question {
    Agent *agent;
    uint64_t number;
    char *name;
} Question;

const Membership *fleet_membership(const Agent *agent) {
    return agent->is_in_fleet ? &agent->fleet_link->membership : NULL;
}

bool fleet_is_linked(const Agent *agent) {
    return agent->fleet_link->liaison;
}

static void break_line(Agent *agent) {
    if (!fleet_is_linked(agent))
        return;
    liaison_free(TAKE(agent->fleet_link->liaison), "nigh-fleet has stopped on this host");
    MODULES_CALL(agent, fleet_linked, false);
}

int fleet_set_membership(Agent *agent, Membership *membership, Error *error) {
    json_auto_t *object = membership ? membership_to_json(membership) : NULL;
    CLEANUP(freep) char *text = object ? json_print(object) : NULL;
    int r = text ? file_replace(agent->state_fd, MEMBERSHIP_FILE, text)
            : unlinkat(agent->state_fd, MEMBERSHIP_FILE, 0) < 0 || fsync(agent->state_fd) < 0 ? -errno
                                                                                              : 0;
    if (r < 0)
        return error_errno(error, r, "cannot change %s/" MEMBERSHIP_FILE, agent->config.state_dir);
    break_line(agent);
    membership_clear(&agent->fleet_link->membership);
    agent->is_in_fleet = membership;
    if (membership) {
        agent->fleet_link->membership = *membership;
        *membership = (Membership){};
    }
    return 0;
}

void fleet_tell(Agent *agent, const char *name, json_t *body) {
    if (fleet_is_linked(agent))
        liaison_tell(agent->fleet_link->liaison, name, body);
    else
        json_decref(body);
}

int fleet_request(Agent *agent, const char *name, json_t *body, Answered answered, void *userdata,
                  Error *error) {
    if (!fleet_is_linked(agent)) {
        json_decref(body);
        return agent->is_in_fleet
                   ? error_set(error, ENOTCONN, NO_LINE)
                   : error_set(error, EINVAL, "this host is in no fleet; see `nigh help fleet`");
    }
    liaison_ask(agent->fleet_link->liaison, name, body, answered, userdata);
    return 0;
}

bool fleet_has_answer(const Call *call, const char *name) {
    return json_object_get(call->fleet.answers, name);
}

json_t *fleet_answer(const Call *call, const char *name) {
    json_t *answer = json_object_get(call->fleet.answers, name);
    return json_is_object(answer) ? answer : NULL;
}

void fleet_forget_answer(Call *call, const char *name) {
    json_object_del(call->fleet.answers, name);
}

/* A failure is kept as a list of its code and its message. */
static void on_answer(void *userdata, int r, json_t *reply, const Error *error) {
    CLEANUP(freep) Question *question = userdata;
    CLEANUP(freep) char *name = question->name;
    FleetLink *self = question->agent->fleet_link;
    list_foreach (Call, call, &self->asking, of_queue) {
        if (call->fleet.question != question->number)
            continue;
        call->fleet.answers = call->fleet.answers ?: must(json_object());
        /* nigh-fleet may have passed it on before it went. */
        r = r == -ENOTCONN && !self->liaison ? -ECONNRESET : r;
        json_object_set_new(call->fleet.answers, name,
                            r < 0 ? json_pack("[io]", r, json_string_nocheck(error->message))
                                  : json_incref(reply));
        call_resume(call);
        return;
    }
}

int fleet_ask(Call *call, const char *name, json_t *body, json_t **ret, Error *error) {
    json_t *answer = json_object_get(call->fleet.answers, name);
    if (answer) {
        json_decref(body);
        if (json_is_array(answer))
            return error_set(error, (int)-json_integer_value(json_array_get(answer, 0)), "%s",
                             json_string_value(json_array_get(answer, 1)));
        *ret = answer;
        return 1;
    }
    FleetLink *self = call->agent->fleet_link;
    CLEANUP(freep) Question *question = NEW(Question);
    int r = fleet_request(call->agent, name, body, on_answer, question, error);
    if (r < 0)
        return r;
    call->fleet.question = ++self->question_count;
    *TAKE(question) = (Question){call->agent, call->fleet.question, string_copy(name)};
    return call_postpone(call, &self->asking);
}

int fleet_put_off(Call *call) {
    return call_postpone(call, &call->agent->fleet_link->put_off);
}

static void link_advance(Agent *agent, usec_t now) {
    calls_resume(&agent->fleet_link->put_off);
}

static void on_heard(void *userdata, const char *name, json_t *body, uint32_t question) {
    Agent *agent = userdata;
    MODULES_CALL(agent, fleet_heard, name, body);
}

static void on_broken(void *userdata) {
    log_info("nigh-fleet has gone");
    break_line(userdata);
}

static bool has_socket_option(int fd, int option, int expected) {
    int value = 0;
    return getsockopt(fd, SOL_SOCKET, option, &value, &(socklen_t){sizeof(value)}) == 0 && value == expected;
}

/* Its first descriptor is the line. */
static int method_open_line(Call *call, const json_t *request, Error *error) {
    Agent *agent = call->agent;
    FleetLink *self = agent->fleet_link;
    if (!call->client->is_fleet && call_check_administrator(call, "", error) < 0)
        return error_set(error, EPERM, "only the agent's fleet-user can run nigh-fleet");
    if (!streq(json_string_value(json_object_get(request, "version")) ?: "", NIGH_VERSION))
        return error_set(error, EINVAL,
                         "the agent has version " NIGH_VERSION "; restart the older of the two");
    if (!agent->is_in_fleet)
        return error_set(error, ENOENT, "this host is in no fleet; see `nigh help fleet`");
    if (self->liaison)
        return error_set(error, EBUSY, "another nigh-fleet serves this agent");
    int line = call->arguments->stdio[0];
    if (!has_socket_option(line, SO_DOMAIN, AF_UNIX) || !has_socket_option(line, SO_TYPE, SOCK_STREAM))
        return error_set(error, EINVAL, "the line must be a Unix stream socket");
    int fd = fcntl(line, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    if (fd < 0)
        return error_errno(error, -errno, "cannot take the line");
    descriptors_guard(fd, call->client->identity.uid, NULL);
    static const LiaisonHooks hooks = {on_heard, on_broken};
    self->liaison = liaison_new(agent->event, fd, &hooks, agent);
    call_reply(call, membership_for_link(&self->membership));
    MODULES_CALL(agent, fleet_linked, true);
    return 0;
}

static int link_restore(Agent *agent, Error *error) {
    CLEANUP(freep) char *text = NULL;
    json_auto_t *object = NULL;
    size_t size = 0;
    int r = file_read(agent->state_fd, MEMBERSHIP_FILE, MEMBERSHIP_BYTES_MAX, &text, &size);
    if (r == -ENOENT)
        return 0;
    if (r < 0)
        return error_errno(error, r, "cannot read %s/" MEMBERSHIP_FILE, agent->config.state_dir);
    if ((r = json_parse_object(text, size, &object, error)) < 0 ||
        (r = membership_read(object, &agent->fleet_link->membership, error)) < 0)
        return error_prefix(error, r, "%s/" MEMBERSHIP_FILE, agent->config.state_dir);
    agent->is_in_fleet = true;
    return 0;
}

void fleet_link_close(Agent *agent) {
    if (agent->fleet_link)
        break_line(agent);
}

static void link_free(Agent *agent) {
    membership_clear(&agent->fleet_link->membership);
}

static const Method methods[] = {
    {FLEET_LINE_METHOD, method_open_line, (const char *const[]){"version", NULL}, .takes_stdio = true},
    {},
};

const Module fleet_link_module = {
    .state = {offsetof(Agent, fleet_link), sizeof(FleetLink)},
    .methods = methods,
    .restore = link_restore,
    .free = link_free,
    .advance = link_advance,
};
