#include "format/policyfile.h"

#include <fcntl.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/paths.h"
#include "format/ini.h"
#include "format/policy.h"

int policy_load(const char *name, Policy *ret, Error *error) {
    bool is_file = strchr(name, '/') || streq(strrchr(name, '.') ?: "", ".conf");
    CLEANUP(freep) char *folder = path_beside_program("policies");
    CLEANUP(freep) char *path = is_file ? string_copy(name) : string_format("%s/%s.conf", folder, name);
    CLEANUP(freep) char *text = NULL;
    size_t size;
    int r = file_read(AT_FDCWD, path, INI_BYTES_MAX, &text, &size);
    if (r == -ENOENT && !is_file)
        return error_set(error, ENOENT, "there is no policy \"%s\"; give a file, or the name of one in %s",
                         name, folder);
    if (r < 0)
        return error_errno(error, r, "cannot read the policy %s", path);
    return policy_parse(path, text, size, ret, error);
}
