/* A cgroup device program that refuses some devices, by their numbers, and leaves all others alone. It covers
 * open() and mknod() in a v2 cgroup and in all below it. A program that is attached further down can only
 * refuse more. It stays until the cgroup goes, whatever becomes of the process that attached it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/stat.h>

/* The kind, and the major and minor numbers. */
typedef uint64_t DeviceNumber;
#define DEVICE_NONE 0

/* DEVICE_NONE unless it is a character or block device. */
DeviceNumber device_number_of(const struct stat *status);

/* Yields the program's descriptor. */
int device_filter_load(const DeviceNumber *refused, size_t count);
/* Adds it to those that the cgroup has. */
int device_filter_attach(int filter_fd, int cgroup_fd);
int device_filter_detach(int filter_fd, int cgroup_fd);
/* Attaches it, unless it is -1, and only then detaches those that the cgroup had. */
int device_filter_replace(int filter_fd, int cgroup_fd);
