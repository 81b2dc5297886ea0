/* Where nigh's own files are. Results are the caller's to free. */
#pragma once

#define SYSTEM_SOCKET "/run/nigh/nigh.sock"
#define SYSTEM_CONFIG "/etc/nigh/nighd.conf"

/* nigh's programs and shipped policies lie in one folder, in a checkout and when installed. */
char *path_beside_program(const char *name);

/* Where an agent run by this user listens, keeps its state and finds its settings; NULL if the environment
 * does not say. */
char *path_default_socket(void);
char *path_default_state(void);
char *path_default_config(void);

/* Where a path leads from a folder; the folder itself for NULL. */
char *path_resolve(const char *folder, const char *path);
