/* Just enough of git's configuration format to find the paths that it names. */
#ifndef POSTERN_POLICY_GIT_CONFIG_H
#define POSTERN_POLICY_GIT_CONFIG_H

/* `key` is "section.name" in lower case; a subsection is left out. */
typedef void git_config_visitor(void *context, const char *key, const char *value);

/* Visits each setting. Returns the errno of reading the file. */
int git_config_read(const char *path, git_config_visitor *visit, void *context);
/* The contents of a small regular file without its last newline, or NULL with errno (ENOENT for
 * anything that is no regular file). Allocated. */
char *git_config_slurp(const char *path);

#endif
