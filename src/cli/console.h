/* The caller's terminal, while it is lent to a job. A guard process gives it back if this one is killed. */
#pragma once

#include <sys/ioctl.h>
#include <termios.h>

#include "base/macro.h"

typedef enum ConsoleMode {
    CONSOLE_RETURNED, /* as the caller had it */
    CONSOLE_QUIET,    /* it shows the job's output, and its keys still send signals to this process */
    CONSOLE_RAW,
} ConsoleMode;

typedef struct Console Console;

/* Takes the descriptor from which keys are read, or -1. The screen is stdout, if that is a terminal. It
 * forks, so there must be no other thread. */
int console_open(int keyboard_fd, Console **ret);
/* Gives the terminal back first. */
void console_free(Console *console);

/* False while a shell has put this process in the background, where the keyboard is not its to touch. */
bool console_is_ours(const Console *console);
/* The settings with which the job's terminal should start, from the kernel's defaults. */
void console_adapt(const Console *console, struct termios *settings);
struct winsize console_size(const Console *console);

/* Does nothing if that is the mode already. */
void console_set_mode(Console *console, ConsoleMode mode);
/* After a stop, in which a shell may have put back its own settings. */
void console_doubt_mode(Console *console);

/* Is told of all that the job writes to stdout. */
void console_note_output(Console *console, const char *bytes, size_t size);
/* Moves to a new line, unless the cursor is known to be at the start of one. */
void console_end_line(Console *console);
/* Puts back the settings, and undoes what the job did to the screen. */
void console_give_back(Console *console);
/* Sets the screen up for the job again. True if it had been given back, so that the job should redraw it. */
bool console_take_back(Console *console);
