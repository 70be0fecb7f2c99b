/* What pending, approve and reject share. */
#ifndef POSTERN_CLI_PENDING_H
#define POSTERN_CLI_PENDING_H

#include <jansson.h>

/* Tells of a request on the stderr of its run. */
void pending_say(const char *line);

/* One of a request's texts, fit for a terminal. Allocated. */
char *pending_text(const json_t *request, const char *name);
/* Likewise for a path, with the home directory as ~. */
char *pending_path(const json_t *request, const char *name);

#endif
