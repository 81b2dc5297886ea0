#include "fixture.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "agent/modules.h"
#include "agent/rpc/frame_connection.h"
#include "base/folder.h"
#include "format/policy.h"
#include "store/sql.h"

#define MODULES_MAX 128

extern const Module keeper_module;

Agent *agent;
usec_t start;

static char *folder, *reply;
static Client *client;
static int client_end;
static sqlite3 *other;

static const Module *const *modules_but_keeper(void) {
    static const Module *modules[MODULES_MAX];
    size_t count = 0;
    for (const Module *const *module = agent_modules; *module; module++)
        if (*module != &keeper_module)
            modules[count++] = *module;
    return modules;
}

static void connect_client(void) {
    int pair[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair), 0);
    clients_open(agent, USER, EVERY_USER, EVERY_USER);
    client = client_new(agent);
    client->fd = pair[0];
    client->identity = (Identity){USER, USER};
    client_end = pair[1];
    client_admit(client, -1);
    frame_connection_start(client);
}

static void open_agent(void) {
    Error error;
    Policy policy;
    const char *text = "[policy]\norder = fifo\n";
    assert_int_equal(policy_parse("test", text, strlen(text), &policy, &error), 0);
    agent = NEW(Agent);
    *agent = (Agent){.config = config_defaults(),
                     .core = core_new(&policy, 1),
                     .state_fd = open(folder, O_RDONLY | O_DIRECTORY)};
    agent->config.pressure = false;
    agent->config.state_dir = string_copy(folder);
    mkdirat(agent->state_fd, "logs", 0700);
    agent->logs_fd = openat(agent->state_fd, "logs", O_RDONLY | O_DIRECTORY);
    modules_new(agent, modules_but_keeper());
    assert_int_equal(sd_event_new(&agent->event), 0);
    assert_int_equal(store_open(folder, agent->state_fd, &agent->store, &error), 0);
    assert_int_equal(modules_restore(agent, &error), 0);
    connect_client();
    start = agent_now();
    flush_at(start);
}

static void close_agent(void) {
    store_free(agent->store);
    clients_close(agent);
    modules_free(agent);
    core_free(agent->core);
    sd_event_unref(agent->event);
    config_clear(&agent->config);
    close(agent->logs_fd);
    close(agent->state_fd);
    close(client_end);
    free(agent);
}

int set_up(void **state) {
    folder = must(mkdtemp(string_copy("/tmp/nigh-agent.XXXXXX")));
    open_agent();
    CLEANUP(freep) char *path = string_format("%s/" STORE_FILE, folder);
    return sqlite3_open(path, &other);
}

int tear_down(void **state) {
    sqlite3_close(other);
    close_agent();
    int r = folder_remove(folder);
    free(folder);
    free(TAKE(reply));
    return r;
}

void restart(void) {
    close_agent();
    open_agent();
}

usec_t flush_at(usec_t now) {
    transaction_retry_lock(agent, now);
    MODULES_CALL(agent, advance, now);
    if (transaction_begin(agent, calls_await_commit(agent), now)) {
        MODULES_CALL(agent, write, now);
        Commit commit = transaction_commit(agent, calls_can_wait(agent), now);
        MODULES_CALL(agent, committed, &commit, now);
    }
    usec_t next = transaction_next(agent, now);
    modules_foreach (module, agent) {
        if (module->settle)
            next = MIN(next, module->settle(agent, now));
    }
    return next;
}

void send_call(const char *method, const char *request) {
    methods_call(client, (Request){.frame = frame_new(1, (const char *const[]){method, request, NULL})});
}

void send_batch(const char *lines) {
    const char *origin = "{\"environment\": [], \"directory\": \"/\", \"umask\": 18}";
    methods_call(client,
                 (Request){.frame = frame_new(1, (const char *const[]){"Submit", lines, origin, NULL})});
}

void reconnect(void) {
    client_drop(client);
    close(client_end);
    connect_client();
}

const char *take_reply(void) {
    CLEANUP(frame_clear) Frame frame = {};
    free(TAKE(reply));
    if (frame_receive(client_end, &frame) > 0)
        reply = string_format("%s %s", frame_string(&frame, 0), frame_string(&frame, 1));
    return reply;
}

void set_store_failing(bool fails) {
    assert_int_equal(sqlite3_exec(agent->store->db,
                                  fails ? "PRAGMA query_only = ON" : "PRAGMA query_only = OFF", NULL, NULL,
                                  NULL),
                     SQLITE_OK);
}

int64_t other_process(const char *sql) {
    sqlite3_stmt *statement;
    assert_int_equal(sqlite3_prepare_v2(other, sql, -1, &statement, NULL), SQLITE_OK);
    int64_t value = sqlite3_step(statement) == SQLITE_ROW ? sqlite3_column_int64(statement, 0) : 0;
    assert_int_equal(sqlite3_finalize(statement), SQLITE_OK);
    return value;
}

JobId add_job(JobState state, const char *line) {
    StoredJob job = {.id = store_take_id(agent->store), .uid = USER, .spec = (char *)line, .submitted_at = 1};
    job.origin = store_add_origin(agent->store, &(Identity){USER}, "/", "{}");
    store_add_job(agent->store, &job, NULL);
    job.progress.state = state;
    job.progress.attempt = state != JOB_QUEUED;
    job.ended_at = state_is_ended(state) ? (usec_t)job.id : 0;
    store_update_job(agent->store, &job);
    return job.id;
}
