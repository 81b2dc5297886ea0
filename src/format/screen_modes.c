#include "format/screen_modes.h"

#include <stdio.h>

#include "base/macro.h"

#define SHIFT_OUT '\016'
#define SHIFT_IN '\017'
#define CANCEL '\030'
#define ESCAPE '\033'
#define KEYBOARD_PUSHES_MAX 32

typedef enum Mode {
    MODE_MARGINS,
    MODE_ATTRIBUTES,
    MODE_LINE_DRAWING,
    MODE_SHIFTED,
    MODE_INSERT,
    MODE_KEYPAD,
    MODE_OTHER_KEYS,
    MODE_CURSOR_SHAPE,
    MODE_PRIVATE, /* and those after it, by their place in private_modes */
} Mode;

static const struct {
    char undo[12], redo[4];
} plain_modes[MODE_PRIVATE] = {
    [MODE_MARGINS] = {"\0337\033[r\0338"}, /* which would send the cursor home */
    [MODE_ATTRIBUTES] = {"\033[m"},
    [MODE_LINE_DRAWING] = {"\033(B"},
    [MODE_SHIFTED] = {"\017"},
    [MODE_INSERT] = {"\033[4l"},
    [MODE_KEYPAD] = {"\033>", "\033="},
    [MODE_OTHER_KEYS] = {"\033[>4m"},
    [MODE_CURSOR_SHAPE] = {"\033[0 q"},
};

/* Those of ESC [ ? NUMBER h and l. */
static const struct {
    uint16_t number;
    bool starts_on;
} private_modes[] = {
    {1},                                                                /* the cursor keys' codes */
    {5},                                                                /* reverse video */
    {7, true},                                                          /* wrapping */
    {25, true},                                                         /* the cursor */
    {9},        {1000}, {1002}, {1003}, {1005}, {1006}, {1015}, {1016}, /* the mouse */
    {1004},                                                             /* reports of focus */
    {2004},                                                             /* bracketed paste */
    {2026},                                                             /* held drawing */
    {47},       {1047}, {1049},                                         /* the alternate screen */
};

_Static_assert(MODE_PRIVATE + COUNT_OF(private_modes) <= 32, "each needs a bit");

static void note(ScreenModes *modes, size_t mode, bool changed) {
    modes->changed = (modes->changed & ~(1U << mode)) | (uint32_t)changed << mode;
}

static bool is_changed(const ScreenModes *modes, size_t mode) {
    return modes->changed >> mode & 1;
}

static void switch_modes(ScreenModes *modes, bool on) {
    for (size_t i = 0; i <= modes->last_number; i++) {
        if (!modes->marker && modes->numbers[i] == 4)
            note(modes, MODE_INSERT, on);
        for (size_t mode = 0; modes->marker == '?' && mode < COUNT_OF(private_modes); mode++)
            if (private_modes[mode].number == modes->numbers[i])
                note(modes, MODE_PRIVATE + mode, on != private_modes[mode].starts_on);
    }
}

static void end_control(ScreenModes *modes, char final) {
    unsigned first = modes->numbers[0];
    bool has_numbers = first > 0 || modes->last_number > 0;
    if (modes->intermediate) {
        if (modes->intermediate == ' ' && final == 'q')
            note(modes, MODE_CURSOR_SHAPE, first > 0);
    } else if (final == 'h' || final == 'l') {
        switch_modes(modes, final == 'h');
    } else if (final == 'm' && !modes->marker) {
        note(modes, MODE_ATTRIBUTES, has_numbers);
    } else if (final == 'r' && !modes->marker) {
        note(modes, MODE_MARGINS, has_numbers);
    } else if (final == 'm' && modes->marker == '>' && first == 4) {
        note(modes, MODE_OTHER_KEYS, modes->numbers[1] > 0);
    } else if (final == 'u' && modes->marker == '>') {
        modes->keyboard_pushes += modes->keyboard_pushes < KEYBOARD_PUSHES_MAX;
    } else if (final == 'u' && modes->marker == '<') {
        modes->keyboard_pushes -= MIN(first ?: 1, modes->keyboard_pushes);
    }
}

static void read_control(ScreenModes *modes, char byte) {
    uint16_t *number = &modes->numbers[modes->last_number];
    if (byte >= '0' && byte <= '9') {
        *number = MIN(*number * 10 + (byte - '0'), UINT16_MAX);
    } else if (byte == ';' || byte == ':') {
        modes->last_number = MIN(modes->last_number + 1, SCREEN_NUMBERS_MAX - 1U);
        modes->numbers[modes->last_number] = 0;
    } else if (byte >= '<' && byte <= '?') {
        modes->marker = byte;
    } else {
        end_control(modes, byte);
        modes->phase = SCREEN_TEXT;
    }
}

static void end_escape(ScreenModes *modes, char final) {
    modes->phase = SCREEN_TEXT;
    if (modes->intermediate) {
        if (modes->intermediate == '(')
            note(modes, MODE_LINE_DRAWING, final != 'B');
    } else if (final == '[') {
        modes->phase = SCREEN_CONTROL;
    } else if (strchr("]P^_X", final)) {
        modes->phase = SCREEN_STRING;
    } else if (final == '=' || final == '>') {
        note(modes, MODE_KEYPAD, final == '=');
    } else if (final == 'c') {
        *modes = (ScreenModes){};
    }
}

static void read_byte(ScreenModes *modes, unsigned char byte) {
    if (byte == ESCAPE) {
        *modes = (ScreenModes){modes->changed, modes->keyboard_pushes, modes->is_mid_line, SCREEN_ESCAPE};
    } else if (modes->phase == SCREEN_STRING || byte == CANCEL) {
        if (byte == '\a' || byte == CANCEL)
            modes->phase = SCREEN_TEXT;
    } else if (byte == SHIFT_OUT || byte == SHIFT_IN) {
        note(modes, MODE_SHIFTED, byte == SHIFT_OUT);
    } else if (byte < ' ') {
        modes->is_mid_line &= byte != '\n';
    } else if (modes->phase == SCREEN_TEXT) {
        modes->is_mid_line = true;
    } else if (byte < '0') {
        modes->intermediate = (char)byte;
    } else if (modes->phase == SCREEN_ESCAPE) {
        end_escape(modes, (char)byte);
    } else {
        read_control(modes, (char)byte);
    }
}

void screen_modes_read(ScreenModes *modes, const char *bytes, size_t size) {
    for (size_t i = 0; i < size; i++)
        read_byte(modes, (unsigned char)bytes[i]);
}

static char *put_private_modes(const ScreenModes *modes, bool as_at_start, char *end) {
    for (size_t i = 0; i < COUNT_OF(private_modes); i++)
        if (is_changed(modes, MODE_PRIVATE + i))
            end += snprintf(end, sizeof("\033[?65535h"), "\033[?%u%c", private_modes[i].number,
                            private_modes[i].starts_on == as_at_start ? 'h' : 'l');
    return end;
}

ScreenText screen_modes_undo(const ScreenModes *modes) {
    ScreenText undo = {};
    char *end = undo.text;
    /* tmux ends a string only at its terminator. */
    if (modes->phase != SCREEN_TEXT)
        end = stpcpy(end, modes->phase == SCREEN_STRING ? "\033\\" : "\030");
    /* Each screen has a stack of its own, so this comes before the alternate one is left. */
    if (modes->keyboard_pushes > 0)
        end += snprintf(end, sizeof("\033[<255u"), "\033[<%uu", modes->keyboard_pushes);
    end = put_private_modes(modes, true, end);
    for (Mode mode = 0; mode < MODE_PRIVATE; mode++)
        if (is_changed(modes, mode))
            end = stpcpy(end, plain_modes[mode].undo);
    return undo;
}

ScreenText screen_modes_redo(const ScreenModes *modes) {
    ScreenText redo = {};
    char *end = put_private_modes(modes, false, redo.text);
    for (Mode mode = 0; mode < MODE_PRIVATE; mode++)
        if (is_changed(modes, mode))
            end = stpcpy(end, plain_modes[mode].redo);
    return redo;
}
