/* The command line. Only this folder prints to the user and chooses exit statuses. */
#ifndef POSTERN_CLI_H
#define POSTERN_CLI_H

#include <jansson.h>

struct subcommand {
    const char *name;
    const char *purpose; /* one line, for `postern --help` */
    const char *help;    /* for `postern NAME --help` */
    /* argv[0] is the subcommand's name. Returns the exit status. */
    int (*main)(int argc, char **argv);
};

extern const struct subcommand cli_run;
extern const struct subcommand cli_trace;
extern const struct subcommand cli_learn;
extern const struct subcommand cli_log;
extern const struct subcommand cli_doctor;
extern const struct subcommand cli_init;
extern const struct subcommand cli_trust;
extern const struct subcommand cli_check;
extern const struct subcommand cli_why;
extern const struct subcommand cli_serve;
extern const struct subcommand cli_foreground;
extern const struct subcommand cli_ps;
extern const struct subcommand cli_output;
extern const struct subcommand cli_wait;
extern const struct subcommand cli_stop;
extern const struct subcommand cli_rerun;
extern const struct subcommand cli_plan;
extern const struct subcommand cli_srt;
extern const struct subcommand cli_pending;
extern const struct subcommand cli_approve;
extern const struct subcommand cli_reject;
extern const struct subcommand cli_requests;
extern const struct subcommand cli_grant;
extern const struct subcommand cli_decline;

/* Prints "postern: ..." on stderr as one line, with control characters escaped. Returns 125. */
int cli_refuse(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Prints the subcommand's help on stdout. Returns the exit status. */
int cli_help(const struct subcommand *subcommand);
/* Prints one compact line of ASCII on stdout. */
void cli_print_json(const json_t *report);
/* Flushes stdout. Returns `status`, or 125 with a message if the output was lost. */
int cli_finish(int status);

#endif
