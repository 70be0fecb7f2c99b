/* A provider runs before its own run, so it has to fear the earlier ones. Those could write the
 * workspace even if this one cannot, and a second policy stands for them. */
#include "broker/policy/providers.h"

#include <string.h>
#include <unistd.h>

#include "broker/policy/asking.h"
#include "broker/policy/model.h"
#include "common/scope.h"

void providers_add(struct policy *policy, const struct rule *rule)
{
    struct providers *providers = &policy->providers;
    providers->items = memory_grow(providers->items, providers->count, sizeof *providers->items);
    providers->items[providers->count++] = (struct provider){.given = outside_keep(policy, rule)};
}

bool providers_seal(struct policy *policy, const char *workspace, struct failure *failure)
{
    struct providers *providers = &policy->providers;
    if (!providers->count)
        return true;
    struct policy *earlier = providers->earlier_runs = policy_new(policy->home);
    if (strcmp(workspace, "/") != 0)
        path_rules_add_root(earlier, workspace, "the workspace");
    for (size_t i = 0; i < providers->count; i++) {
        struct provider *provider = &providers->items[i];
        const char *unused;
        if (!outside_secure(policy, &provider->given, &provider->line, failure))
            return false;
        outside_secure(earlier, &provider->given, &unused, &(struct failure){0});
    }
    providers->script_is_exposed =
        policy->asking.script_is_exposed || earlier->asking.script_is_exposed;
    policy->asking.script_is_exposed = false;
    return true;
}

void providers_clear(struct providers *providers)
{
    free(providers->items);
    policy_free(providers->earlier_runs);
}

const char *policy_provider_line(const struct policy *policy, const char *command,
                                 const char *directory)
{
    for (size_t i = 0; i < policy->providers.count; i++) {
        const struct provider *provider = &policy->providers.items[i];
        if (strcmp(provider->given.line, command) == 0 &&
            strcmp(provider->given.directory, directory) == 0)
            return provider->line;
    }
    return NULL;
}

void policy_provider_environment(const struct policy *policy, struct strings *environment)
{
    for (char **entry = environ; entry && *entry; entry++) {
        AUTO_FREE char *narrowed = policy_variable_outside(policy, *entry);
        char *kept =
            narrowed ? policy_variable_outside(policy->providers.earlier_runs, narrowed) : NULL;
        if (kept)
            strings_add(environment, kept);
    }
    if (policy->providers.script_is_exposed)
        strings_add(environment, memory_copy("PYTHONSAFEPATH=1"));
}
