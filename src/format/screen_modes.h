/* Follows the escape sequences that a program writes to a terminal, so as to undo what it leaves switched on,
 * such as the alternate screen, a hidden cursor or mouse reporting. A zeroed one is a terminal as a shell
 * expects it. It holds no pointer, so processes can share one. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define SCREEN_NUMBERS_MAX 16

typedef enum ScreenPhase {
    SCREEN_TEXT,
    SCREEN_ESCAPE,
    SCREEN_CONTROL, /* after ESC [ */
    SCREEN_STRING,  /* such as a window's title */
} ScreenPhase;

typedef struct ScreenModes {
    uint32_t changed;        /* a bit for each mode that is not as it was */
    uint8_t keyboard_pushes; /* of kitty's keyboard protocol */
    bool is_mid_line;

    /* The sequence that is being read. */
    ScreenPhase phase;
    char marker, intermediate;
    uint16_t numbers[SCREEN_NUMBERS_MAX];
    size_t last_number;
} ScreenModes;

typedef struct ScreenText {
    char text[512];
} ScreenText;

void screen_modes_read(ScreenModes *modes, const char *bytes, size_t size);
/* What to write to put the terminal back; empty if it is as it was. */
ScreenText screen_modes_undo(const ScreenModes *modes);
/* What to write after that to let the program go on. What it sets whenever it draws is left out. */
ScreenText screen_modes_redo(const ScreenModes *modes);
