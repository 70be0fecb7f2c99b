/* The policy's insides, shared by this folder's files. */
#ifndef POSTERN_POLICY_MODEL_H
#define POSTERN_POLICY_MODEL_H

#include "broker/policy/policy.h"
#include "broker/policy/tree.h"

enum host_kind {
    HOST_NAME,
    HOST_SUBDOMAINS,
    HOST_BLOCK,
    HOST_LOOPBACK,
    HOST_ANY
};

struct host_rule {
    enum host_kind kind;
    const char *name;
    struct address block;
    unsigned prefix;
    uint16_t port; /* 0 for any */
    bool datagram;
    const char *text;
};

struct host_rules {
    struct host_rule *items;
    size_t count;
};

struct command_rule {
    struct strings words; /* the program first */
    const char *text;
};

struct policy {
    struct strings texts; /* owns every string that the rules borrow */
    const char *home;

    struct tree *paths;
    struct strings write_roots;
    struct strings growing_roots; /* the write roots under which new names can appear */
    struct strings direct_roots;
    struct strings abstract_sockets;
    const char *strict_reason;

    struct host_rules allowed_hosts;
    struct host_rules denied_hosts;
    struct host_rules fixed_hosts; /* a name and an address each */
    struct host_rules listeners;
    const char *machine_name;

    struct command_rule *commands;
    size_t command_count;
    struct strings variables;
};

/* Hands a string to the policy, to live as long as it does. */
const char *policy_keep(struct policy *policy, char *owned);

static inline struct verdict verdict_allow(const char *rule)
{
    return (struct verdict){.allowed = true, .rule = rule};
}

/* `flag`, if any, takes the denied target as its argument. */
static inline struct verdict verdict_deny(const char *rule, const char *flag)
{
    return (struct verdict){.rule = rule, .allow_flag = flag, .flag_takes_target = flag};
}

/* path_rules.c. `base` is a real path, and `literal` is absolute or starts from it. */
bool path_rules_add(struct policy *policy, const struct rule *rule, const char *text,
                    struct failure *failure);
/* Inserts a rule under its name and under all that the name resolves to. Returns the real path of
 * the literal part, or NULL for a loop of symlinks. */
char *path_rules_insert(struct policy *policy, enum path_kind kind, const char *base,
                        const char *literal, const char *pattern, const char *text);
void path_rules_insert_literal(struct policy *policy, enum path_kind kind, const char *base,
                               const char *literal, const char *text);
/* For a directory whose entries may be symlinks to the things that matter. */
void path_rules_insert_with_links(struct policy *policy, enum path_kind kind, const char *base,
                                  const char *literal, const char *text);
void path_rules_add_root(struct policy *policy, const char *real_path, const char *text);

/* decide_paths.c */
struct verdict paths_decide_read(const struct policy *policy, const struct question *question);
struct verdict paths_decide_write(const struct policy *policy, const struct facts *facts,
                                  const struct question *question);
struct verdict paths_decide_socket(const struct policy *policy, const struct question *question);
bool paths_are_clear_beneath(const struct policy *policy, const char *path);

/* host_rules.c, decide_hosts.c */
bool host_rules_add(struct policy *policy, const struct rule *rule, const char *text,
                    struct failure *failure);
struct verdict hosts_decide_lookup(const struct policy *policy, const char *name);
struct verdict hosts_decide_connect(const struct policy *policy, const struct question *question);
struct verdict hosts_decide_listen(const struct policy *policy, const struct endpoint *endpoint);

/* commands.c, variables.c */
bool commands_add(struct policy *policy, const struct rule *rule, const char *text,
                  struct failure *failure);
struct verdict commands_decide(const struct policy *policy, const struct question *question);
bool variables_add(struct policy *policy, const struct rule *rule, struct failure *failure);

/* defaults.c, repository.c */
void defaults_add(struct policy *policy, const struct layout *layout);
void defaults_protect_project(struct policy *policy, const char *directory);
void repository_add(struct policy *policy, const struct layout *layout);

#endif
