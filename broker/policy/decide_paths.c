/* Verdicts on paths. Each `*_objection` gives an allowing verdict when it has nothing to say. */
#include "broker/policy/model.h"

#include <string.h>

#include "common/path.h"
#include "common/scope.h"

static const unsigned READ_DENIALS =
    PATH_BIT(PATH_DENY_READ) | PATH_BIT(PATH_SECRET) | PATH_BIT(PATH_CLOSED);
static const unsigned READ_EXCEPTIONS =
    PATH_BIT(PATH_ALLOW_READ) | PATH_BIT(PATH_NOT_SECRET) | PATH_BIT(PATH_HARMLESS_DEVICE);
static const unsigned TERRITORY =
    PATH_BIT(PATH_ALLOW_READ) | PATH_BIT(PATH_WRITABLE) | PATH_BIT(PATH_AMBIENT);
static const unsigned WRITE_DENIALS = PATH_BIT(PATH_DENY_READ) | PATH_BIT(PATH_SECRET) |
                                      PATH_BIT(PATH_CLOSED) | PATH_BIT(PATH_DENY_WRITE) |
                                      PATH_BIT(PATH_PROTECTED) | PATH_BIT(PATH_GUARD);

/* Whether a rule of kind `winner` matches at least as deep as `other` does, if that does at all. */
static bool reaches(const struct path_match *match, enum path_kind winner, enum path_kind other)
{
    return match->rule[winner] && match->depth[winner] >= match->depth[other];
}

static bool ends_at(const struct path_match *match, enum path_kind kind)
{
    return match->rule[kind] && match->depth[kind] == match->path_depth;
}

static bool is_store_opened(const struct path_match *match)
{
    /* A store that is a symlink to /dev/null must not take that device with it. */
    return (reaches(match, PATH_ALLOW_READ, PATH_SECRET) &&
            reaches(match, PATH_NAMED_READ, PATH_SECRET)) ||
           reaches(match, PATH_NOT_SECRET, PATH_SECRET) || match->rule[PATH_HARMLESS_DEVICE];
}

/* A role's or an agent's own directories lie in postern's state, which closes them to other runs.
 */
static bool is_secluded(const struct policy *policy)
{
    return policy->role.name || policy->role.has_agent;
}

static bool is_closed(const struct policy *policy, const struct path_match *match)
{
    return match->rule[PATH_CLOSED] &&
           !(is_secluded(policy) && !reaches(match, PATH_CLOSED, PATH_PRIVATE));
}

static bool is_granted(const struct path_match *match)
{
    return match->rule[PATH_ALLOW_READ] || match->rule[PATH_WRITABLE];
}

static bool is_in_reach(const struct policy *policy, const struct path_match *match)
{
    return !policy->role.reads_territory || is_granted(match) ||
           (match->rule[PATH_AMBIENT] && !reaches(match, PATH_FOREIGN, PATH_AMBIENT));
}

static struct verdict read_objection(const struct policy *policy, const struct path_match *match)
{
    if (match->overflow)
        return verdict_deny("too many patterns match this path at once", NULL);
    if (is_closed(policy, match))
        return verdict_deny(match->rule[PATH_CLOSED], NULL);
    if (reaches(match, PATH_DENY_READ, PATH_ALLOW_READ) &&
        !(policy->defaults == DEFAULTS_SRT && reaches(match, PATH_ALLOW_READ, PATH_DENY_READ)))
        return verdict_deny(match->rule[PATH_DENY_READ], NULL);
    if (match->rule[PATH_SECRET] && !is_store_opened(match))
        return verdict_deny(match->rule[PATH_SECRET], NULL);
    return verdict_allow(match->rule[PATH_ALLOW_READ] ? match->rule[PATH_ALLOW_READ]
                                                      : "readable by default");
}

static bool device_is_granted(const struct path_match *match, enum path_kind grant)
{
    return match->rule[PATH_HARMLESS_DEVICE] ||
           (match->rule[PATH_DEVICES] && reaches(match, grant, PATH_DEVICES));
}

static bool device_is_readable(const struct path_match *match)
{
    return !match->rule[PATH_DEVICES] || device_is_granted(match, PATH_ALLOW_READ) ||
           device_is_granted(match, PATH_WRITABLE);
}

static struct verdict with_advice(struct verdict verdict, const struct path_match *match)
{
    verdict.harmless = !verdict.allowed && match->rule[PATH_QUIET];
    return verdict;
}

/* Outside its territory a role may still list the way to it, and read back a file it is saving. */
static bool is_incidental(const struct policy *policy, const struct path_match *match,
                          const struct question *question)
{
    if (question->directory)
        return (match->beneath & TERRITORY) && path_within(question->path, policy->role.workspace);
    return question->passing || question->own;
}

struct verdict paths_decide_read(const struct policy *policy, const struct question *question)
{
    struct path_match match;
    tree_match(policy->paths, question->path, NULL, &match);
    struct verdict verdict = read_objection(policy, &match);
    if (verdict.allowed && !is_in_reach(policy, &match) && !is_incidental(policy, &match, question))
        verdict = verdict_deny("outside what the role reads", "--allow-read");
    if (verdict.allowed && question->device && !question->own && !device_is_readable(&match))
        verdict = verdict_deny(match.rule[PATH_DEVICES], "--allow-read");
    return with_advice(verdict, &match);
}

static enum presence presence_of(const struct facts *facts, const char *path, size_t length,
                                 const char *suffix)
{
    AUTO_FREE char *name = memory_format("%.*s%s", (int)length, path, suffix);
    return facts->presence(facts->context, name);
}

/* The length of the prefix that a git rule's match belongs to: the last `.git`, or the linked
 * worktree's directory in it. 0 if there is neither. */
static size_t git_owner_length(const char *path, size_t length)
{
    static const char worktrees[] = "/worktrees/";
    size_t owner = 0;
    struct component name;
    for (const char *cursor = path; cursor < path + length && path_next(&cursor, &name);)
        if (path_component_is(name, ".git"))
            owner = (size_t)(cursor - path);
    if (owner && strncmp(path + owner, worktrees, sizeof worktrees - 1) == 0) {
        owner += sizeof worktrees - 1;
        owner += strcspn(path + owner, "/");
    }
    return owner;
}

static bool lies_in_own_repository(const struct facts *facts, const char *path, size_t length)
{
    while (length-- > 0) {
        enum presence git =
            path[length] == '/' ? presence_of(facts, path, length, "/.git") : PRESENCE_ABSENT;
        if (git != PRESENCE_ABSENT)
            return git == PRESENCE_OWN;
    }
    return false;
}

/* A submodule's branch may be called "config" or "hooks". */
static bool names_a_ref(const char *path, size_t length)
{
    static const char *const stores[] = {"/refs/heads/", "/refs/remotes/", "/refs/tags/"};
    for (size_t i = 0; i < COUNT_OF(stores); i++)
        if (strncmp(path, "/modules/", 9) == 0 &&
            memmem(path + 9, length - 9, stores[i], strlen(stores[i])))
            return true;
    return false;
}

static bool run_made_it(const void *context, enum path_kind kind, const char *path, size_t length)
{
    const struct facts *facts = context;
    if (kind == PATH_VENDORED)
        return false;
    if (kind != PATH_TOOL_CONFIG) {
        size_t owner = git_owner_length(path, length);
        if (kind == PATH_GIT_CODE && names_a_ref(path + owner, length - owner))
            return true;
        return owner && presence_of(facts, path, owner, "") != PRESENCE_FOREIGN;
    }
    enum presence presence = presence_of(facts, path, length, "");
    return presence == PRESENCE_OWN ||
           (presence == PRESENCE_ABSENT && lies_in_own_repository(facts, path, length));
}

static const char *protection(const struct path_match *match, enum path_kind kind)
{
    return reaches(match, PATH_NAMED, kind) ? NULL : match->rule[kind];
}

/* The protections that hold at any depth. */
static const char *nested_protection(const struct path_match *match,
                                     const struct question *question)
{
    const char *rule = protection(match, PATH_GIT_CODE);
    if (!rule && !(question->directory && question->change <= CHANGE_METADATA))
        rule = protection(match, PATH_GIT_POINTER);
    if (!rule && question->change == CHANGE_SYMLINK)
        rule = protection(match, PATH_GIT_WAY);
    if (!rule && !match->rule[PATH_VENDORED] && !question->own)
        rule = protection(match, PATH_TOOL_CONFIG);
    return rule;
}

static bool is_writable(const struct path_match *match)
{
    return reaches(match, PATH_WRITABLE, PATH_SYSTEM);
}

/* Where the name would not be writable anyway. A protected directory may hold a granted file. */
static bool is_scratch(const struct path_match *match)
{
    if (!ends_at(match, PATH_SCRATCH) || ends_at(match, PATH_PROTECTED) ||
        ends_at(match, PATH_GIT_CODE))
        return false;
    return protection(match, PATH_PROTECTED) || protection(match, PATH_GIT_CODE) ||
           (!is_writable(match) &&
            !(match->rule[PATH_SHARED] && match->path_depth == match->depth[PATH_SHARED] + 1));
}

/* Agents keep work trees there too. */
static bool is_in_agent_home(const struct path_match *match)
{
    return match->rule[PATH_AGENT] && !reaches(match, PATH_ROOT, PATH_AGENT);
}

/* A credential store that is opened for reading is still not to be written. */
static bool takes_approval(const struct path_match *match)
{
    return !match->rule[PATH_SYSTEM] && !match->rule[PATH_SECRET] && !is_in_agent_home(match);
}

static struct verdict write_objection(const struct policy *policy, const struct path_match *match,
                                      enum change change)
{
    struct verdict verdict = read_objection(policy, match);
    if (!verdict.allowed)
        return verdict;
    if (match->rule[PATH_DENY_WRITE])
        return verdict_deny(match->rule[PATH_DENY_WRITE], NULL);
    if (protection(match, PATH_PROTECTED) && !match->rule[PATH_HARMLESS_DEVICE] &&
        !is_scratch(match))
        return verdict_deny(match->rule[PATH_PROTECTED], "--allow-write");
    if (change == CHANGE_SYMLINK && is_in_agent_home(match))
        return verdict_deny(match->rule[PATH_AGENT], NULL);
    if (change == CHANGE_SYMLINK && match->way)
        return verdict_deny(match->way, NULL);
    if (change == CHANGE_DIRECTORY && match->fixed_way)
        return verdict_deny(match->fixed_way, NULL);
    if (change >= CHANGE_REMOVE && ends_at(match, PATH_ROOT) &&
        (!match->writable_above || ends_at(match, PATH_PRIVATE)))
        return verdict_deny("a writable root cannot itself be removed or moved", NULL);
    return verdict;
}

/* In a shared directory, the run may make a new entry and change what is in one that it made. */
static bool is_own_in_shared(const struct path_match *match, const struct facts *facts,
                             const struct question *question)
{
    unsigned depth = match->depth[PATH_SHARED] + 1;
    if (!match->rule[PATH_SHARED] || match->path_depth < depth)
        return false;
    const char *cursor = question->path;
    struct component name;
    while (depth-- > 0)
        path_next(&cursor, &name);
    enum presence presence =
        presence_of(facts, question->path, (size_t)(cursor - question->path), "");
    return *cursor ? presence == PRESENCE_OWN : presence != PRESENCE_FOREIGN && !question->nameless;
}

static struct verdict device_grant(const struct path_match *match, const struct question *question)
{
    if (question->own)
        return verdict_allow("the run's own terminal");
    if (device_is_granted(match, PATH_WRITABLE))
        return verdict_allow(
            match->rule[match->rule[PATH_HARMLESS_DEVICE] ? PATH_HARMLESS_DEVICE : PATH_WRITABLE]);
    return match->rule[PATH_DEVICES] ? verdict_deny(match->rule[PATH_DEVICES], "--allow-write")
                                     : verdict_deny("a device outside /dev", NULL);
}

static struct verdict write_grant(const struct path_match *match, const struct facts *facts,
                                  const struct question *question)
{
    if (question->device && question->change == CHANGE_CONTENT)
        return device_grant(match, question);
    if (match->rule[PATH_PRIVATE])
        return verdict_allow(match->rule[PATH_PRIVATE]);
    if ((question->own && question->device) ||
        (!is_writable(match) && is_own_in_shared(match, facts, question)))
        return verdict_allow("made by this run");
    if (is_scratch(match) && question->change != CHANGE_SYMLINK && !question->nameless &&
        facts->presence(facts->context, question->path) != PRESENCE_FOREIGN)
        return verdict_allow(match->rule[PATH_SCRATCH]);
    if (protection(match, PATH_PROTECTED))
        return verdict_deny(match->rule[PATH_PROTECTED], "--allow-write");

    const char *nested = nested_protection(match, question);
    if (nested && (is_writable(match) || !question->passing))
        return verdict_deny(nested, "--allow-write");
    if (is_writable(match) || question->passing)
        return verdict_allow(match->rule[PATH_WRITABLE]);

    struct verdict verdict = verdict_deny("outside the writable roots", "--allow-write");
    verdict.ungranted = true;
    verdict.approvable = takes_approval(match);
    if (match->rule[PATH_DOWNLOADS]) {
        verdict.allow_flag = "--own-caches";
        verdict.flag_takes_target = false;
    }
    return verdict;
}

/* Any role could read it there. A semaphore holds only a count, and nobody can open a file that has
 * no name. */
static bool is_new_in_shared(const struct path_match *match, const struct question *question)
{
    return match->rule[PATH_SHARED] && match->path_depth == match->depth[PATH_SHARED] + 1 &&
           (question->change == CHANGE_CREATE || question->change == CHANGE_SYMLINK) &&
           !is_writable(match) && !match->rule[PATH_AGENT] &&
           strncmp(question->path, "/dev/shm/sem.", strlen("/dev/shm/sem.")) != 0 &&
           !question->unnamed;
}

struct verdict paths_decide_write(const struct policy *policy, const struct facts *facts,
                                  const struct question *question)
{
    struct path_match match;
    tree_match(policy->paths, question->path, &(struct tree_exemption){run_made_it, facts}, &match);
    /* The weakest of grants: it lifts no protection, and reaches into no kernel interface. */
    if (!match.rule[PATH_WRITABLE] && takes_approval(&match))
        match.rule[PATH_WRITABLE] = question->approval;
    struct verdict verdict = write_objection(policy, &match, question->change);
    if (verdict.allowed)
        verdict = write_grant(&match, facts, question);
    if (verdict.allowed && policy->role.shuns_shared && is_new_in_shared(&match, question))
        verdict = verdict_deny("other roles can read there; use $TMPDIR", NULL);
    return with_advice(verdict, &match);
}

struct verdict paths_decide_socket(const struct policy *policy, const struct question *question)
{
    struct verdict refusal = verdict_deny("a socket that the run did not make", "--allow-socket");
    if (question->own)
        return verdict_allow("the run's own socket");
    if (policy->all_sockets_rule && question->path[0] != '/')
        return verdict_allow(policy->all_sockets_rule);
    for (size_t i = 0; i < policy->abstract_sockets.count; i++)
        if (strcmp(policy->abstract_sockets.items[i], question->path) == 0)
            return verdict_allow("--allow-socket");
    if (question->path[0] != '/')
        return refusal;

    struct path_match match;
    tree_match(policy->paths, question->path, NULL, &match);
    if (is_closed(policy, &match))
        return verdict_deny(match.rule[PATH_CLOSED], NULL);
    if (match.rule[PATH_SOCKET] && !match.overflow)
        return verdict_allow(match.rule[PATH_SOCKET]);
    return policy->all_sockets_rule ? verdict_allow(policy->all_sockets_rule)
                                    : with_advice(refusal, &match);
}

bool paths_are_clear_beneath(const struct policy *policy, const char *path)
{
    struct path_match match;
    tree_match(policy->paths, path, NULL, &match);
    return write_objection(policy, &match, CHANGE_CONTENT).allowed &&
           !(match.beneath & WRITE_DENIALS);
}

bool policy_is_claimable(const struct policy *policy, const char *path)
{
    struct path_match match;
    tree_match(policy->paths, path, NULL, &match);
    if (match.rule[PATH_PRIVATE])
        return false;
    size_t length = strlen(path);
    return (match.rule[PATH_SHARED] && match.path_depth == match.depth[PATH_SHARED] + 1) ||
           git_owner_length(path, length) == length || ends_at(&match, PATH_TOOL_CONFIG) ||
           is_scratch(&match);
}

bool policy_is_scratch(const struct policy *policy, const char *path)
{
    struct path_match match;
    tree_match(policy->paths, path, NULL, &match);
    return is_scratch(&match);
}

/* Which kind of place with uniform rules `path` is in: 0 for none. */
static int plain_region(const struct policy *policy, const char *path)
{
    struct path_match match;
    tree_match(policy->paths, path, NULL, &match);
    if (match.overflow || match.rule[PATH_AGENT] || (match.beneath & WRITE_DENIALS))
        return 0;
    if (match.rule[PATH_PRIVATE] || (match.rule[PATH_SHARED] && !is_writable(&match)))
        return 1;
    return match.rule[PATH_VENDORED] && !strstr(path, "/.git") ? 2 : 0;
}

bool policy_move_is_plain(const struct policy *policy, const char *from, const char *to)
{
    int region = plain_region(policy, from);
    return region && region == plain_region(policy, to);
}

static bool is_growing_root(const struct policy *policy, const char *path)
{
    for (size_t i = 0; i < policy->growing_roots.count; i++)
        if (strcmp(policy->growing_roots.items[i], path) == 0)
            return true;
    return false;
}

/* The kinds of rule that could give something beneath a directory the other verdict. */
static unsigned read_changes(const struct policy *policy, const struct path_match *match,
                             bool readable)
{
    if (!policy->role.reads_territory)
        return readable ? READ_DENIALS : READ_EXCEPTIONS;
    if (!readable)
        return READ_EXCEPTIONS | TERRITORY;
    return READ_DENIALS | (is_granted(match) ? 0 : PATH_BIT(PATH_FOREIGN));
}

static bool leads_to_own_place(const struct policy *policy, const struct path_match *match)
{
    return is_secluded(policy) && (match->beneath & PATH_BIT(PATH_PRIVATE));
}

enum coverage policy_read_coverage(const struct policy *policy, const char *path, bool directory,
                                   bool device)
{
    struct path_match match;
    tree_match(policy->paths, path, NULL, &match);
    bool readable = read_objection(policy, &match).allowed && is_in_reach(policy, &match);
    if (!directory)
        return readable && (!device || device_is_readable(&match)) ? COVERAGE_ALL : COVERAGE_NONE;
    if (is_closed(policy, &match))
        return leads_to_own_place(policy, &match) ? COVERAGE_MIXED : COVERAGE_NONE;

    /* A directory of devices is granted device by device, never as a whole. */
    if (!match.rule[PATH_SHARED] && !device_is_readable(&match))
        return match.beneath & (READ_EXCEPTIONS | PATH_BIT(PATH_WRITABLE) | PATH_BIT(PATH_SHARED))
                   ? COVERAGE_MIXED
                   : COVERAGE_NONE;
    if (match.beneath & PATH_BIT(PATH_DEVICES))
        return COVERAGE_MIXED;

    unsigned changes = read_changes(policy, &match, readable);
    if (!(match.beneath & changes))
        return readable ? COVERAGE_ALL : COVERAGE_NONE;
    return (match.unbounded & changes) || is_growing_root(policy, path) ? COVERAGE_UNBOUNDED
                                                                        : COVERAGE_MIXED;
}

bool policy_reads_only_named(const struct policy *policy, const char *path)
{
    struct path_match match;
    tree_match(policy->paths, path, NULL, &match);
    if (is_closed(policy, &match))
        return true;
    return !policy->has_wildcard_grant && !match.rule[PATH_SHARED] && !device_is_readable(&match);
}
