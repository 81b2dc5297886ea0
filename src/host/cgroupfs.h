/* The files of a cgroup file system. A cgroup is named by a folder's descriptor and a path from there, which
 * may be ".". One that has been removed gives -ENOENT. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/types.h>

int cgroupfs_open(int folder_fd, const char *group, const char *file, int flags);
/* For reading; NULL on failure. */
FILE *cgroupfs_stream(int folder_fd, const char *group, const char *file);

int cgroupfs_write(int folder_fd, const char *group, const char *file, const char *text);
int cgroupfs_write_number(int folder_fd, const char *group, const char *file, int64_t number);

/* From the start of an open file, as much as fits, with a NUL after it. */
int cgroupfs_read_fd(int fd, char *buffer, size_t capacity);
int cgroupfs_read(int folder_fd, const char *group, const char *file, char *buffer, size_t capacity);
/* The number on the line "KEY NUMBER", or with a NULL key the first one. -ENODATA if there is none. */
int cgroupfs_parse_number(const char *text, const char *key, int64_t *ret);
int cgroupfs_read_number(int folder_fd, const char *group, const char *file, const char *key, int64_t *ret);

/* What it has read from all disks, and written. -ENOENT without the v2 io controller. */
int cgroupfs_read_io_bytes(int folder_fd, const char *group, int64_t *ret);

/* The id by which eBPF knows a v2 cgroup. */
int cgroupfs_read_id(int folder_fd, const char *group, uint64_t *ret);

/* Whether a list of words, such as cgroup.controllers or "cpu,cpuacct", has this one. */
bool cgroupfs_lists(const char *list, const char *word);

/* The next line of cgroup.procs; false at its end. */
bool cgroupfs_next_pid(FILE *procs, pid_t *ret);

/* Visits a cgroup and all below it, children first. It takes a descriptor for each level, since a job can
 * make cgroups whose whole path is longer than PATH_MAX. */
typedef void CgroupVisitor(int folder_fd, const char *group, void *userdata);
void cgroupfs_walk(int folder_fd, const char *group, CgroupVisitor *visit, void *userdata);
/* With all below it. -EBUSY while any has a process; 0 if it was not there. */
int cgroupfs_remove(int folder_fd, const char *group);

/* A process's cgroup in a controller's v1 hierarchy, or with NULL in v2, as /proc names it. The result is the
 * caller's to free, and NULL if there is none. */
char *cgroupfs_path_of(pid_t pid, const char *controller);
/* Where a controller's v1 hierarchy is mounted, likewise. */
char *cgroupfs_find_mount(const char *controller);
