/* nigh web: a gateway and a token for as long as the command runs. */
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/paths.h"
#include "cli/command.h"
#include "cli/record.h"
#include "format/output.h"
#include "format/units.h"

/* In case the command is killed before it can revoke the token. */
#define TOKEN_LIFETIME "12h"

typedef struct Web {
    sigset_t signals;
    pid_t gateway;
    char *url, *page;
} Web;

static void web_clear(Web *web) {
    if (web->gateway > 0) {
        kill(web->gateway, SIGTERM);
        waitpid(web->gateway, NULL, 0);
    }
    if (web->page)
        unlink(web->page);
    free(web->page);
    free(web->url);
}

/* If it fails, the gateway has said why. */
static bool start_gateway(Web *web, const char *socket, const char *port) {
    CLEANUP(freep) char *address = string_format("127.0.0.1:%s", port);
    CLEANUP(freep) char *program = path_beside_program("nigh-gateway");
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0 || (web->gateway = fork()) < 0) {
        complain("cannot start the gateway: %s", strerror(errno));
        return false;
    }
    if (web->gateway == 0) {
        prctl(PR_SET_PDEATHSIG, SIGTERM);
        dup2(ends[1], STDOUT_FILENO);
        execv(program, (char *[]){program, "--listen", address, "--socket", (char *)socket, NULL});
        complain("cannot run %s: %s", program, strerror(errno));
        _exit(EXIT_FAILURE);
    }
    close(ends[1]);
    CLEANUP(fclosep) FILE *output = must(fdopen(ends[0], "r"));
    return fscanf(output, "%ms", &web->url) == 1;
}

/* Every user can read a process's arguments, so the browser is given a private file that leads on. */
static void open_browser(Web *web, const char *url) {
    char *page = string_format("%s/nigh-web-XXXXXX.html", getenv("XDG_RUNTIME_DIR") ?: "/tmp");
    CLEANUP(closep) int fd = mkostemps(page, strlen(".html"), O_CLOEXEC);
    if (fd < 0) {
        complain("cannot write %s: %s; open the URL yourself", page, strerror(errno));
        free(page);
        return;
    }
    web->page = page;
    dprintf(fd, "<!doctype html><meta http-equiv=\"refresh\" content=\"0;url=%s\"><title>nigh</title>\n",
            url);
    if (fork() != 0)
        return;
    /* Ctrl-C is for the gateway, not for the browser. */
    setsid();
    sigprocmask(SIG_UNBLOCK, &web->signals, NULL);
    dup2(STDERR_FILENO, STDOUT_FILENO);
    execlp("xdg-open", "xdg-open", page, NULL);
    complain("cannot run xdg-open: %s; open the URL yourself", strerror(errno));
    _exit(EXIT_FAILURE);
}

static int wait_for_end(Web *web) {
    int status;
    while (sigwaitinfo(&web->signals, NULL) == SIGCHLD)
        if (waitpid(web->gateway, &status, WNOHANG) > 0) {
            web->gateway = 0;
            if (status != 0)
                complain("the gateway has ended");
            return status == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
        }
    return EXIT_SUCCESS;
}

static int serve(Invocation *invocation, Web *web, const char *token) {
    if (!start_gateway(web, invocation->client.socket, invocation_option(invocation, "port") ?: "0"))
        return EXIT_FAILURE;
    CLEANUP(freep) char *url = string_format("%s/#token=%s", web->url, token);
    json_auto_t *report = json_pack("{s:s}", "url", url);
    if (invocation->json)
        output_json(report);
    else
        puts(url);
    fflush(stdout);
    if (isatty(STDERR_FILENO))
        complain("serving the dashboard until Ctrl-C; whoever has this URL can see and control your jobs");
    bool display = *(getenv("DISPLAY") ?: "") || *(getenv("WAYLAND_DISPLAY") ?: "");
    if (display && !invocation_option(invocation, "no-open"))
        open_browser(web, url);
    return wait_for_end(web);
}

static int web_run(Invocation *invocation) {
    Error error;
    if (parse_integer(invocation_option(invocation, "port") ?: "0", 0, UINT16_MAX, &(int64_t){0}, &error) < 0)
        return refuse("--port: %s", error.message);
    CLEANUP(freep) char *name = string_format("web-%d-%lld", getpid(), (long long)time(NULL));
    json_auto_t *named = json_pack("{s:s}", "name", name), *reply = NULL;
    json_auto_t *request = json_pack("{s:s, s:[sss], s:s}", "name", name, "scopes", "read", "context",
                                     "control", "expires", TOKEN_LIFETIME);
    if (client_call(&invocation->client, "CreateToken", request, &reply, &error) < 0)
        return fail(&error);

    Web web = {};
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE, SIGCHLD};
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        sigaddset(&web.signals, signals[i]);
    sigprocmask(SIG_BLOCK, &web.signals, NULL);
    int status = serve(invocation, &web, record_text(reply, "token"));
    web_clear(&web);

    /* The agent may have restarted meanwhile. */
    CLEANUP(client_clear) Client client = {.socket = string_copy(invocation->client.socket)};
    if (client_call(&client, "RevokeToken", named, NULL, &error) < 0) {
        complain("cannot revoke the token %s: %s", name, error.message);
        return EXIT_FAILURE;
    }
    return status;
}

const Command web_command = {
    .name = "web",
    .arguments = "[OPTION...]",
    .summary = "Open the dashboard in a browser",
    .details = "It serves the dashboard to this machine only, and prints a URL that contains an\n"
               "access token. Ctrl-C stops the server and revokes the token, which otherwise\n"
               "expires after " TOKEN_LIFETIME ".\n",
    .options = OPTIONS({"port", "N", "listen on this port (default: a free one)"},
                       {"no-open", NULL, "only print the URL"}),
    .examples = "nigh web\n"
                "nigh web --no-open --port 8080\n",
    .run = web_run,
};
