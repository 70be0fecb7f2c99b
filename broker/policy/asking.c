#include "broker/policy/asking.h"

#include <string.h>
#include <sys/stat.h>

#include "broker/policy/model.h"
#include "common/path.h"
#include "common/scope.h"

enum {
    DEFAULT_TIMEOUT_MS = 5 * 60 * 1000
};

static bool set_timeout(struct asking *asking, const char *value, struct failure *failure)
{
    char *end;
    double seconds = strtod(value, &end);
    if (strcmp(end, "s") != 0 || !(seconds >= 0.001 && seconds <= 1e10))
        return failure_set(failure, "expected a number of seconds, such as 300s");
    asking->timeout_ms = (uint64_t)(seconds * 1000 + 0.5);
    return true;
}

/* Flags come after a file's rules, and the last of each kind stands. */
bool asking_add(struct policy *policy, const struct rule *rule, struct failure *failure)
{
    if (rule->kind == RULE_ASK_TIMEOUT)
        return set_timeout(&policy->asking, rule->value, failure);
    if (rule->kind == RULE_ASK) {
        policy->asking.person = true;
        return true;
    }
    *(rule->kind == RULE_JUDGE ? &policy->judge : &policy->notify) = (struct outside_command){
        .line = policy_keep(policy, memory_copy(rule->value)),
        .directory = policy_keep(policy, memory_copy(rule->directory)),
        .source = policy_keep(policy, memory_copy(rule->source)),
    };
    return true;
}

bool asking_seal(struct policy *policy, struct failure *failure)
{
    struct asking *asking = &policy->asking;
    asking->unlisted = asking->person || policy->judge.line;
    asking->person |= policy->asked_commands.count && !policy->judge.line;
    if (!asking->timeout_ms)
        asking->timeout_ms = DEFAULT_TIMEOUT_MS;
    return outside_secure(policy, &policy->judge, &asking->judge, failure) &&
           outside_secure(policy, &policy->notify, &asking->notify, failure);
}

/* A run that only observes could rewrite a judge, which runs outside the sandbox. */
const struct asking *policy_asking(const struct policy *policy)
{
    if (policy->observed)
        return NULL;
    return policy->asking.person || policy->asking.judge ? &policy->asking : NULL;
}

/* Of these, only a command's denial names no flag. */
bool policy_may_ask(const struct policy *policy, const struct verdict *verdict)
{
    if (verdict->allowed || verdict->harmless || !verdict->allow_flag)
        return verdict->approvable && !verdict->harmless;
    bool is_host = strcmp(verdict->allow_flag, "--allow-host") == 0;
    return policy->asking.unlisted &&
           (is_host ? !verdict->flag_takes_address : verdict->approvable);
}

bool policy_is_shared(const struct policy *policy, const char *directory)
{
    struct path_match match;
    tree_match(policy->paths, directory, NULL, &match);
    return match.rule[PATH_SHARED] && match.depth[PATH_SHARED] == match.path_depth;
}

bool policy_approve_host(struct policy *approved, const char *source, const char *value)
{
    struct rule rule = {.kind = RULE_ALLOW_HOST, .source = source, .value = value};
    struct failure failure;
    if (!policy_add(approved, &rule, &failure))
        return false;
    host_index_build(&approved->allowed_hosts);
    return true;
}

/* The deny rules and the address guard are the run's own, so no approval gets past them. */
struct verdict policy_decide_approved(const struct policy *policy, const struct policy *approved,
                                      const struct question *question)
{
    struct policy widened = *policy;
    widened.allowed_hosts = approved->allowed_hosts;
    return policy_decide(&widened, NULL, question);
}

/* Not only the nearest, which the run may have made. It may also have closed a directory. */
static void note_work_trees(struct policy *repository, const char *start)
{
    AUTO_FREE char *directory = memory_copy(start);
    for (;; scope_replace(&directory, path_parent(directory))) {
        AUTO_FREE char *dot_git = path_join(directory, ".git");
        struct stat status;
        if (lstat(dot_git, &status) == 0)
            strings_add(&repository->write_roots, memory_copy(directory));
        else
            policy_note_obstacle(repository, directory, errno);
        if (strcmp(directory, "/") == 0)
            return;
    }
}

struct policy *policy_of_repository(const struct policy *policy, const char *directory,
                                    const char *configuration_home)
{
    struct policy *repository = policy_new(policy->home);
    repository->role.has_agent = policy->role.name || policy->role.has_agent;
    note_work_trees(repository, directory);
    repository_add(repository, &(struct layout){.home = policy->home,
                                                .configuration_home = configuration_home,
                                                .workspace = "/",
                                                .read_only = true});
    struct path_match match;
    tree_match(repository->paths, "/", NULL, &match);
    if (repository->obstacle || (match.beneath & PATH_BIT(PATH_PROTECTED)))
        return repository;
    policy_free(repository);
    return NULL;
}

/* The run's own policy sees to those that are called .git, and knows which of them the run made. */
static const char *git_directory_rule(const struct path_match *match,
                                      const struct question *question)
{
    if (strstr(question->path, "/.git/"))
        return NULL;
    return match->rule[PATH_GIT_CODE]           ? match->rule[PATH_GIT_CODE]
           : question->change == CHANGE_SYMLINK ? match->rule[PATH_GIT_WAY]
                                                : NULL;
}

struct verdict policy_repository_objection(const struct policy *repository,
                                           const struct question *question)
{
    if (!repository)
        return verdict_allow("");
    struct path_match match;
    tree_match(repository->paths, question->path, NULL, &match);
    if (repository->obstacle || match.overflow)
        return verdict_deny("protected: the repository that it lies in could not be examined",
                            "--allow-write");
    const char *rule = match.rule[PATH_PROTECTED]             ? match.rule[PATH_PROTECTED]
                       : question->change == CHANGE_SYMLINK   ? match.way
                       : question->change == CHANGE_DIRECTORY ? match.fixed_way
                                                              : NULL;
    if (!rule)
        rule = git_directory_rule(&match, question);
    return rule ? verdict_deny(rule, "--allow-write") : verdict_allow("");
}
