#include "cli/console.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdnoreturn.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/memory.h"
#include "format/screen_modes.h"

/* In memory that the guard shares. */
struct Console {
    int keyboard_fd;
    bool has_screen;
    ConsoleMode mode;
    bool mode_is_doubted;
    struct termios callers, ours; /* unless it is CONSOLE_RETURNED */
    ScreenModes screen;
    bool is_given_back;
    pid_t guard;
    int guard_fd; /* the guard acts when this closes */
};

/* With a session and a name of its own, so that what kills the command spares it. The terminal is then not
 * its controlling one, and lets it change the settings even after a shell has taken the foreground. */
static noreturn void guard(Console *console, int wait_fd) {
    setsid();
    prctl(PR_SET_NAME, "pty-guard");
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    close(STDIN_FILENO);
    close(STDERR_FILENO);
    if (!console->has_screen)
        close(STDOUT_FILENO);
    if (read(wait_fd, &(char){0}, 1) == 0)
        console_give_back(console);
    _exit(EXIT_SUCCESS);
}

static int start_guard(Console *console) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return -errno;
    CLEANUP(closep) int read_fd = ends[0], write_fd = ends[1];
    pid_t pid = fork();
    if (pid < 0)
        return -errno;
    if (pid == 0) {
        close(write_fd);
        guard(console, read_fd);
    }
    console->guard = pid;
    console->guard_fd = take_fd(&write_fd);
    return 0;
}

int console_open(int keyboard_fd, Console **ret) {
    Console *console = mmap(NULL, sizeof(Console), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (console == MAP_FAILED)
        return -errno;
    *console = (Console){.keyboard_fd = keyboard_fd, .has_screen = isatty(STDOUT_FILENO), .guard_fd = -1};
    int r = keyboard_fd >= 0 || console->has_screen ? start_guard(console) : 0;
    if (r < 0)
        console_free(console);
    else
        *ret = console;
    return r;
}

void console_free(Console *console) {
    if (!console)
        return;
    console_give_back(console);
    closep(&console->guard_fd);
    if (console->guard > 0)
        TEMP_FAILURE_RETRY(waitpid(console->guard, NULL, 0));
    munmap(console, sizeof(Console));
}

bool console_is_ours(const Console *console) {
    pid_t foreground = tcgetpgrp(console->keyboard_fd);
    return foreground <= 0 || foreground == getpgrp();
}

/* Line ends are turned into CR LF once: by the job's terminal where ours is raw, and otherwise by whatever
 * terminal the output reaches. So a file gets none. */
static bool shows_raw_output(const Console *console) {
    return console->keyboard_fd >= 0 && console->has_screen;
}

void console_adapt(const Console *console, struct termios *settings) {
    struct termios callers;
    /* Others than these are a line editor's, or those of another job that has the terminal. */
    if (console_is_ours(console) && tcgetattr(console->keyboard_fd, &callers) == 0 &&
        callers.c_lflag & ICANON)
        *settings = callers;
    else
        settings->c_iflag |= IUTF8;
    if (!shows_raw_output(console))
        settings->c_oflag &= ~OPOST;
}

struct winsize console_size(const Console *console) {
    const int fds[] = {STDOUT_FILENO, console->keyboard_fd, STDERR_FILENO};
    for (size_t i = 0; i < COUNT_OF(fds); i++) {
        struct winsize size;
        if (ioctl(fds[i], TIOCGWINSZ, &size) == 0 && size.ws_row > 0 && size.ws_col > 0)
            return size;
    }
    return (struct winsize){.ws_row = 24, .ws_col = 80};
}

static bool are_alike(const struct termios *a, const struct termios *b) {
    return a->c_iflag == b->c_iflag && a->c_oflag == b->c_oflag && a->c_lflag == b->c_lflag;
}

static struct termios settings_for(const Console *console, ConsoleMode mode) {
    struct termios settings = console->callers;
    if (mode == CONSOLE_RETURNED)
        return settings;
    if (mode == CONSOLE_RAW)
        cfmakeraw(&settings);
    settings.c_cflag = console->callers.c_cflag;
    settings.c_lflag &= ~ECHO;
    settings.c_oflag = console->callers.c_oflag & ~(shows_raw_output(console) ? OPOST : 0);
    return settings;
}

void console_set_mode(Console *console, ConsoleMode mode) {
    struct termios present;
    if ((mode == console->mode && !console->mode_is_doubted) || tcgetattr(console->keyboard_fd, &present) < 0)
        return;
    /* Whoever has changed them since, such as a shell that is back at its prompt, knows better. */
    if (console->mode == CONSOLE_RETURNED || !are_alike(&present, &console->ours))
        console->callers = present;
    struct termios wanted = settings_for(console, mode);
    /* The guard must find them noted, whenever this process dies. */
    if (mode != CONSOLE_RETURNED) {
        console->ours = wanted;
        console->mode = mode;
    }
    if (!are_alike(&present, &wanted))
        tcsetattr(console->keyboard_fd, TCSANOW, &wanted);
    console->mode = mode;
    console->mode_is_doubted = false;
}

void console_doubt_mode(Console *console) {
    console->mode_is_doubted = true;
}

void console_note_output(Console *console, const char *bytes, size_t size) {
    if (console->has_screen)
        screen_modes_read(&console->screen, bytes, size);
}

void console_end_line(Console *console) {
    if (console->screen.is_mid_line)
        dprintf(STDOUT_FILENO, "\r\n");
    console->screen.is_mid_line = false;
}

void console_give_back(Console *console) {
    console_set_mode(console, CONSOLE_RETURNED);
    if (!console->is_given_back)
        dprintf(STDOUT_FILENO, "%s", screen_modes_undo(&console->screen).text);
    console->is_given_back = true;
}

bool console_take_back(Console *console) {
    if (!console->is_given_back)
        return false;
    console->is_given_back = false;
    dprintf(STDOUT_FILENO, "%s", screen_modes_redo(&console->screen).text);
    return true;
}
