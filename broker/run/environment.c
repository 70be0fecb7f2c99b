/* The command's environment. */
#include "broker/run/plan.h"

#include <string.h>

#include "common/scope.h"

static char **find(const struct strings *environment, const char *name)
{
    size_t length = strcspn(name, "=");
    for (size_t i = 0; i < environment->count; i++)
        if (strncmp(environment->items[i], name, length) == 0 &&
            environment->items[i][length] == '=')
            return &environment->items[i];
    return NULL;
}

/* Takes NAME=VALUE. */
static void put(struct strings *environment, char *entry)
{
    char **slot = find(environment, entry);
    if (slot)
        scope_replace(slot, entry);
    else
        strings_add(environment, entry);
}

static void extend(struct strings *environment, const char *name, char separator, const char *value)
{
    char **slot = find(environment, name);
    if (slot && strchr(*slot, '=')[1])
        scope_replace(slot, memory_format("%s%c%s", *slot, separator, value));
    else
        put(environment, memory_format("%s=%s", name, value));
}

static void point_at_own_caches(struct strings *environment, const char *cache)
{
    put(environment, memory_format("CARGO_HOME=%s/cargo", cache));
    put(environment, memory_format("GOPATH=%s/go", cache));
    put(environment, memory_format("GOMODCACHE=%s/go/pkg/mod", cache));
    put(environment, memory_format("GRADLE_USER_HOME=%s/gradle", cache));
    AUTO_FREE char *maven = memory_format("-Dmaven.repo.local=%s/maven", cache);
    extend(environment, "MAVEN_OPTS", ' ', maven);
}

static void point_at_private_directories(struct strings *environment, const struct places *places)
{
    put(environment, memory_format("TMPDIR=%s", places->temporary));
    put(environment, memory_format("XDG_CACHE_HOME=%s", places->cache));
    put(environment, memory_format("npm_config_cache=%s/npm", places->cache));
    if (find(environment, "NPM_CONFIG_CACHE"))
        put(environment, memory_format("NPM_CONFIG_CACHE=%s/npm", places->cache));
}

static void apply_user_variables(struct strings *environment, const struct strings *variables)
{
    for (size_t i = 0; i < variables->count; i++) {
        const char *entry = variables->items[i];
        const char *inherited = strchr(entry, '=') ? NULL : getenv(entry);
        if (inherited)
            put(environment, memory_format("%s=%s", entry, inherited));
        else if (strchr(entry, '='))
            put(environment, memory_copy(entry));
    }
}

void environment_build(struct plan *plan)
{
    struct strings *environment = &plan->environment;
    for (char **entry = environ; entry && *entry; entry++)
        if (policy_passes_variable(plan->policy, *entry))
            strings_add(environment, memory_copy(*entry));

    point_at_private_directories(environment, &plan->places);
    if (plan->options->own_caches)
        point_at_own_caches(environment, plan->places.cache);
    apply_user_variables(environment, policy_variables(plan->policy));

    put(environment, memory_format("POSTERN_RUN=%s", record_id(plan->record)));
    /* Last, so that another interposer's calls still come through postern's. */
    extend(environment, "LD_PRELOAD", ':', plan->places.preload);
    extend(environment, "ASAN_OPTIONS", ':', "verify_asan_link_order=0");
}
