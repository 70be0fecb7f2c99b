/* The built-in path rules. docs/policy.md lists the same names. */
#include "broker/policy/path_insert.h"

#include <string.h>

#include "broker/policy/roles.h"
#include "common/path.h"
#include "common/scope.h"

static const char SECRET[] = "a credential store (built-in rule)";
static const char STATE[] = "postern's own state (built-in rule)";
static const char PROTECTED[] = "protected: it could run code outside the sandbox (built-in rule)";

/* Under the home directory. */
static const char *const secrets[] = {
    ".ssh",
    ".gnupg",
    ".aws",
    ".azure",
    ".kube",
    ".oci",
    ".docker/config.json",
    ".netrc",
    ".git-credentials",
    ".git-credential-cache",
    ".npmrc",
    ".yarnrc.yml",
    ".pypirc",
    ".cargo/credentials",
    ".cargo/credentials.toml",
    ".gem/credentials",
    ".m2/settings.xml",
    ".m2/settings-security.xml",
    ".gradle/gradle.properties",
    ".composer/auth.json",
    ".terraform.d/credentials.tfrc.json",
    ".vault-token",
    ".pgpass",
    ".my.cnf",
    ".s3cfg",
    ".boto",
    ".password-store",
    ".Xauthority",
    ".mozilla",
    ".thunderbird",
    ".pki",
    ".local/share/keyrings",
    ".local/share/kwalletd",
    ".cache/huggingface/token",
    ".claude/.credentials.json",
    ".codex/auth.json",
    "snap/firefox",
    "snap/chromium",
    ".var/app",
};

/* Under the configuration directory. */
static const char *const configuration_secrets[] = {
    "gh",
    "hub",
    "glab-cli",
    "git/credentials",
    "gcloud",
    "doctl",
    "op",
    "rclone",
    "sops",
    "github-copilot",
    "containers/auth.json",
    "composer/auth.json",
    "pypoetry/auth.toml",
    "google-chrome",
    "chromium",
    "BraveSoftware",
    "microsoft-edge",
    "vivaldi",
    "mozilla",
};

static const char *const protected_in_home[] = {
    ".bashrc", ".bash_profile", ".bash_login", ".bash_logout", ".bash_aliases", ".profile",
    ".zshrc",  ".zshenv",       ".zprofile",   ".zlogin",      ".gitconfig",    ".ssh",
};

static const char *const protected_in_configuration[] = {
    "git/config", "fish", "autostart", "systemd", "environment.d", "direnv",
};

static const char *const protected_in_project[] = {
    ".envrc",
    ".mcp.json",
    "postern.json",
    ".vscode",
    ".idea",
    ".husky",
    ".ripgreprc",
    ".claude/commands",
    ".claude/agents",
    ".claude/hooks",
    ".claude/settings.json",
    ".claude/settings.local.json",
};

static const char *const protected_at_any_depth[] = {
    "**/.envrc",
    "**/.mcp.json",
    "**/postern.json",
};

static const char *const download_stores[] = {
    ".cargo/registry",
    ".cargo/git",
    ".cargo/.package-cache",
    ".cargo/.package-cache-mutate",
    ".cargo/.global-cache",
    "go",
    ".m2",
    ".gradle",
};

static const char *const harmless_devices[] = {
    "/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty", "/dev/ptmx",
};

/* Programs try these as a matter of course, and carry on without them. */
static const char *const quiet_patterns[] = {
    "**/__pycache__",      "dev/log",  "run/systemd/journal", "run/systemd/userdb",
    "run/systemd/resolve", "run/nscd", "var/run/nscd",        "var/cache/fontconfig",
    "tmp/hsperfdata_*",
};

static const char *const quiet_in_home[] = {
    ".npmrc",   ".bash_history", ".python_history",      ".node_repl_history",
    ".lesshst", ".wget-hsts",    ".config/go/telemetry",
};

/* A directory that many rules start from. Most name nothing in it that could be or hold a symlink,
 * which one listing shows sooner than a look for each. */
struct base {
    const char *path;
    bool listed;
    struct strings entries; /* less its regular files */
};

#define AUTO_BASE __attribute__((cleanup(base_clear)))

static struct base base_list(const char *path)
{
    AUTO_DIR DIR *directory = opendir(path);
    struct base base = {.path = path, .listed = directory || errno == ENOENT};
    for (const struct dirent *entry; directory && (errno = 0, entry = readdir(directory));)
        if (entry->d_type != DT_REG)
            strings_add(&base.entries, memory_copy(entry->d_name));
    base.listed &= !directory || !errno;
    return base;
}

static void base_clear(struct base *base)
{
    strings_clear(&base->entries);
}

static bool base_may_redirect(const struct base *base, const char *name)
{
    struct component first;
    path_next(&name, &first);
    for (size_t i = 0; i < base->entries.count; i++)
        if (path_component_is(first, base->entries.items[i]))
            return true;
    return !base->listed;
}

#define INSERT_ALL(policy, kind, base, names, text) \
    insert_all(policy, kind, base, names, COUNT_OF(names), text)

static const struct base everywhere = {.path = "/"};

static bool is_opened_sign_in(const struct policy *policy, const struct base *base,
                              const char *name)
{
    AUTO_FREE char *path = policy->role.sign_in ? path_join(base->path, name) : NULL;
    return path && strcmp(path, policy->role.sign_in) == 0;
}

static void insert_all(struct policy *policy, enum path_kind kind, const struct base *base,
                       const char *const *names, size_t count, const char *text)
{
    if (kind == PATH_SECRET && policy->defaults == DEFAULTS_SRT)
        return;
    for (size_t i = 0; i < count; i++) {
        if (is_opened_sign_in(policy, base, names[i]))
            continue;
        if (tree_kind_denies(kind) && base_may_redirect(base, names[i]))
            path_insert_with_links(policy, kind, base->path, names[i], text);
        else
            tree_insert(policy->paths, kind, base->path, names[i], text);
    }
}

/* Guards the symlinks that lead to a directory, and returns its real path. */
static char *anchor(struct policy *policy, const char *base, const char *path)
{
    return path_insert(policy, PATH_ANCHOR, base, path, "", SECRET, NULL);
}

static void add_configuration(struct policy *policy, const char *from, const char *path)
{
    AUTO_FREE char *real = anchor(policy, from, path);
    if (!real)
        return;
    AUTO_BASE struct base base = base_list(real);
    INSERT_ALL(policy, PATH_SECRET, &base, configuration_secrets, SECRET);
    INSERT_ALL(policy, PATH_PROTECTED, &base, protected_in_configuration, PROTECTED);
}

static void add_home(struct policy *policy, const char *home)
{
    AUTO_FREE char *real = anchor(policy, "/", home);
    if (!real)
        return;
    path_insert_literal(policy, PATH_NOT_SECRET, real, ".ssh/config", SECRET);
    free(path_insert(policy, PATH_NOT_SECRET, real, ".ssh", "known_hosts*", SECRET, NULL));
    free(path_insert(policy, PATH_NOT_SECRET, real, ".ssh", "*.pub", SECRET, NULL));
    AUTO_BASE struct base base = base_list(real);
    INSERT_ALL(policy, PATH_SECRET, &base, secrets, SECRET);
    INSERT_ALL(policy, PATH_PROTECTED, &base, protected_in_home, PROTECTED);
    INSERT_ALL(policy, PATH_DOWNLOADS, &base, download_stores, "");
    INSERT_ALL(policy, PATH_QUIET, &base, quiet_in_home, "");
    add_configuration(policy, real, ".config");
}

/* Pointing HOME elsewhere does not move the account's keys, and ssh would still find them. */
static void add_homes(struct policy *policy, const struct layout *layout)
{
    add_home(policy, layout->home);
    if (layout->account_home && strcmp(layout->account_home, layout->home) != 0)
        add_home(policy, layout->account_home);
    if (layout->configuration_home)
        add_configuration(policy, "/", layout->configuration_home);
}

static void add_device(struct policy *policy, const char *path, const char *text)
{
    char *real = path_insert(policy, PATH_HARMLESS_DEVICE, "/", path, "", text, NULL);
    if (real)
        strings_add(&policy->direct_roots, real);
}

static void add_shared(struct policy *policy, const char *path)
{
    char *real = path_insert(policy, PATH_SHARED, "/", path, "", "", NULL);
    if (!real)
        return;
    /* Tools look for these in every directory above a project. */
    static const char *const ambient[] = {".git", ".envrc", ".mcp.json", "postern.json"};
    for (size_t i = 0; i < COUNT_OF(ambient); i++)
        tree_insert(policy->paths, PATH_PROTECTED, real, ambient[i], PROTECTED);
    strings_add(&policy->write_roots, real);
}

static void add_system(struct policy *policy, const struct layout *layout)
{
    static const char *const interfaces[] = {"dev", "proc", "sys"};
    INSERT_ALL(policy, PATH_SYSTEM, &everywhere, interfaces, "");
    INSERT_ALL(policy, PATH_QUIET, &everywhere, quiet_patterns, "");
    tree_insert(policy->paths, PATH_DEVICES, "/dev", "", "a device that the run was not given");
    for (size_t i = 0; i < COUNT_OF(harmless_devices); i++)
        add_device(policy, harmless_devices[i], "a harmless device");
    for (size_t i = 0; layout->terminals && i < layout->terminals->count; i++)
        add_device(policy, layout->terminals->items[i], "the run's own terminal");
    add_shared(policy, "/tmp");
    add_shared(policy, "/dev/shm");
}

/* `path` is real already, and is made only once the launch is certain. */
void policy_add_own_place(struct policy *policy, const char *path, const char *text)
{
    static const enum path_kind kinds[] = {PATH_PRIVATE, PATH_WRITABLE, PATH_ALLOW_READ,
                                           PATH_NAMED_READ, PATH_ROOT};
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        tree_insert(policy->paths, kinds[i], path, "", text);
    strings_add(&policy->write_roots, memory_copy(path));
    strings_add(&policy->growing_roots, memory_copy(path));
    strings_add(&policy->direct_roots, memory_copy(path));
}

void defaults_protect_project(struct policy *policy, const char *directory)
{
    INSERT_ALL(policy, PATH_PROTECTED, &(struct base){.path = directory}, protected_in_project,
               PROTECTED);
    if (role_is_secluded(&policy->role))
        agents_protect_project(policy, directory);
}

void defaults_add(struct policy *policy, const struct layout *layout)
{
    AUTO_FREE char *usual_state = path_join(layout->home, ".local/state/postern");
    add_system(policy, layout);
    add_homes(policy, layout);

    if (!layout->read_only)
        path_rules_add_root(policy, layout->workspace, "the workspace");
    defaults_protect_project(policy, layout->workspace);
    INSERT_ALL(policy, PATH_TOOL_CONFIG, &everywhere, protected_at_any_depth, PROTECTED);
    tree_insert(policy->paths, PATH_VENDORED, "/", "**/node_modules", "");

    policy_add_own_place(policy, layout->temporary, "the run's temporary directory");
    policy_add_own_place(policy, layout->cache, "the workspace's cache");
    path_insert_literal(policy, PATH_ALLOW_READ, "/", layout->preload, "postern's library");
    path_insert_literal(policy, PATH_CLOSED, "/", layout->state, STATE);
    /* Runs started without XDG_STATE_HOME keep theirs here. */
    path_insert_literal(policy, PATH_CLOSED, "/", usual_state, STATE);
    if (layout->log_copy)
        path_insert_literal(policy, PATH_DENY_WRITE, "/", layout->log_copy, "the run's log");
}
