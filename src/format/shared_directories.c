#include "format/shared_directories.h"

#include "base/memory.h"
#include "format/units.h"

#define SEPARATORS " \t,"

/* With no ".", ".." or "//", and no slash at its end. The root is thus empty. */
static char *normalize(const char *path) {
    char *plain = NEW_ARRAY(char, strlen(path) + 2);
    size_t size = 0;
    while (*(path += strspn(path, "/"))) {
        size_t length = strcspn(path, "/");
        if (length == 2 && strncmp(path, "..", 2) == 0) {
            while (size > 0 && plain[--size] != '/')
                continue;
        } else if (length != 1 || *path != '.') {
            plain[size++] = '/';
            memcpy(plain + size, path, length);
            size += length;
        }
        path += length;
    }
    plain[size] = '\0';
    return plain;
}

int shared_directories_parse(const char *text, void *directories, Error *error) {
    strv_clear(directories);
    if (strcasecmp(text, "none") == 0)
        return 0;
    while (*(text += strspn(text, SEPARATORS))) {
        CLEANUP(freep) char *path = must(strndup(text, strcspn(text, SEPARATORS)));
        if (*path != '/')
            return error_set(error, EINVAL, "\"%s\" is not an absolute path", format_excerpt(path).text);
        strv_push_owned(directories, normalize(path));
        text += strlen(path);
    }
    return 0;
}

bool shared_directories_hold(const Strv *directories, const char *path) {
    CLEANUP(freep) char *plain = normalize(path);
    for (size_t i = 0; i < directories->count; i++) {
        size_t length = strlen(directories->items[i]);
        if (strncmp(plain, directories->items[i], length) == 0 && (!plain[length] || plain[length] == '/'))
            return true;
    }
    return false;
}
