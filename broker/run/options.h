/* Everything that decides what a run may do. Flags, policy files and a foreground session all end
 * up here, as rules, and nothing downstream knows which was which. */
#ifndef POSTERN_RUN_OPTIONS_H
#define POSTERN_RUN_OPTIONS_H

#include <stdint.h>

#include "broker/egress/choices.h"
#include "broker/policy/policy.h"

struct event;
struct json_t;
struct mask;
struct role;
struct run_options;
struct trace_options;

/* A file that rules came from, with the very bytes that were read. */
struct source_file {
    const char *path; /* absolute */
    const char *bytes;
    size_t size;
};

/* Takes note of denials, in the broker. `denied` is called from any thread, the rest from one. */
struct run_clerk {
    void *(*begin)(const struct run_options *options, const struct policy *policy, const char *id);
    void (*denied)(void *clerk, const struct event *denial);
    void (*flush)(void *clerk);
    /* Returns printable lines for the end of the summary (allocated), or NULL. */
    char *(*finish)(void *clerk, int status);
};

/* How a caller follows a run. None of this is part of its policy. */
struct run_hooks {
    void *context;
    /* In the launcher, once the keys are resolved. The mask lasts until the run has ended. */
    void (*masking)(void *context, const struct mask *mask);
    /* In the launcher, once the run has an id. False refuses the launch. */
    bool (*prepared)(void *context, const char *id, struct failure *failure);
    /* In the launcher, once the command has been executed. */
    void (*started)(void *context);
    /* In the broker, for each line read from `updates`, which the command does not inherit. The
     * allow-host and deny-host rules that it adds replace the run's. False changes nothing. */
    bool (*update)(void *context, const char *line, size_t size, struct run_options *update);
    int updates;
    /* In a process of its own, for each line that tells the user of a request for approval. */
    void (*say)(const char *line);
    const struct run_clerk *clerk; /* or NULL */
};

struct run_options {
    char *const *command;  /* NULL runs the canary alone, and keeps no log */
    const char *workspace; /* a real path; NULL for the current directory */
    struct rule *rules;    /* with no directory, one starts from the current one */
    size_t rule_count;
    enum defaults defaults;
    bool read_only;
    bool strict;
    bool forward_reads;
    bool own_caches;
    struct upstream_choice upstream;
    bool check_server_name;
    bool breaker;
    bool breaker_declined; /* by a policy file; it matters to `serve`, where it is the default */
    struct breaker_limits breaker_limits;
    uint64_t timeout_ms;    /* 0 for none */
    const char *unconfined; /* why a person chose that nothing be enforced, or NULL */

    const char *log_path;
    const struct trace_options *trace; /* or NULL; never stored, and no file can set it */
    struct source_file *sources;
    size_t source_count;
    struct role *roles; /* those that the file declares; none is in force until its rules are */
    size_t role_count;
    struct run_hooks hooks;
    struct strings texts; /* owns whatever the rest borrow from nobody else */
};

#define AUTO_OPTIONS __attribute__((cleanup(options_clear)))

struct role {
    const char *name;
    struct run_options own; /* only its rules */
    struct strings keys;
};

/* Hands a string to the options, to live as long as they do. */
const char *options_keep(struct run_options *options, char *owned);
/* Both copy what they are given. */
void options_add_rule(struct run_options *options, struct rule rule);
void options_add_source(struct run_options *options, struct source_file source);
/* The last rule of that kind, or NULL. */
const struct rule *options_find(const struct run_options *options, enum rule_kind kind);
void options_clear(struct run_options *options);

/* The policy as JSON: the fields from `workspace` to `unconfined`, with every directory spelled
 * out, so that it means the same from anywhere. NULL if the current directory is gone. */
struct json_t *options_to_json(const struct run_options *options, struct failure *failure);
/* Refuses anything that options_to_json() could not have written. `options` starts zeroed. */
bool options_from_json(struct json_t *json, struct run_options *options, struct failure *failure);

/* The part of that about upstreams, server names and the breaker; NULL if nothing is set. */
struct json_t *options_egress_to_json(const struct run_options *options);
bool options_egress_from_json(struct json_t *json, struct run_options *options);
/* Takes the upstreams, with their passwords, from options that are otherwise the same. */
void options_borrow_credentials(struct run_options *options, const struct run_options *given);

/* Any bytes but NUL: a string if they are UTF-8, else {"hex": "..."}. */
struct json_t *options_text_to_json(const char *text);
/* Allocated; NULL if `json` is neither. */
char *options_text_from_json(const struct json_t *json);
/* Masks every text in it, as options_text_to_json() writes them. Returns whether any changed. */
bool options_mask_json(struct json_t *json, const struct mask *mask);
/* "allow-write" and so on. */
const char *options_kind_name(enum rule_kind kind);

#endif
