#include "cli/pty.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>

#include "base/job_control.h"
#include "base/memory.h"
#include "base/time.h"
#include "cli/console.h"
#include "format/output.h"

#define ESCAPE_KEY '\035'
#define ESCAPE_PRESSES 3
/* Nothing tells of a session's start or end, nor of a shell's `fg` for a command that is running. */
#define LOOK_BEFORE_START_MSEC 50
#define LOOK_MSEC 250

/* A pipe that is ready takes this much without blocking. */
typedef struct Buffer {
    char bytes[PIPE_BUF];
    size_t start, end;
} Buffer;

struct Pty {
    int keyboard_fd, master_fd, wake_fd, signal_fd;
    int slave_fd; /* for an agent that restarts before the job starts */
    int stdio[3];
    pthread_t thread;
    bool has_thread;

    pthread_mutex_t lock; /* of the rest; it is not held while the thread waits or writes output */
    Console *console;
    bool has_started, is_held, is_away, is_hanging_up, is_finishing;
    bool keyboard_is_gone;
    int output_error;
    Buffer keys, output;
    unsigned escape_presses;
    usec_t escape_since;
};

/* The leader is 0 if it is in another PID namespace. */
static bool find_leader(Pty *pty, pid_t *ret) {
    bool found = ioctl(pty->master_fd, TIOCGSID, ret) == 0;
    pty->has_started |= found;
    return found;
}

static bool is_empty(const Buffer *buffer) {
    return buffer->start == buffer->end;
}

static ssize_t fill(Buffer *buffer, int fd) {
    ssize_t size = read(fd, buffer->bytes, sizeof(buffer->bytes));
    buffer->start = 0;
    buffer->end = (size_t)MAX(size, 0);
    return size;
}

static int drain(Buffer *buffer, int fd) {
    ssize_t size = write(fd, buffer->bytes + buffer->start, buffer->end - buffer->start);
    if (size < 0 && (errno == EAGAIN || errno == EINTR))
        return 0;
    buffer->start = size < 0 ? buffer->end : buffer->start + (size_t)size;
    return size < 0 ? -errno : 0;
}

/* The thread */

static void copy_size(const Pty *pty) {
    struct winsize size = console_size(pty->console);
    ioctl(pty->master_fd, TIOCSWINSZ, &size);
}

static void ask_to_redraw(const Pty *pty) {
    pid_t foreground = tcgetpgrp(pty->master_fd);
    if (foreground > 0)
        killpg(foreground, SIGWINCH);
}

/* Returns whether keys are for the job. */
static bool settle_console(Pty *pty) {
    bool is_ours = !pty->is_away && console_is_ours(pty->console);
    bool is_in_use = find_leader(pty, &(pid_t){0});
    ConsoleMode mode = !is_ours || !pty->has_started                      ? CONSOLE_RETURNED
                       : is_in_use && !pty->is_held && !pty->is_finishing ? CONSOLE_RAW
                                                                          : CONSOLE_QUIET;
    console_set_mode(pty->console, mode);
    if (!is_ours)
        return false;
    /* A window that changed while another command had the foreground sent no signal. */
    copy_size(pty);
    if (console_take_back(pty->console))
        ask_to_redraw(pty);
    return mode == CONSOLE_RAW && !pty->keyboard_is_gone;
}

static void watch_for_escape(Pty *pty, usec_t now) {
    for (size_t i = 0; i < pty->keys.end; i++) {
        bool is_escape = pty->keys.bytes[i] == ESCAPE_KEY;
        if (!is_escape || pty->escape_presses == 0 || now - pty->escape_since > USEC_PER_SEC) {
            pty->escape_presses = 0;
            pty->escape_since = now;
        }
        pty->escape_presses += is_escape;
        if (pty->escape_presses == ESCAPE_PRESSES)
            kill(getpid(), SIGTERM);
    }
}

static void read_keys(Pty *pty, short events) {
    /* What is typed after the command's exit is for the caller's shell. */
    if (!settle_console(pty))
        return;
    pty->keyboard_is_gone = events & (POLLHUP | POLLERR | POLLNVAL);
    /* Another reader of the terminal, such as a pager, may have been quicker. */
    int waiting = 0;
    if (ioctl(pty->keyboard_fd, FIONREAD, &waiting) == 0 && waiting > 0 &&
        fill(&pty->keys, pty->keyboard_fd) > 0)
        watch_for_escape(pty, clock_usec(CLOCK_MONOTONIC));
}

static void read_output(Pty *pty) {
    if (fill(&pty->output, pty->master_fd) <= 0 || pty->has_started)
        return;
    pty->has_started = true;
    settle_console(pty);
}

static void write_output(Pty *pty) {
    Buffer *output = &pty->output;
    /* First, since this process may be killed as soon as the terminal has them. */
    if (output->start == 0)
        console_note_output(pty->console, output->bytes, output->end);
    pthread_mutex_unlock(&pty->lock);
    int r = drain(output, STDOUT_FILENO);
    pthread_mutex_lock(&pty->lock);
    pty->output_error = r;
}

static void read_signal(Pty *pty) {
    struct signalfd_siginfo info;
    if (read(pty->signal_fd, &info, sizeof(info)) > 0 && info.ssi_signo == SIGCONT)
        console_doubt_mode(pty->console);
}

static struct pollfd poll_if(bool wanted, int fd, short events) {
    return (struct pollfd){wanted ? fd : -1, events};
}

static void relay_once(Pty *pty) {
    enum {
        WAKE,
        SIGNAL,
        KEYS_IN,
        KEYS_OUT,
        OUTPUT_IN,
        OUTPUT_OUT
    };
    bool takes_keys = settle_console(pty), shows = !pty->is_away && !pty->is_held;
    struct pollfd fds[] = {
        [WAKE] = {pty->wake_fd, POLLIN},
        [SIGNAL] = {pty->signal_fd, POLLIN},
        [KEYS_IN] = poll_if(takes_keys && is_empty(&pty->keys), pty->keyboard_fd, POLLIN),
        [KEYS_OUT] = poll_if(!is_empty(&pty->keys), pty->master_fd, POLLOUT),
        [OUTPUT_IN] = poll_if(shows && is_empty(&pty->output), pty->master_fd, POLLIN),
        [OUTPUT_OUT] = poll_if(shows && !is_empty(&pty->output), STDOUT_FILENO, POLLOUT),
    };
    int patience_msec = pty->has_started ? LOOK_MSEC : LOOK_BEFORE_START_MSEC;
    pthread_mutex_unlock(&pty->lock);
    poll(fds, COUNT_OF(fds), patience_msec);
    pthread_mutex_lock(&pty->lock);

    if (fds[WAKE].revents) {
        eventfd_read(pty->wake_fd, &(eventfd_t){0});
        return;
    }
    if (fds[SIGNAL].revents)
        read_signal(pty);
    if (fds[KEYS_IN].revents)
        read_keys(pty, fds[KEYS_IN].revents);
    if (fds[KEYS_OUT].revents)
        drain(&pty->keys, pty->master_fd);
    if (fds[OUTPUT_IN].revents)
        read_output(pty);
    if (fds[OUTPUT_OUT].revents)
        write_output(pty);
}

static void *relay(void *userdata) {
    Pty *pty = userdata;
    pthread_mutex_lock(&pty->lock);
    while (pty->master_fd >= 0) {
        /* Unlike a poll's timeout, a read waits for what the kernel has yet to move to this side. */
        if (pty->is_finishing && is_empty(&pty->output))
            read_output(pty);
        if (pty->is_finishing && is_empty(&pty->output))
            break;
        relay_once(pty);
        /* The job gets SIGHUP and the end of its input, as from any terminal that has gone. */
        if (pty->is_hanging_up || pty->output_error < 0)
            closep(&pty->master_fd);
    }
    console_set_mode(pty->console, CONSOLE_RETURNED);
    pthread_mutex_unlock(&pty->lock);
    return NULL;
}

/* Beginning and end */

static int open_pair(Pty *pty) {
    struct termios settings;
    if ((pty->master_fd = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC | O_NONBLOCK)) < 0 ||
        unlockpt(pty->master_fd) < 0 ||
        (pty->slave_fd = ioctl(pty->master_fd, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC)) < 0 ||
        tcgetattr(pty->slave_fd, &settings) < 0)
        return -errno;
    console_adapt(pty->console, &settings);
    copy_size(pty);
    pty->stdio[STDIN_FILENO] = isatty(STDIN_FILENO) ? pty->slave_fd : STDIN_FILENO;
    pty->stdio[STDOUT_FILENO] = pty->stdio[STDERR_FILENO] = pty->slave_fd;
    return tcsetattr(pty->slave_fd, TCSANOW, &settings) < 0 ? -errno : 0;
}

static int start_thread(Pty *pty) {
    sigset_t own, all, before;
    sigemptyset(&own);
    sigaddset(&own, SIGWINCH);
    sigaddset(&own, SIGCONT);
    if ((pty->signal_fd = signalfd(-1, &own, SFD_CLOEXEC | SFD_NONBLOCK)) < 0 ||
        (pty->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) < 0)
        return -errno;
    /* Or putting the settings back from the background would stop this process. */
    sigaddset(&own, SIGTTOU);
    sigprocmask(SIG_BLOCK, &own, NULL);

    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);
    int r = -pthread_create(&pty->thread, NULL, relay, pty);
    sigprocmask(SIG_SETMASK, &before, NULL);
    pty->has_thread = r == 0;
    return r;
}

int pty_open(int keyboard_fd, Pty **ret, Error *error) {
    Pty *pty = NEW(Pty);
    *pty = (Pty){.keyboard_fd = keyboard_fd,
                 .master_fd = -1,
                 .slave_fd = -1,
                 .wake_fd = -1,
                 .signal_fd = -1,
                 .lock = PTHREAD_MUTEX_INITIALIZER};
    /* The guard comes first, so that it does not keep the job's terminal open. */
    int r = console_open(keyboard_fd, &pty->console) ?: open_pair(pty) ?: start_thread(pty);
    if (r < 0) {
        pty_free(pty);
        return r == -ENOSPC ? error_set(error, ENOSPC, "cannot make a terminal: kernel.pty.max is reached")
                            : error_errno(error, r, "cannot make a terminal");
    }
    *ret = pty;
    return 0;
}

static void set_flag(Pty *pty, bool *flag, bool value) {
    pthread_mutex_lock(&pty->lock);
    *flag = value;
    eventfd_write(pty->wake_fd, 1);
    pthread_mutex_unlock(&pty->lock);
}

int pty_finish(Pty *pty, bool ends_line) {
    if (pty->has_thread) {
        /* A process that has left the job could otherwise write for ever. */
        tcflow(pty->slave_fd, TCOOFF);
        pty_hold(pty, false);
        set_flag(pty, &pty->is_finishing, true);
        pthread_join(pty->thread, NULL);
        pty->has_thread = false;
        console_give_back(pty->console);
    }
    if (ends_line)
        console_end_line(pty->console);
    return pty->output_error;
}

void pty_free(Pty *pty) {
    if (!pty)
        return;
    pty_finish(pty, false);
    console_free(pty->console);
    closep(&pty->master_fd);
    closep(&pty->slave_fd);
    closep(&pty->wake_fd);
    closep(&pty->signal_fd);
    free(pty);
}

/* For the main thread */

const int *pty_stdio(const Pty *pty) {
    return pty->stdio;
}

typedef struct Session {
    bool has_started, is_alive;
    pid_t leader;
} Session;

static Session look_at_session(Pty *pty) {
    Session session = {};
    pthread_mutex_lock(&pty->lock);
    session.is_alive = find_leader(pty, &session.leader);
    session.has_started = pty->has_started && pty->master_fd >= 0;
    pthread_mutex_unlock(&pty->lock);
    return session;
}

bool pty_is_in_use(Pty *pty) {
    return look_at_session(pty).is_alive;
}

bool pty_is_deserted(Pty *pty) {
    Session session = look_at_session(pty);
    return session.has_started && !session.is_alive;
}

bool pty_has_shell(Pty *pty) {
    Session session = look_at_session(pty);
    return session.is_alive && process_controls_jobs(session.leader);
}

void pty_hold(Pty *pty, bool held) {
    /* Only this thread changes it. The notices may have covered a part of the screen. */
    if (pty->is_held == held)
        return;
    pthread_mutex_lock(&pty->lock);
    if (!held)
        ask_to_redraw(pty);
    pthread_mutex_unlock(&pty->lock);
    set_flag(pty, &pty->is_held, held);
}

void pty_hang_up(Pty *pty) {
    set_flag(pty, &pty->is_hanging_up, true);
}

void pty_complain(Pty *pty, const char *line) {
    pthread_mutex_lock(&pty->lock);
    if (isatty(STDERR_FILENO))
        console_end_line(pty->console);
    complain("%s", line);
    struct termios settings;
    if (tcgetattr(STDERR_FILENO, &settings) == 0 && !(settings.c_oflag & OPOST))
        fputc('\r', stderr);
    pthread_mutex_unlock(&pty->lock);
}

void pty_leave(Pty *pty) {
    set_flag(pty, &pty->is_away, true);
    pthread_mutex_lock(&pty->lock);
    console_give_back(pty->console);
    pthread_mutex_unlock(&pty->lock);
}

void pty_return(Pty *pty) {
    set_flag(pty, &pty->is_away, false);
}
