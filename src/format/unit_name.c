#include "format/unit_name.h"

#include <fnmatch.h>

#include "base/memory.h"
#include "format/units.h"

#define UNIT_NAME_BYTES_MAX 255
#define UNIT_NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789:-_.\\@"

/* The patterns are separated by spaces. */
static bool matches(const char *name, const char *patterns) {
    CLEANUP(freep) char *copy = string_copy(patterns);
    for (char *rest = copy, *pattern; (pattern = strsep(&rest, " "));)
        if (fnmatch(pattern, name, FNM_NOESCAPE) == 0)
            return true;
    return false;
}

int unit_name_parse(const char *text, char **ret, Error *error) {
    if (matches(text, "*.socket *.target *.slice *.timer *.path *.mount *.automount *.swap *.device"))
        return error_set(error, EINVAL, "\"%s\" is neither a service nor a scope", format_excerpt(text).text);
    CLEANUP(freep)
    char *name = string_format("%s%s", text, matches(text, "*.service *.scope") ? "" : ".service");
    if (name[strspn(name, UNIT_NAME_CHARACTERS)] || strchr(".@", name[0]) ||
        strlen(name) > UNIT_NAME_BYTES_MAX)
        return error_set(error, EINVAL, "\"%s\" is not a unit's name, such as preview.service",
                         format_excerpt(text).text);
    if (matches(name, "*@.service"))
        return error_set(error, EINVAL, "%s is a template; name one of its instances", name);
    *ret = TAKE(name);
    return 0;
}

bool unit_name_is_scope(const char *name) {
    return matches(name, "*.scope");
}

bool unit_name_is_socket(const char *name) {
    return matches(name, "*.socket");
}

char *unit_name_shorten(const char *name) {
    char *copy = string_copy(name);
    if (matches(name, "*.service"))
        *strrchr(copy, '.') = '\0';
    return copy;
}

bool unit_name_is_vital(const char *name) {
    return matches(name, "nighd.* nighd-* nigh-* init.scope systemd-* udev.* dbus.* dbus-broker.* "
                         "dbus-org.freedesktop.* polkit.* auditd.* rsyslog.* syslog.* "
                         "user@* user-runtime-dir@* session-*.scope getty@* *-getty@* console-getty.* "
                         "display-manager.* emergency.* rescue.* sssd* nscd.* nslcd.* winbind.* "
                         "ssh.* ssh@* sshd.* sshd@* dropbear.* "
                         "network.* networking.* ifup@* NetworkManager* wicked* connman.* dhcpcd* dhclient* "
                         "wpa_supplicant* iwd.* firewalld.*");
}

bool unit_name_is_base_target(const char *name) {
    return matches(name, "sysinit.target basic.target local-fs*.target remote-fs*.target network*.target "
                         "nss-*.target");
}
