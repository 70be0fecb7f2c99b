/* One confined command, from launch to teardown.
 *
 *   launcher    the process the user started: signals, the timeout, cleaning up
 *   └ broker    serves the command's requests, and reaps its tree
 *     └ command
 *
 * The first two watch each other. Whichever is left when the other dies ends the tree.
 */
#ifndef POSTERN_RUN_H
#define POSTERN_RUN_H

#include <stdint.h>

#include "broker/backstop/backstop.h"

enum {
    STATUS_CANARY = 86,
    STATUS_TIMED_OUT = 124,
    STATUS_REFUSED = 125,
    STATUS_CANNOT_RUN = 126,
    STATUS_NOT_FOUND = 127,
    STATUS_SIGNALLED = 128,
};

struct run_options {
    char *const *command;     /* NULL runs the canary alone, and keeps no log */
    const struct rule *rules; /* with no directory, one starts from the current one */
    size_t rule_count;
    bool read_only;
    bool strict;
    bool forward_reads;
    bool own_caches;
    uint64_t timeout_ms; /* 0 for none */
    const char *log_path;
};

struct run_outcome {
    int status;
    int signal; /* that killed the command */
    bool started;
    bool interrupted; /* Ctrl-C killed the command, and a shell should see postern die of it too */
    struct failure failure; /* its message is empty if there is nothing to say */
    const struct shortfall *shortfall;
    char summary[32768];
};

void run_launch(const struct run_options *options, struct run_outcome *outcome);
/* Whether this process is itself confined by postern. */
bool run_is_nested(void);

#endif
