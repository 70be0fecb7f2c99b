/* Holding the present against a manifest. */
#include "broker/manifest/parts.h"

#include <fcntl.h>
#include <string.h>

static bool check_source(const char *path, const char *planned, struct failure *failure)
{
    size_t size;
    AUTO_FREE char *bytes = manifest_slurp(path, O_NONBLOCK, MANIFEST_SIZE_MAX, &size);
    if (!bytes)
        return failure_set(failure, "%s can no longer be read: %s", path, strerror(errno));
    AUTO_FREE char *digest = crypto_digest(bytes, size, failure);
    return digest && (strcmp(digest, planned) == 0 ||
                      failure_set(failure, "%s has changed (SHA-256 %.12s, planned %.12s)", path,
                                  digest, planned));
}

static bool check_place(const char *path, const char *planned, struct failure *failure)
{
    AUTO_FREE char *place = manifest_resolve(path);
    return strcmp(place, planned) == 0 ||
           failure_set(failure, "%s now leads to %s, planned %s",
                       strcmp(path, "~") == 0 ? "the home directory" : path, place, planned);
}

bool manifest_check_files(const struct manifest *manifest, struct failure *failure)
{
    for (size_t i = 0; i < manifest->files.count; i++)
        if (!check_source(manifest->files.items[i], manifest->digests.items[i], failure))
            return false;
    for (size_t i = 0; i < manifest->paths.count; i++)
        if (!check_place(manifest->paths.items[i], manifest->places.items[i], failure))
            return false;
    return true;
}

bool manifest_check_machine(const struct manifest *manifest, const struct machine *machine,
                            struct failure *failure)
{
    return strcmp(manifest->backstop, machine->backstop) == 0 ||
           failure_set(failure, "the backstop is %s, planned %s%s%s", machine->backstop,
                       manifest->backstop, machine->shortfall ? ": " : "",
                       machine->shortfall ? machine->shortfall->detail : "");
}

bool manifest_has_sources(const struct manifest *manifest, const struct run_options *options)
{
    for (size_t i = 0; i < options->source_count; i++) {
        bool found = false;
        for (size_t j = 0; j < manifest->files.count; j++)
            found |= strcmp(options->sources[i].path, manifest->files.items[j]) == 0;
        if (!found)
            return false;
    }
    return true;
}

/* ---- Policies ---- */

/* Equal for rules that mean the same. The // keeps a pattern apart from a name that looks alike. */
static char *meaning(const struct rule *rule, const char *current)
{
    const char *kind = options_kind_name(rule->kind);
    if (!manifest_is_path_rule(rule))
        return memory_format("%s %s", kind, rule->value);
    size_t wildcard;
    AUTO_FREE char *path = manifest_rule_path(rule, current, &wildcard);
    AUTO_FREE char *literal = memory_copy_part(path, wildcard);
    AUTO_FREE char *place = manifest_resolve(literal);
    return memory_format("%s %s//%s", kind, place, path + wildcard);
}

/* A map from each rule's meaning to its index. */
static json_t *meanings(const struct run_options *options, const char *current)
{
    json_t *map = json_object();
    for (size_t i = 0; i < options->rule_count; i++) {
        AUTO_FREE char *key = meaning(&options->rules[i], current);
        json_object_set_new_nocheck(map, key, json_integer((json_int_t)i));
    }
    return map;
}

static bool check_included(const struct run_options *options, json_t *own, const json_t *other,
                           const char *complaint, struct failure *failure)
{
    for (void *entry = json_object_iter(own); entry; entry = json_object_iter_next(own, entry)) {
        if (json_object_get(other, json_object_iter_key(entry)))
            continue;
        const struct rule *rule =
            &options->rules[json_integer_value(json_object_iter_value(entry))];
        int shown = rule->kind == RULE_ENV ? strcspn(rule->value, "=") : strlen(rule->value);
        return failure_set(failure, "%s '%.*s%s' %s", rule->source, shown, rule->value,
                           rule->value[shown] ? "=..." : "", complaint);
    }
    return true;
}

static const char *next_variable(const struct run_options *options, size_t *index)
{
    while (*index < options->rule_count)
        if (options->rules[(*index)++].kind == RULE_ENV)
            return options->rules[*index - 1].value;
    return "";
}

/* Variables are the only rules of which a later one overrides an earlier. */
static bool check_order(const struct run_options *planned, const struct run_options *given,
                        struct failure *failure)
{
    for (size_t i = 0, j = 0; i < planned->rule_count || j < given->rule_count;)
        if (strcmp(next_variable(planned, &i), next_variable(given, &j)) != 0)
            return failure_set(failure, "the --env variables come in another order than planned");
    return true;
}

static bool check_switch(const char *name, bool planned, bool given, struct failure *failure)
{
    return planned == given || failure_set(failure, "%s is %s, planned %s", name,
                                           given ? "on" : "off", planned ? "on" : "off");
}

static bool check_settings(const struct run_options *planned, const struct run_options *given,
                           const char *current, struct failure *failure)
{
    const char *workspace = given->workspace ? given->workspace : current;
    if (strcmp(workspace, planned->workspace) != 0)
        return failure_set(failure, "the workspace is %s, planned %s", workspace,
                           planned->workspace);
    if (planned->timeout_ms != given->timeout_ms)
        return failure_set(failure, "--timeout is %g s, planned %g s (0 is none)",
                           (double)given->timeout_ms / 1e3, (double)planned->timeout_ms / 1e3);
    return check_switch("confinement", !planned->unconfined, !given->unconfined, failure) &&
           check_switch("--read-only", planned->read_only, given->read_only, failure) &&
           check_switch("--strict", planned->strict, given->strict, failure) &&
           check_switch("--forward-reads", planned->forward_reads, given->forward_reads, failure) &&
           check_switch("--own-caches", planned->own_caches, given->own_caches, failure) &&
           check_switch("sandbox-runtime's defaults", planned->defaults == DEFAULTS_SRT,
                        given->defaults == DEFAULTS_SRT, failure);
}

bool manifest_check_policy(const struct manifest *manifest, const struct run_options *options,
                           struct failure *failure)
{
    const struct run_options *planned = &manifest->options;
    AUTO_FREE char *current = getcwd(NULL, 0);
    if (!current)
        return failure_set(failure, "cannot find the current directory: %s", strerror(errno));
    AUTO_JSON json_t *old = meanings(planned, current);
    AUTO_JSON json_t *new = meanings(options, current);
    return check_included(options, new, old, "was not planned", failure) &&
           check_included(planned, old, new, "was planned, and is missing", failure) &&
           check_settings(planned, options, current, failure) &&
           check_order(planned, options, failure);
}
