/* The policy's insides, shared by this folder's files. */
#ifndef POSTERN_POLICY_MODEL_H
#define POSTERN_POLICY_MODEL_H

#include "broker/policy/agents.h"
#include "broker/policy/asking.h"
#include "broker/policy/opened.h"
#include "broker/policy/role_rules.h"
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
    size_t position; /* among the rules as they were given */
};

struct host_rules {
    struct host_rule *items;
    size_t count;
    bool has_prefix[129];
};

struct command_rule {
    struct strings words; /* the program first */
    const char *text;
    bool of_class;
};

struct command_rules {
    struct command_rule *items;
    size_t count;
    bool has_installs;
};

/* --judge, --notify or a key's provider, as it was given. */
struct outside_command {
    const char *line;
    const char *directory;
    const char *source;
};

struct provider {
    struct outside_command given;
    const char *line; /* to run */
};

struct providers {
    struct provider *items;
    size_t count;
    struct policy *earlier_runs;
    bool script_is_exposed;
};

/* A symlink on the way to a grant. */
struct detour {
    const char *link;
    const char *target;
    const char *text;
    bool writes;
};

/* Every symlink in a tree. */
struct link_census {
    struct link_census *next;
    const char *root;
    struct strings links;
};

/* What is readable without a grant. The paths are real. */
struct openings {
    bool closed; /* all else */
    const struct opening *first;
    struct opening *last;
    struct opening *views; /* the first of each path, by that */
    const char *home;
    const char *workspace;
    const char *project;       /* the repository, or else the workspace; NULL if that is too wide */
    const char *caches;        /* of every workspace */
    struct strings repository; /* its work tree, then its git directory */
    struct strings wide;       /* never opened whole, and nor is anything above them */
    struct strings holders;    /* the write grants; once sealed, the directories that hold them */
    const struct layer *layers;
    bool moves_stores;
    struct strings staying; /* the tools whose stores do not move even so */
    struct strings held;
};

/* All paths are real. */
struct git_rules {
    bool guards; /* the broker looks at what is written, so repositories need no fixed rules */
    const char *temporary;
    const char *configuration_home; /* or NULL */
    const char *work_tree;          /* the workspace's, or NULL */
    struct strings directories;     /* its common directory, then its own */
    struct strings tracked;         /* protected, but for what a branch holds */
    struct strings settings;        /* git's own, which no branch may change */
    struct strings pinned;          /* protected by a rule that is not built in */
    struct strings templates;
};

struct agent_rules {
    struct agent_places places;
    struct strings keys; /* the variables that pass, though they look secret */
    const char *program; /* real, or NULL */
    bool closes_sessions;
};

struct policy {
    struct strings texts; /* owns every string that the rules borrow */
    const char *home;
    enum defaults defaults;

    /* For loading. */
    const char *obstacle;
    bool has_outer_run;
    struct detour *detours;
    size_t detour_count;
    struct link_census *censuses;
    struct known_path *known_paths;
    struct profile_base *bases;
    const char *git_config_rule;

    struct tree *paths;
    struct strings write_grants;
    struct strings write_roots;
    struct strings growing_roots; /* the write roots under which new names can appear */
    struct strings direct_roots;
    struct strings abstract_sockets;
    struct strings named_sockets; /* where the rules with no wildcard lead */
    const char *all_sockets_rule;
    const char *keys_directory;
    const char *strict_reason;
    bool observed;
    struct strings lenders;
    struct git_rules git;
    const char *ssh_agent; /* its socket, which observing does not open */

    struct host_rules allowed_hosts;
    struct host_rules denied_hosts;
    struct host_rules fixed_hosts; /* a name and an address each */
    struct host_rules barred_to_names;
    struct host_rules listeners;
    bool denies_addresses;
    const char *machine_name;

    struct command_rules denied_commands;
    struct command_rules asked_commands;
    struct asking asking;
    struct strings remembered;
    struct outside_command judge;
    struct outside_command notify;
    struct strings variables;
    struct strings kept_variables; /* those of them that are only a name */
    struct strings dropped_variables;
    struct providers providers;
    struct role_rules role;
    struct agent_rules agent;
    struct openings openings;
};

/* Hands a string to the policy, to live as long as it does. */
const char *policy_keep(struct policy *policy, char *owned);

/* Loading looks for the symlinks and pointers that rules must follow. If it is kept from looking by
 * something that the user owns, an earlier run may have arranged that, and the launch is refused.
 */
void policy_note_obstacle(struct policy *policy, const char *path, int error);

/* path_rules.c */
bool path_rules_add(struct policy *policy, const struct rule *rule, const char *text,
                    struct failure *failure);
void path_rules_add_root(struct policy *policy, const char *real_path, const char *text);
/* Refuses a grant that leads out through a symlink which a run could have made. */
bool path_rules_check(const struct policy *policy, const char *workspace, struct failure *failure);

/* host_index.c. Each search returns the most specific rule about its subject that passes. */
struct host_test {
    bool (*passes)(const struct host_rule *rule, void *context);
    void *context;
};

void host_index_build(struct host_rules *rules);
const struct host_rule *host_index_find_name(const struct host_rules *rules, const char *name,
                                             struct host_test test);
const struct host_rule *host_index_find_address(const struct host_rules *rules,
                                                struct address address, struct host_test test);

/* decide_paths.c, path_questions.c */
struct verdict paths_decide_read(const struct policy *policy, const struct facts *facts,
                                 const struct question *question);
struct verdict paths_decide_write(const struct policy *policy, const struct facts *facts,
                                  const struct question *question);
struct verdict paths_decide_socket(const struct policy *policy, const struct question *question);
bool paths_are_clear_beneath(const struct policy *policy, const char *path);

/* host_rules.c, decide_hosts.c */
bool host_rules_add(struct policy *policy, const struct rule *rule, const char *text,
                    struct failure *failure);
struct verdict hosts_decide_lookup(const struct policy *policy, const struct question *question);
struct verdict hosts_decide_connect(const struct policy *policy, const struct question *question);
struct verdict hosts_decide_listen(const struct policy *policy, const struct endpoint *endpoint);

/* commands.c, variables.c */
bool commands_add(struct policy *policy, const struct rule *rule, const char *text,
                  struct failure *failure);
void commands_sort(struct command_rules *rules);
void commands_free(struct command_rules *rules);
struct verdict commands_decide(const struct policy *policy, const struct facts *facts,
                               const struct question *question);
bool variables_add(struct policy *policy, const struct rule *rule, struct failure *failure);

/* asking.c, outside.c */
bool asking_add(struct policy *policy, const struct rule *rule, struct failure *failure);
/* Once it is known what the run can write. */
bool asking_seal(struct policy *policy, struct failure *failure);
struct outside_command outside_keep(struct policy *policy, const struct rule *rule);
/* Protects the files that the command names, and stores the line to run. */
bool outside_secure(struct policy *policy, const struct outside_command *command, const char **line,
                    struct failure *failure);

/* providers.c. It is sealed just before the asking is. */
void providers_add(struct policy *policy, const struct rule *rule);
bool providers_seal(struct policy *policy, const char *workspace, struct failure *failure);
void providers_clear(struct providers *providers);

/* opening.c. Once it is known what the run can write. */
void openings_add(struct policy *policy, const struct layout *layout);
void openings_clear(struct openings *openings);

/* agents.c, agent_reach.c. Once the openings have been added. */
extern const char AGENTS_OWN[];
void agents_add(struct policy *policy, const struct layout *layout);
void agents_clear(struct agent_rules *agent);
void agent_reach_add(struct policy *policy);
bool agents_is_chatter(const struct policy *policy, const struct question *lookup);

/* path_insert.c */
void path_forget_known(struct policy *policy);

/* defaults.c, profile_paths.c, repository.c */
void profile_paths_clear(struct policy *policy);
void defaults_add(struct policy *policy, const struct layout *layout);
void defaults_protect_project(struct policy *policy, const char *directory);
void repository_add(struct policy *policy, const struct layout *layout);

#endif
