/* What a run may read without a grant: the system, the workspace with its repository, and its
 * tools.
 *
 * An earlier run chose what lies in the workspace, so nothing there may open anything outside it.
 * Every place is therefore opened through opening_resolve(), which follows no symlink that a run
 * could have made, and opening_add(), which opens no directory that holds unrelated things.
 */
#include "broker/policy/opening.h"

#include <string.h>

#include "broker/policy/decide_paths.h"
#include "common/path.h"
#include "common/scope.h"

bool opening_is_doubtful(const struct policy *policy, const char *real)
{
    const struct openings *openings = &policy->openings;
    struct path_match match;
    tree_match(policy->paths, real, NULL, &match);
    if (match.rule[PATH_WRITABLE] || path_within(real, openings->caches) ||
        (openings->project && path_within(real, openings->project)))
        return true;
    /* A home directory may lie in /tmp, and is no more a run's for that. */
    return match.rule[PATH_SHARED] && !path_within(real, openings->home);
}

bool opening_is_trusted(const struct policy *policy, const char *real)
{
    struct path_match match;
    tree_match(policy->paths, real, NULL, &match);
    return !opening_is_doubtful(policy, real) ||
           (match.rule[PATH_PROTECTED] && !match_reaches(&match, PATH_NAMED, PATH_PROTECTED));
}

char *opening_resolve(struct policy *policy, const char *base, const char *path)
{
    AUTO_STRINGS struct strings links = {0};
    AUTO_FREE char *real = path_find(policy, base, path, &links);
    for (size_t i = 0; real && i < links.count; i++)
        if (opening_is_doubtful(policy, links.items[i]))
            return NULL;
    return scope_take((void *)&real);
}

char *opening_resolve_above(struct policy *policy, const char *directory, const char *name)
{
    AUTO_FREE char *real = opening_resolve(policy, directory, name);
    AUTO_FREE char *named = path_join(directory, name);
    return real && (path_within(policy->openings.home, directory) || strcmp(real, named) == 0)
               ? scope_take((void *)&real)
               : NULL;
}

bool opening_is_too_wide(const struct policy *policy, const char *real)
{
    for (size_t i = 0; i < policy->openings.wide.count; i++)
        if (path_within(policy->openings.wide.items[i], real))
            return true;
    return false;
}

bool opening_is_above(const struct policy *policy, const char *real)
{
    const struct openings *openings = &policy->openings;
    return (path_within(openings->workspace, real) && strcmp(openings->workspace, real) != 0) ||
           (openings->home && path_within(openings->home, real));
}

bool opening_is_open(const struct policy *policy, const char *real)
{
    struct path_match match;
    tree_match(policy->paths, real, NULL, &match);
    return paths_is_in_reach(policy, &match);
}

const struct opening *opening_note(struct policy *policy, struct opening opening)
{
    struct openings *openings = &policy->openings;
    opening.path = policy_keep(policy, memory_copy(opening.path));
    struct opening *kept = memcpy(memory_new(sizeof opening), &opening, sizeof opening);
    *(openings->last ? &openings->last->next : &openings->first) = kept;
    if (kept->kind != OPENING_WHOLE && !policy_view_of(policy, kept->path))
        HASH_ADD_KEYPTR(hh, openings->views, kept->path, strlen(kept->path), kept);
    return openings->last = kept;
}

void opening_add(struct policy *policy, const char *real, const char *why)
{
    if (!real || opening_is_too_wide(policy, real) || opening_is_open(policy, real))
        return;
    tree_insert(policy->paths, PATH_OPENED, real, "", why);
    opening_note(policy, (struct opening){.path = real, .why = why});
}

const char *opening_why(struct policy *policy, const char *tool)
{
    return policy_keep(policy, memory_format("the profile of %s", tool));
}

/* ---- What is never opened whole ---- */

static void note_wide(struct policy *policy, const struct profile_path *path, const void *context)
{
    (void)context;
    AUTO_FREE char *real = path_find(policy, path->base, path->literal, NULL);
    const char *workspace = policy->openings.workspace;
    /* A project may keep its own GOPATH, and is no wider for that. */
    if (real && (path_within(workspace, real) || !path_within(real, workspace) ||
                 opening_is_too_wide(policy, workspace)))
        strings_add(&policy->openings.wide, scope_take((void *)&real));
}

/* A home is no part of the system, even under /opt or /usr. */
static void wall_in(struct policy *policy, const struct profile_path *path, const void *context)
{
    (void)context;
    strings_add(&policy->openings.wide, memory_copy(path->base));
    if (strcmp(path->base, "/") != 0)
        tree_insert(policy->paths, PATH_WALLED, path->base, "", "");
}

/* ---- The system ---- */

static void open_system(struct policy *policy, const struct profile_path *path, const void *context)
{
    static const char why[] = "the system";
    (void)context;
    AUTO_FREE char *real = opening_resolve(policy, path->base, path->literal);
    if (real && !opening_is_open(policy, real)) {
        tree_insert(policy->paths, PATH_OPENED, real, "", why);
        opening_note(policy, (struct opening){.path = real, .why = why});
    }
}

/* Where the file's mode closes it already, a rule would only make the launch slower. */
static void close_system_secret(struct policy *policy, const struct profile_path *path,
                                const void *context)
{
    (void)context;
    AUTO_FREE char *whole = path_join(path->base, path->literal);
    if (geteuid() == 0 || (!path->pattern[0] && access(whole, R_OK) == 0))
        free(path_insert(policy, PATH_SECRET, path->base, path->literal, path->pattern,
                         "one of the system's own secrets (built-in rule)", NULL));
}

/* ---- Tools ---- */

static void open_named(struct policy *policy, const struct profile_path *path, const void *context)
{
    (void)context;
    AUTO_FREE char *real = path->doubtful || !agents_let_apply(policy, path->fact)
                               ? NULL
                               : opening_resolve(policy, path->base, path->literal);
    if (!real)
        return;
    const char *why = opening_why(policy, path->fact->tool);
    if (!path->pattern[0]) {
        installations_open_farm(policy, real, why);
        return;
    }
    AUTO_FREE char *shown = path_join(real, path->pattern);
    tree_insert(policy->paths, PATH_OPENED, real, path->pattern, why);
    opening_note(policy, (struct opening){.path = shown, .why = why});
}

static void open_variable(struct policy *policy, const char *name)
{
    AUTO_FREE char *list = getenv(name) ? memory_copy(getenv(name)) : NULL;
    char *rest = list;
    for (const char *path; (path = strsep(&rest, ":"));) {
        AUTO_FREE char *real = path[0] == '/' ? opening_resolve(policy, "/", path) : NULL;
        if (real)
            installations_open_source(policy, real,
                                      policy_keep(policy, memory_format("$%s", name)));
    }
}

/* Tools search upwards for their settings, and some list each directory on the way. */
static void open_above(struct policy *policy, const char *directory)
{
    if (opening_is_open(policy, directory))
        return;
    opening_note(policy, (struct opening){.path = directory,
                                          .why = "above the workspace; only the way down is listed",
                                          .kind = OPENING_WAY});
    FOR_FACTS (fact, FACT_ABOVE) {
        AUTO_FREE char *real = agents_let_apply(policy, fact)
                                   ? opening_resolve_above(policy, directory, fact->value)
                                   : NULL;
        if (real)
            opening_add(policy, real, opening_why(policy, fact->tool));
    }
}

static void open_tools(struct policy *policy, const struct layout *layout)
{
    static const enum fact_key places[] = {FACT_READ, FACT_PUBLIC};
    static const enum fact_key variables[] = {FACT_READ_VARIABLE, FACT_CERTIFICATES};
    for (size_t i = 0; i < COUNT_OF(places); i++)
        FOR_FACTS (fact, places[i])
            profile_paths_visit(policy, fact, fact->value, open_named, NULL);
    for (size_t i = 0; i < COUNT_OF(variables); i++)
        FOR_FACTS (fact, variables[i])
            open_variable(policy, fact->value);
    installations_open(policy, layout);
    for (AUTO_FREE char *above = memory_copy(layout->workspace); above[1];) {
        scope_replace(&above, path_parent(above));
        open_above(policy, above);
    }
    view_rules_add(policy);
}

static void open_workspace(struct policy *policy, const struct layout *layout)
{
    struct openings *openings = &policy->openings;
    const char *top = openings->repository.count ? openings->repository.items[0] : NULL;
    bool in_project = top && !opening_is_too_wide(policy, top);
    if (in_project || !opening_is_too_wide(policy, layout->workspace))
        openings->project = policy_keep(policy, memory_copy(in_project ? top : layout->workspace));
    if (policy->role.reads_territory) {
        tree_insert(policy->paths, PATH_WALLED, layout->workspace, "", "");
        return;
    }
    opening_add(policy, layout->workspace, "the workspace");
    for (size_t i = 0; i < openings->repository.count; i++)
        opening_add(policy, openings->repository.items[i], "the workspace's repository");
    strings_add(&openings->wide, path_parent(openings->project ? openings->project : "/"));
}

/* A policy file restates the grant of the workspace, and that lists nothing above it. */
static void find_holders(struct openings *openings)
{
    AUTO_STRINGS struct strings grants = openings->holders;
    openings->holders = (struct strings){0};
    for (size_t i = 0; i < grants.count; i++)
        if (!path_within(openings->workspace, grants.items[i]))
            strings_add(&openings->holders, path_parent(grants.items[i]));
    strings_sort(&openings->holders);
}

void openings_add(struct policy *policy, const struct layout *layout)
{
    struct openings *openings = &policy->openings;
    find_holders(openings);
    profile_paths_visit(policy, NULL, "~", wall_in, NULL);
    FOR_FACTS (fact, FACT_WIDE)
        profile_paths_visit(policy, fact, fact->value, note_wide, NULL);
    if (openings->closed) {
        path_insert_literal(policy, PATH_WALLED, "/", "/dev/shm", "");
        FOR_FACTS (fact, FACT_SYSTEM)
            profile_paths_visit(policy, fact, fact->value, open_system, NULL);
        FOR_FACTS (fact, FACT_SYSTEM_SECRET)
            profile_paths_visit(policy, fact, fact->value, close_system_secret, NULL);
        open_workspace(policy, layout);
    }
    if (openings->closed && !policy->role.reads_territory)
        open_tools(policy, layout);
    layer_rules_add(policy, layout);
    lending_seal(policy);
}

void openings_clear(struct openings *openings)
{
    HASH_CLEAR(hh, openings->views);
    for (const struct opening *next; openings->first; openings->first = next) {
        next = openings->first->next;
        free((void *)openings->first);
    }
    for (const struct layer *next; openings->layers; openings->layers = next) {
        next = openings->layers->next;
        free((void *)openings->layers);
    }
    strings_clear(&openings->wide);
    strings_clear(&openings->holders);
    strings_clear(&openings->repository);
    strings_clear(&openings->staying);
    strings_clear(&openings->held);
}

/* ---- Asking ---- */

bool policy_closes_reads(const struct policy *policy)
{
    return policy->openings.closed;
}

bool policy_is_too_wide(const struct policy *policy, const char *path)
{
    return opening_is_too_wide(policy, path) || opening_is_above(policy, path);
}

const struct opening *policy_openings(const struct policy *policy)
{
    return policy->openings.first;
}

const struct opening *policy_view_of(const struct policy *policy, const char *path)
{
    struct opening *view;
    HASH_FIND_STR(policy->openings.views, path, view);
    return view;
}

void policy_way_names(const struct policy *policy, const struct opening *way, struct strings *names)
{
    const char *below = policy->openings.workspace + strlen(way->path);
    struct component next;
    if (path_next(&below, &next))
        strings_add(names, memory_copy_part(next.text, next.length));
    FOR_FACTS (fact, FACT_ABOVE)
        if (!strchr(fact->value, '/') && agents_let_apply(policy, fact))
            strings_add(names, memory_copy(fact->value));
}

bool policy_may_grant_in_shared(const struct policy *policy, const char *path)
{
    return policy_is_made_in_shared(policy, path) && paths_are_clear_beneath(policy, path);
}

bool policy_is_made_in_shared(const struct policy *policy, const char *path)
{
    struct path_match match;
    tree_match(policy->paths, path, NULL, &match);
    return match.rule[PATH_SHARED] && !paths_is_in_reach(policy, &match);
}
