#include "format/policyfile.h"

#include <dirent.h>
#include <fcntl.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/paths.h"
#include "format/ini.h"
#include "format/policy.h"

#define ENDING ".conf"

bool policy_name_is_file(const char *name) {
    return strchr(name, '/') || strcasecmp(strrchr(name, '.') ?: "", ENDING) == 0;
}

/* An installed policy's name is known in any letter case. An exact match comes first. */
static char *installed_path(const char *name) {
    CLEANUP(freep) char *folder = path_beside_program("policies");
    CLEANUP(strv_clear) Strv names = policy_installed_names();
    const char *found = NULL;
    for (size_t i = 0; i < names.count; i++)
        if (streq(names.items[i], name) || (!found && strcasecmp(names.items[i], name) == 0))
            found = names.items[i];
    return string_format("%s/%s" ENDING, folder, found ?: name);
}

int policy_load_text(const char *name, Policy *ret, char **ret_text, Error *error) {
    bool is_file = policy_name_is_file(name);
    CLEANUP(freep) char *path = is_file ? string_copy(name) : installed_path(name);
    CLEANUP(freep) char *text = NULL;
    size_t size;
    int r = file_read(AT_FDCWD, path, INI_BYTES_MAX, &text, &size);
    if (r == -ENOENT && !is_file)
        return error_set(error, ENOENT,
                         "there is no policy \"%s\"; `nigh policy list` names them, or give a file", name);
    if (r < 0)
        return ini_explain_unread(r, "policy", path, error);
    r = policy_parse(path, text, size, ret, error);
    if (r >= 0)
        *ret_text = TAKE(text);
    return r;
}

int policy_load(const char *name, Policy *ret, Error *error) {
    CLEANUP(freep) char *text = NULL;
    return policy_load_text(name, ret, &text, error);
}

static int is_policy(const struct dirent *entry) {
    return streq(strrchr(entry->d_name, '.') ?: "", ENDING);
}

Strv policy_installed_names(void) {
    CLEANUP(freep) char *folder = path_beside_program("policies");
    CLEANUP(freep) struct dirent **entries = NULL;
    Strv names = {};
    for (int i = 0, count = scandir(folder, &entries, is_policy, alphasort); i < count; i++) {
        *strrchr(entries[i]->d_name, '.') = '\0';
        strv_push(&names, entries[i]->d_name);
        free(entries[i]);
    }
    return names;
}
