#include "doctor/checks.h"

#include <grp.h>
#include <linux/magic.h>
#include <sys/statfs.h>
#include <systemd/sd-daemon.h>

#include "doctor/fleet.h"
#include "doctor/storage.h"
#include "format/units.h"

#define GROUP "nigh"

json_t *checks_add(json_t *checks, const char *name, bool ok, const char *detail, const char *fix) {
    json_t *check = must(json_pack("{sb}", "ok", ok));
    json_put_bytes(check, "detail", detail);
    json_put_bytes(check, "fix", ok ? NULL : fix);
    json_object_set_new(checks, name, check);
    return check;
}

static const char *text_at(const json_t *object, const char *key) {
    return json_string_value(json_object_get(object, key));
}

static bool is_cgroup2(const char *path) {
    struct statfs info;
    return statfs(path, &info) == 0 && info.f_type == CGROUP2_SUPER_MAGIC;
}

static void check_agent(json_t *checks, const Facts *facts) {
    if (!facts->status) {
        const char *as_service = sd_booted() > 0
                                     ? "; as a service, `sudo systemctl enable --now nighd`, or for "
                                       "you alone `systemctl --user enable --now nighd`"
                                     : "";
        CLEANUP(freep) char *fix = string_format("%s%s", facts->agent_error.message, as_service);
        checks_add(checks, "agent", false, "none answers, so what follows is for one started from here", fix);
        return;
    }
    CLEANUP(freep)
    char *detail = string_format("nighd %s answers, with the policy %s", text_at(facts->status, "version"),
                                 text_at(facts->status, "policy"));
    checks_add(checks, "agent", true, detail, NULL);
}

static void check_cgroup(json_t *checks, const Facts *facts) {
    if (!facts->host) {
        checks_add(checks, "cgroup", false, "jobs cannot have cgroups", facts->cgroup_error.message);
        return;
    }
    const char *path = text_at(facts->host, "cgroup");
    CLEANUP(freep) char *detail = string_format("%s %s", facts->status ? "jobs run in" : "could make", path);
    json_put_bytes(checks_add(checks, "cgroup", true, detail, NULL), "path", path);
}

static void check_layout(json_t *checks, const Facts *facts) {
    bool hybrid = facts->host ? json_is_true(json_object_get(facts->host, "hybrid"))
                              : is_cgroup2("/sys/fs/cgroup/unified");
    if (hybrid)
        checks_add(checks, "layout", true, "hybrid: cgroup v2, with weights and limits from v1", NULL);
    else if (facts->host || is_cgroup2("/sys/fs/cgroup"))
        checks_add(checks, "layout", true, "cgroup v2", NULL);
    else
        checks_add(checks, "layout", false, "cgroup v2 is not mounted under /sys/fs/cgroup",
                   "boot with systemd.unified_cgroup_hierarchy=1, or mount cgroup2 there");
}

static const char *controller_fix(const json_t *host) {
    if (sd_booted() <= 0)
        return "start it as root, alone in a cgroup that has it";
    if (strstr(text_at(host, "cgroup") ?: "", "/user@"))
        return "add it to Delegate= with `sudo systemctl edit user@.service`, and log in afresh";
    return "run it as a service, with `sudo systemctl enable --now nighd`";
}

static void check_controllers(json_t *checks, const Facts *facts) {
    const json_t *host = facts->host;
    const struct {
        const char *name, *controller;
        bool ok;
        const char *with, *without;
    } table[] = {
        {"weights", "cpu", json_is_true(json_object_get(host, "weights")), "nearer jobs get more CPU",
         "running jobs share the CPU equally"},
        {"memory", "memory", json_is_true(json_object_get(host, "memory")), "memory is limited and measured",
         "memory is not limited or measured"},
        {"pids", "pids", json_is_true(json_object_get(host, "tasks")), "a job's processes can be limited",
         "a job's processes are not limited"},
        {"cpuset", "cpuset", facts->cpuset, "a pool can be held to its CPUs",
         "a pool with `cpus` is refused"},
    };
    for (size_t i = 0; i < COUNT_OF(table); i++) {
        CLEANUP(freep)
        char *fix =
            string_format("give nighd the %s controller: %s", table[i].controller, controller_fix(host));
        checks_add(checks, table[i].name, table[i].ok, table[i].ok ? table[i].with : table[i].without, fix);
    }
}

static void check_peak(json_t *checks, const Facts *facts) {
    checks_add(checks, "peak", facts->peak,
               facts->peak ? "a job's peak memory is measured"
                           : "there is no memory.peak, so a job's peak memory is not measured",
               "jobs run without it; use Linux 5.19 or later");
}

static void check_reclaim(json_t *checks, const Facts *facts) {
    int64_t swap_bytes = swap_usable_bytes();
    const char *detail = swap_bytes > 0 ? "a sleeper's page cache and other memory can be reclaimed"
                                        : "a sleeper's page cache can be reclaimed";
    checks_add(checks, "reclaim", facts->reclaim,
               facts->reclaim ? detail : "there is no memory.reclaim, so a sleeper keeps all its memory",
               "jobs run without it; use Linux 5.19 or later");
    CLEANUP(freep)
    char *room = string_format("there is %s for sleepers' memory", format_size(swap_bytes).text);
    checks_add(checks, "swap", swap_bytes > 0,
               swap_bytes > 0 ? room : "there is none to use, so a sleeper keeps all but its page cache",
               "jobs run without it; add swap or zram, and keep vm.swappiness above 0");
}

static void check_protection(json_t *checks, const Facts *facts) {
    int64_t bound = protection_bound_bytes(text_at(facts->host, "cgroup") ?: "");
    CLEANUP(freep)
    char *detail =
        string_format("the kernel reclaims nearer jobs' memory last%s%s", bound < INT64_MAX ? ", up to " : "",
                      bound < INT64_MAX ? format_size(bound).text : "");
    if (bound < 0)
        checks_add(checks, "protect", false,
                   "there is no memory.low, so the kernel reclaims from all jobs alike",
                   "jobs run without it; boot with cgroup v2 alone");
    else
        checks_add(checks, "protect", bound > 0,
                   bound > 0 ? detail : "the cgroups above nigh's have no memory protection to pass on",
                   "jobs run without it; set MemoryLow= on the topmost slice that holds the keeper");
}

static void append_disks(char **text, const Strv *disks, const char *what) {
    for (size_t i = 0; i < disks->count; i++) {
        CLEANUP(freep) char *before = *text;
        const char *lead = i > 0 ? ", " : before ? "; " : "";
        *text = string_format("%s%s%s%s", before ?: "", lead, i > 0 ? "" : what, disks->items[i]);
    }
}

static void check_disks(json_t *checks, const Facts *facts) {
    CLEANUP(disks_clear) Disks disks = disks_survey(text_at(facts->host, "cgroup") ?: "");
    CLEANUP(freep) char *detail = NULL;
    append_disks(&detail, &disks.indifferent, "I/O priorities are ignored on ");
    append_disks(&detail, &disks.by_class, "only the idle I/O class counts on ");
    append_disks(&detail, &disks.weighing, "I/O weights count on ");
    checks_add(checks, "disks", disks.indifferent.count == 0, detail ?: "there is none to be seen from here",
               "jobs run without them; choose bfq in /sys/block/DISK/queue/scheduler, or turn on io.cost");
}

static bool can_start(const Facts *facts) {
    return !facts->start_error.message[0];
}

static void check_start(json_t *checks, const Facts *facts) {
    CLEANUP(freep) char *failure = string_format("a trial job failed: %s", facts->start_error.message);
    checks_add(checks, "start", can_start(facts), can_start(facts) ? "a trial job ran" : failure,
               "run the keeper where no limit or seccomp filter, such as a container's or that of "
               "RestrictNamespaces=, keeps it from clone3, setresuid and execve");
}

static void check_kernel(json_t *checks, const Facts *facts) {
    checks_add(checks, "freeze", facts->freeze,
               facts->freeze ? "jobs can be frozen" : "there is no cgroup.freeze", "use Linux 5.14 or later");
    checks_add(checks, "kill", facts->kill,
               facts->kill ? "a job can be killed whole" : "there is no cgroup.kill",
               "use Linux 5.14 or later");
    check_controllers(checks, facts);
    /* Without the controller, its files say nothing of the kernel. */
    if (json_is_true(json_object_get(facts->host, "memory"))) {
        check_peak(checks, facts);
        check_reclaim(checks, facts);
        check_protection(checks, facts);
    }
    check_disks(checks, facts);

    bool ebpf = streq(text_at(facts->host, "usage_source") ?: "", "ebpf");
    CLEANUP(freep)
    char *lack = string_format("waiting and network use are not measured (%s)",
                               text_at(facts->host, "probes_error") ?: "the probes are off");
    checks_add(checks, "ebpf", ebpf,
               ebpf ? "CPU time, waiting, block I/O and network use are measured" : lack,
               "run nighd as root, with probes = yes, on a kernel that has /sys/kernel/btf/vmlinux");
}

/* Only where the agent's configuration names some. */
static void check_devices(json_t *checks, const Facts *facts) {
    const json_t *resources = json_object_get(facts->resources, "resources");
    CLEANUP(strv_clear) Strv names = {}, problems = {};
    for (size_t i = 0; i < json_array_size(resources); i++) {
        const json_t *resource = json_array_get(resources, i);
        const char *name = text_at(resource, "name"), *problem = text_at(resource, "problem");
        bool is_partial = json_integer_value(json_object_get(resource, "usable")) > 0;
        if (problem)
            strv_push_owned(&problems, string_format("no job is given %s%s: %s",
                                                     is_partial ? "a unit of " : "", name, problem));
        else if (json_is_array(json_object_get(resource, "devices")))
            strv_push(&names, name);
    }
    if (names.count + problems.count == 0)
        return;
    CLEANUP(freep) char *list = strv_join(&names, ", "), *problem = strv_join(&problems, "; ");
    CLEANUP(freep) char *well = string_format("a job can open only its own units of %s", list ?: "");
    checks_add(checks, "devices", !problem, problem ?: well,
               "run a current keeper as root where it may use eBPF, and load the devices' driver; or take a "
               "device that is gone out of the resource's `devices` line");
}

static void check_system(json_t *checks) {
    /* Where PSI is built in but off, the file is there and cannot be read. */
    CLEANUP(fclosep) FILE *pressure = fopen("/proc/pressure/memory", "re");
    bool psi = pressure && fgetc(pressure) != EOF;
    checks_add(checks, "psi", psi,
               psi ? "the kernel reports pressure" : "the kernel does not report pressure",
               "jobs run without it; boot a kernel that has CONFIG_PSI with psi=1");

    bool systemd = sd_booted() > 0;
    checks_add(checks, "systemd", systemd, systemd ? "it manages this host" : "it does not manage this host",
               "jobs run without it; start nighd from a shell or from this host's init");
}

static void check_group(json_t *checks) {
    const struct group *group = getgrnam(GROUP);
    if (!group)
        checks_add(checks, "group", false, "there is no group " GROUP ", which by default admits other users",
                   "sudo groupadd --system " GROUP " && sudo usermod -aG " GROUP " USER");
    else if (geteuid() == 0 || group_member(group->gr_gid))
        checks_add(checks, "group", true, "members of " GROUP " may use an agent that root runs", NULL);
    else
        checks_add(checks, "group", false, "you are not in the group " GROUP,
                   "sudo usermod -aG " GROUP " $USER, and log in again");
}

json_t *checks_report(const Facts *facts) {
    json_t *checks = must(json_object());
    check_agent(checks, facts);
    check_layout(checks, facts);
    check_cgroup(checks, facts);
    if (facts->host) {
        check_start(checks, facts);
        check_kernel(checks, facts);
        check_devices(checks, facts);
    }
    check_system(checks);
    check_group(checks);
    check_fleet(checks, facts->fleet);
    return must(json_pack("{sb so}", "can_run_jobs", facts->freeze && facts->kill && can_start(facts),
                          "checks", checks));
}
