/* A key's source must stay out of the run's reach: the run may not read it, and may not change what
 * the next launch will execute, unconfined, to fetch it. */
#include "broker/keys/parts.h"

#include <string.h>
#include <sys/stat.h>

#include "broker/keys/roots.h"
#include "common/path.h"
#include "common/scope.h"

static const char USUAL_PATH[] = "/usr/local/bin:/usr/bin:/bin";

struct guarding {
    void (*add)(void *context, struct rule guard);
    void *context;
    const char *name;
};

static void guard(const struct guarding *guarding, enum rule_kind kind, const char *value)
{
    AUTO_FREE char *source = memory_format(
        "the %s of key %s:", kind == RULE_DENY_WRITE ? "provider" : "source", guarding->name);
    guarding->add(guarding->context, (struct rule){.kind = kind,
                                                   .source = source,
                                                   .value = value,
                                                   .directory = "/",
                                                   .literal = kind != RULE_DROP_ENV});
}

static bool is_regular(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

static bool names_a_descriptor(const char *path)
{
    return path_within(path, "/dev/fd") || path_within(path, "/proc/self/fd") ||
           strcmp(path, "/dev/stdin") == 0;
}

static void guard_file(const struct guarding *guarding, const char *path)
{
    AUTO_FREE char *real = realpath(path, NULL);
    if (!names_a_descriptor(path))
        guard(guarding, RULE_HIDE, path);
    else if (real && is_regular(real))
        guard(guarding, RULE_HIDE, real);
}

/* Writable directories are never searched, but one that is may hold a symlink into them. */
static void guard_program(const struct guarding *guarding, const char *name)
{
    AUTO_FREE char *search = memory_copy(getenv("PATH") ? getenv("PATH") : USUAL_PATH);
    char *rest = search;
    for (const char *directory; (directory = strsep(&rest, ":"));) {
        AUTO_FREE char *path = path_join(directory, name);
        struct stat status;
        if (directory[0] == '/' && lstat(path, &status) == 0 && S_ISLNK(status.st_mode) &&
            is_regular(path))
            guard(guarding, RULE_DENY_WRITE, path);
    }
}

static void guard_word(const struct guarding *guarding, const char *directory, const char *word)
{
    static const char home[] = "$HOME/";
    AUTO_FREE char *spelled = strncmp(word, home, strlen(home)) == 0
                                  ? path_join("~", word + strlen(home))
                                  : memory_copy(word);
    AUTO_FREE char *path = source_locate(directory, spelled);
    bool missing_script = strncmp(word, "./", 2) == 0 && access(path, F_OK) != 0;
    if (missing_script || (is_regular(path) && !names_a_descriptor(path)))
        guard(guarding, RULE_DENY_WRITE, path);
    if (!strchr(word, '/'))
        guard_program(guarding, word);
}

/* Every word that names a file counts, since any may be a script. What is quoted counts both as one
 * word and as a command of its own. */
static void guard_command(const struct guarding *guarding, const char *directory,
                          const char *command)
{
    while (*command) {
        bool quoted = strchr("'\"", *command);
        char ending[] = {*command, '\0'};
        command += quoted;
        AUTO_FREE char *word =
            memory_copy_part(command, strcspn(command, quoted ? ending : " \t\n;&|()<>`='\""));
        if (word[0])
            guard_word(guarding, directory, word);
        if (quoted)
            guard_command(guarding, directory, word);
        command += strlen(word);
        command += *command && (quoted || !word[0]);
    }
}

void keyring_guard(const struct rule *key, const struct rule *rules, size_t count,
                   void (*add)(void *context, struct rule guard), void *context)
{
    __attribute__((cleanup(source_clear))) struct source source = {0};
    AUTO_FREE char *name = memory_copy_part(key->value, strcspn(key->value, "="));
    struct guarding guarding = {add, context, name};
    if (!source_parse(&source, key, rules, count))
        return;
    if (source.origin == ORIGIN_ENV)
        guard(&guarding, RULE_DROP_ENV, source.reference);
    else if (source.origin == ORIGIN_FILE || source.origin == ORIGIN_MASKED_FILE)
        guard_file(&guarding, source.reference);
    else if (source.command)
        guard_command(&guarding, source.directory, source.command);
}

static void guard_roots(const char *variable, void (*add)(void *context, struct rule guard),
                        void *context)
{
    AUTO_FREE char *paths = memory_copy(getenv(variable) ? getenv(variable) : "");
    AUTO_FREE char *source = memory_format("what verifies the servers of keys, $%s:", variable);
    char *rest = paths;
    for (const char *name; (name = strsep(&rest, strstr(variable, "_DIR") ? ":" : ""));) {
        AUTO_FREE char *path = name[0] ? source_locate(NULL, name) : NULL;
        if (path && !path_within(path, "/dev"))
            add(context, (struct rule){.kind = RULE_DENY_WRITE,
                                       .source = source,
                                       .value = path,
                                       .directory = "/",
                                       .literal = true});
    }
}

void keyring_guard_roots(const struct keyring *keyring,
                         void (*add)(void *context, struct rule guard), void *context)
{
    if (!keyring_injects(keyring))
        return;
    guard_roots("SSL_CERT_DIR", add, context);
    for (const char *const *variable = roots_variables; *variable; variable++)
        guard_roots(*variable, add, context);
}

/* ---- Where a path leads ---- */

static enum presence find_presence(void *context, const char *path)
{
    (void)context;
    struct stat status;
    return lstat(path, &status) == 0 ? PRESENCE_FOREIGN : PRESENCE_ABSENT;
}

/* The workspace counts even if this run may not write there, since others may. */
static bool is_exposed(const struct keyring_setting *setting, const char *directory)
{
    AUTO_FREE char *real = realpath(directory, NULL);
    if (!real || (path_within(real, setting->workspace) && strcmp(setting->workspace, "/") != 0))
        return true;
    AUTO_FREE char *program = path_join(real, "a program");
    struct question question = {.op = OP_WRITE, .path = program, .change = CHANGE_CREATE};
    return policy_decide(setting->policy, &(struct facts){find_presence, NULL}, &question).allowed;
}

/* Calls `test` on the directory of each symlink in an absolute path, until it says true. */
static bool any_symlink(const char *path, bool (*test)(const void *context, const char *directory),
                        const void *context)
{
    struct component name;
    for (const char *cursor = path; path_next(&cursor, &name);) {
        AUTO_FREE char *prefix = memory_copy_part(path, (size_t)(cursor - path));
        AUTO_FREE char *parent = memory_copy_part(path, (size_t)(name.text - path));
        struct stat status;
        if (lstat(prefix, &status) == 0 && S_ISLNK(status.st_mode) && test(context, parent))
            return true;
    }
    return false;
}

static bool holds_exposed_link(const void *setting, const char *directory)
{
    return is_exposed(setting, directory);
}

char *guards_search_path(const struct keyring_setting *setting, bool *shortened)
{
    AUTO_BUFFER struct buffer kept = {0};
    AUTO_FREE char *search = memory_copy(getenv("PATH") ? getenv("PATH") : USUAL_PATH);
    char *rest = search;
    for (const char *directory; (directory = strsep(&rest, ":"));) {
        if (directory[0] == '/' && !is_exposed(setting, directory) &&
            !any_symlink(directory, holds_exposed_link, setting))
            buffer_format(&kept, "%s%s", kept.length ? ":" : "", directory);
        else if (access(directory, F_OK) == 0)
            *shortened = true;
    }
    /* An empty PATH would mean the current directory. */
    return kept.length ? buffer_take(&kept) : memory_copy("/dev/null");
}

static bool lies_in_workspace(const void *workspace, const char *directory)
{
    AUTO_FREE char *real = realpath(directory, NULL);
    return real && path_within(real, workspace);
}

bool guards_pass_symlink(const char *path, const char *workspace)
{
    return any_symlink(path, lies_in_workspace, workspace);
}
