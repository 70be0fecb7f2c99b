/* Opening an agent's home without handing over what the agent obeys when it runs unconfined.
 *
 * The home is treated as /tmp is: the run may make new entries and change those, and nothing that
 * was there before, so a script that the settings name is safe whatever it is called. Only the
 * sign-in and the kept sessions are writable besides. Names that the agent would pick up as
 * settings cannot be made. No symlink can be, either: the unconfined agent would write through it.
 */
#include "broker/policy/agents.h"

#include <string.h>

#include "broker/policy/path_insert.h"
#include "common/path.h"
#include "common/scope.h"

#define LIST(...) ((const char *const[]){__VA_ARGS__, NULL})
#define NOTHING ((const char *const[]){NULL})

static const char OWN[] = "the agent's own home";
static const char SIGN_IN[] = "another agent's sign-in (built-in rule)";
static const char SESSIONS[] = "sessions that may quote other roles' files (built-in rule)";
static const char OBEYED[] = "protected: the agent obeys it outside the sandbox (built-in rule)";

const struct agent agents[AGENT_COUNT] = {
    {
        .name = "claude",
        .home = ".claude",
        .home_variable = "CLAUDE_CONFIG_DIR",
        .sign_in = ".credentials.json",
        .other_secrets = LIST("backups", ".claude.json*", ".config.json"),
        .mixed = ".claude.json",
        .mixed_is_beside = true,
        .kept_directories = LIST("projects", "todos", "tasks", "plans", "file-history"),
        .kept_files = LIST("history.jsonl"),
        .kept_databases = NOTHING,
        .settings =
            LIST("settings.json", "settings.local.json", "keybindings.json", "CLAUDE.md", "agents",
                 "commands", "hooks", "output-styles", "plugins", "rules", "skills", "workflows"),
        .sourced = LIST("shell-snapshots", "session-env", "backups", "local", "ide", "chrome",
                        "daemon", "jobs", "teams", "projects/*/memory"),
        .sign_in_variable = "CLAUDE_SECURESTORAGE_CONFIG_DIR",
        .temporary_variable = "CLAUDE_CODE_TMPDIR",
    },
    {
        .name = "codex",
        .home = ".codex",
        .home_variable = "CODEX_HOME",
        .sign_in = "auth.json",
        .other_secrets = LIST(".credentials.json", ".env", "config.toml"),
        .mixed = "config.toml",
        .kept_directories = LIST("sessions", "archived_sessions", "log"),
        .kept_files = LIST("history.jsonl", "session_index.jsonl"),
        .kept_databases = LIST("*.sqlite", "*.sqlite-*"),
        .settings = LIST("AGENTS.md", "AGENTS.override.md", "hooks.json", ".env", "agents", "hooks",
                         "plugins", "prompts", "rules", "skills"),
        .sourced = LIST("shell_snapshots", "tmp", ".tmp", "packages", "automations", "memories"),
        .database_variable = "CODEX_SQLITE_HOME",
    },
};

/* Agents keep gaining settings files, so whatever looks like one, or like a script, counts. */
static const char *const *const lookalikes =
    LIST("*settings*", "*config*", "*hook*", "*mcp*", "*polic*", "*schedul*", ".claude.json*",
         ".env*", "*.md", "*.toml", "*.yaml", "*.yml", "*.sh", "*.py", "*.js", "*.[cm]js", "*.ts",
         "bin", "scripts", "node_modules");

/* What the agents obey in a project, besides what is protected from every run. */
static const char *const *const in_project = LIST(".codex", ".claude/skills");

const struct agent *agent_named(const char *name)
{
    for (size_t i = 0; i < AGENT_COUNT; i++)
        if (strcmp(agents[i].name, name) == 0)
            return &agents[i];
    return NULL;
}

static void deny(struct policy *policy, enum path_kind kind, const char *home,
                 const char *const *patterns, const char *text)
{
    for (; *patterns; patterns++) {
        if (strpbrk(*patterns, "*["))
            free(path_insert(policy, kind, home, "", *patterns, text, NULL));
        else
            path_insert_with_links(policy, kind, home, *patterns, text);
    }
}

/* No symlink is followed: a grant must not lead wherever one has come to point. */
static void allow(struct policy *policy, const char *home, const char *const *patterns)
{
    for (; *patterns; patterns++)
        tree_insert(policy->paths, PATH_WRITABLE, home, *patterns, OWN);
}

static void protect(struct policy *policy, const struct agent_place *place, const char *home)
{
    tree_insert(policy->paths, PATH_AGENT, home, "",
                "the agent would follow a symlink here outside the sandbox (built-in rule)");
    path_insert_literal(policy, PATH_PROTECTED, "/", place->mixed, OBEYED);
    deny(policy, PATH_PROTECTED, home, place->agent->settings, OBEYED);
    deny(policy, PATH_PROTECTED, home, place->agent->sourced, OBEYED);
    deny(policy, PATH_PROTECTED, home, lookalikes, OBEYED);
}

static void open_sessions(struct policy *policy, const struct agent *agent, const char *home)
{
    tree_insert(policy->paths, PATH_SHARED, home, "", OWN);
    allow(policy, home, agent->kept_directories);
    allow(policy, home, agent->kept_files);
    allow(policy, home, agent->kept_databases);
}

static void open_sign_in(struct policy *policy, const struct agent_place *place, const char *home)
{
    const struct agent *agent = place->agent;
    AUTO_FREE char *file = path_join(home, agent->sign_in);
    tree_insert(policy->paths, PATH_WRITABLE, file, "", OWN);
    scratch_add(policy, file, OWN);
    AUTO_FREE char *user_home = place->is_default ? realpath(policy->home, NULL) : NULL;
    if (user_home)
        policy->role.sign_in =
            policy_keep(policy, memory_format("%s/%s/%s", user_home, agent->home, agent->sign_in));
}

void policy_open_agent(struct policy *policy, const struct agent_place *place, bool sessions)
{
    const struct agent *agent = place->agent;
    AUTO_FREE char *home = path_insert(policy, PATH_ANCHOR, "/", place->home, "", OBEYED, NULL);
    if (!home)
        return;
    policy->role.has_agent = true;
    tree_insert(policy->paths, PATH_AMBIENT, home, "", OWN);
    strings_add(&policy->write_roots, memory_copy(home));
    open_sign_in(policy, place, home);
    if (sessions)
        open_sessions(policy, agent, home);

    path_insert_literal(policy, PATH_AMBIENT, "/", place->mixed, OWN);
    protect(policy, place, home);
}

void policy_close_agent(struct policy *policy, const struct agent_place *place)
{
    AUTO_FREE char *home = path_insert(policy, PATH_ANCHOR, "/", place->home, "", SIGN_IN, NULL);
    AUTO_FREE char *beside = path_parent(place->mixed);
    AUTO_FREE char *copies = memory_format("%s?*", place->agent->mixed);
    path_insert_literal(policy, PATH_SECRET, "/", place->mixed, SIGN_IN);
    free(path_insert(policy, PATH_SECRET, "/", beside, copies, SIGN_IN, NULL));
    if (!home)
        return;
    path_insert_literal(policy, PATH_SECRET, home, place->agent->sign_in, SIGN_IN);
    deny(policy, PATH_SECRET, home, place->agent->other_secrets, SIGN_IN);
    protect(policy, place, home);
}

void policy_close_sessions(struct policy *policy, const struct agent_place *place)
{
    AUTO_FREE char *home = path_insert(policy, PATH_ANCHOR, "/", place->home, "", SESSIONS, NULL);
    if (!home)
        return;
    deny(policy, PATH_SECRET, home, place->agent->kept_directories, SESSIONS);
    deny(policy, PATH_SECRET, home, place->agent->kept_files, SESSIONS);
    deny(policy, PATH_SECRET, home, place->agent->kept_databases, SESSIONS);
}

void agents_protect_project(struct policy *policy, const char *directory)
{
    deny(policy, PATH_PROTECTED, directory, in_project, OBEYED);
}
