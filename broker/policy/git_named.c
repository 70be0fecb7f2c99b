#include "broker/policy/git_named.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/stat.h>

#include "broker/policy/git_config.h"
#include "broker/policy/git_guard.h"
#include "broker/policy/path_insert.h"
#include "broker/policy/path_spelling.h"
#include "broker/policy/shell.h"
#include "broker/policy/symlinks.h"
#include "common/path.h"
#include "common/scope.h"

enum {
    INCLUDES_MAX = 1000
};

const char GIT_RULE[] = "protected: git would run it outside the sandbox (built-in rule)";

char *git_follow_pointer(const char *directory, const char *name, const char *prefix)
{
    AUTO_FREE char *path = path_join(directory, name);
    AUTO_FREE char *text = git_config_slurp(path);
    size_t length = strlen(prefix);
    return text && strncmp(text, prefix, length) == 0
               ? symlinks_resolve(directory, text + length, NULL)
               : NULL;
}

char *git_directory_of(const char *work_tree)
{
    AUTO_FREE char *dot_git = path_join(work_tree, ".git");
    char *elsewhere = git_follow_pointer(work_tree, ".git", "gitdir: ");
    return elsewhere ? elsewhere : realpath(dot_git, NULL);
}

/* A new worktree's is known by where it lies, since git writes its commondir last. */
char *git_common_directory(const char *git_directory)
{
    char *common = git_follow_pointer(git_directory, "commondir", "");
    AUTO_FREE char *parent = path_parent(git_directory);
    AUTO_FREE char *objects = path_join(git_directory, "objects");
    if (common)
        return common;
    return strcmp(path_last(parent), "worktrees") == 0 && access(objects, F_OK) != 0
               ? path_parent(parent)
               : memory_copy(git_directory);
}

static void note_work_tree(void *context, const char *key, const char *value)
{
    if (value && strcmp(key, "core.worktree") == 0)
        scope_replace(context, memory_copy(value));
}

char *git_configured_work_tree(const char *git_directory)
{
    AUTO_FREE char *config = path_join(git_directory, "config");
    AUTO_FREE char *value = NULL;
    git_config_read(config, note_work_tree, &value);
    return value ? symlinks_resolve(git_directory, value, NULL) : NULL;
}

bool git_setting_is(enum fact_key kind, const char *key, const char *value)
{
    FOR_FACTS (fact, kind) {
        const char *wanted = strchr(fact->value, '=');
        AUTO_FREE char *glob = memory_copy_part(fact->value, strcspn(fact->value, "="));
        if (fnmatch(glob, key, FNM_CASEFOLD) == 0 &&
            (!wanted || (value && strcmp(wanted + 1, value) == 0)))
            return true;
    }
    return false;
}

struct search {
    const struct git_naming *naming;
    const char *git_directory; /* NULL for what is global */
    const char *directory;     /* of the file being read */
    struct strings files;      /* that have been read */
};

static bool is_left_to_guard(const struct search *search, const char *real)
{
    static const char *const names[] = {"/hooks", "/config", "/config.worktree"};
    const char *git_directory =
        search->naming->is_bare ? search->naming->work_tree : search->git_directory;
    bool is_inside = git_directory && path_within(real, git_directory);
    if (search->naming->leaves_inside)
        return is_inside || path_within(real, search->naming->work_tree);
    for (size_t i = 0; is_inside && search->naming->nested && i < COUNT_OF(names); i++)
        if (strcmp(real + strlen(git_directory), names[i]) == 0)
            return true;
    return false;
}

/* A checkout may change a program, as it may a project's other protected files. */
static void protect(const struct search *search, const char *path, bool is_program)
{
    const struct git_naming *naming = search->naming;
    struct policy *policy = naming->policy;
    /* A symlink on the way counts as planted, wherever it leads. */
    char *real = path_resolve(policy, "/", path, naming->nested ? &policy->git.settings : NULL);
    if (real && is_left_to_guard(search, real)) {
        free(real);
        return;
    }
    path_insert_with_links(policy, PATH_PROTECTED, "/", path, GIT_RULE);
    if (real)
        strings_add(is_program ? &policy->git.tracked : &policy->git.settings, real);
}

static char *absolute(const struct search *search, const char *value, const char *directory)
{
    static const char optional[] = ":(optional)";
    static const char prefix[] = "%(prefix)/";
    if (strncmp(value, optional, strlen(optional)) == 0)
        value += strlen(optional);
    if (strncmp(value, prefix, strlen(prefix)) == 0)
        return spelling_absolute(value + strlen(prefix), NULL, "/usr");
    return spelling_absolute(value, search->naming->policy->home, directory);
}

/* What is no file is not protected, but a run could have put it there to swap it for one. */
static void note_stand_in(const struct git_naming *naming, const char *path)
{
    struct git_rules *git = &naming->policy->git;
    AUTO_FREE char *real = path_resolve(naming->policy, "/", path, &git->pinned);
    if (real && !path_within(naming->work_tree, real))
        strings_add(&git->pinned, memory_copy(real));
}

static void protect_word(const struct search *search, const char *word, bool even_if_missing)
{
    AUTO_FREE char *path = absolute(search, word, search->naming->work_tree);
    struct stat status;
    mode_t mode = stat(path, &status) == 0 ? status.st_mode : 0;
    if (word[0] && (S_ISREG(mode) || (even_if_missing && !mode)))
        protect(search, path, true);
    else if (mode && even_if_missing && search->naming->nested)
        note_stand_in(search->naming, path);
}

static bool looks_like_a_file(const char *word)
{
    return strpbrk(word, "/.") && !strpbrk(word, "$%=:*{") && !strchr("-/", word[0]) &&
           word[strlen(word) - 1] != '/';
}

static bool is_interpreter(const char *word)
{
    static const char *const names[] = {"sh",   "[kz]sh", "[bd]ash", "python*",
                                        "node", "perl",   "ruby"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (fnmatch(names[i], path_last(word), 0) == 0)
            return true;
    return false;
}

/* git hands it to the shell, so any of its words may be the script. What comes of a variable or a
 * substitution is not known, and is most often the work tree. An alias also names what it edits. */
static void protect_command(const struct search *search, const char *command, bool is_alias)
{
    protect_word(search, command, false);
    for (AUTO_FREE char *word = NULL; *(command += strspn(command, SHELL_SEPARATORS));) {
        if (is_alias && word && strcmp(word, "git") == 0) {
            command += strcspn(command, ";&|()`\n");
            scope_replace(&word, NULL);
            continue;
        }
        bool is_first = !word;
        bool is_script = word && is_interpreter(word) && isalnum((unsigned char)*command);
        scope_replace(&word, shell_take_word(&command));
        AUTO_FREE char *expanded = shell_with_variables(word);
        protect_word(search, expanded,
                     is_script || looks_like_a_file(expanded) || (is_first && word[0] == '/'));
        bool is_elsewhere = access(expanded, F_OK) == 0;
        for (const char *tail = word; (tail = strchr(tail, '/')) && strchr("$`/", word[0]);) {
            tail++;
            protect_word(search, tail, !is_elsewhere && looks_like_a_file(tail));
            is_elsewhere = true;
        }
    }
}

/* A hook manager's own hooks run the project's, which lie beside them. */
static void protect_hooks(const struct search *search, const char *path)
{
    AUTO_FREE char *inside = path_join(path, "hook");
    AUTO_FREE char *parent = path_parent(path);
    protect(search, path, true);
    if (git_is_rewritten(inside))
        protect(search, parent, true);
}

static void protect_config(struct search *search, const char *path);

static void protect_setting(void *context, const char *key, const char *value)
{
    struct search *search = context;
    bool is_alias = strncmp(key, "alias.", strlen("alias.")) == 0;
    if (!value || !value[0] || (is_alias && search->naming->nested && !search->git_directory))
        return;
    bool includes = strcmp(key, "include.path") == 0 || fnmatch("includeif.*.path", key, 0) == 0;
    AUTO_FREE char *path =
        absolute(search, value, includes ? search->directory : search->naming->work_tree);
    if (includes)
        protect_config(search, path);
    else if (strcmp(key, "core.hookspath") == 0)
        protect_hooks(search, path);
    else if (strcmp(key, "init.templatedir") == 0 && !search->git_directory)
        strings_add(&search->naming->policy->git.templates, memory_copy(path));
    else if (value[0] == '!' || git_setting_is(FACT_GIT_RUNS, key, value))
        protect_command(search, value + (value[0] == '!'), is_alias);
}

static void protect_config(struct search *search, const char *path)
{
    if (strings_have(&search->files, path))
        return;
    strings_add(&search->files, memory_copy(path));
    protect(search, path, false);
    AUTO_FREE char *directory = path_parent(path);
    const char *outer = search->directory;
    search->directory = directory;
    int error =
        search->files.count < INCLUDES_MAX ? git_config_read(path, protect_setting, search) : ELOOP;
    if (error)
        policy_note_obstacle(search->naming->policy, path, error);
    search->directory = outer;
}

static void protect_config_in(struct search *search, const char *directory, const char *name)
{
    AUTO_FREE char *path = directory && name && name[0] ? absolute(search, name, directory) : NULL;
    if (path)
        protect_config(search, path);
}

void git_named_protect(const struct git_naming *naming, const char *git_directory)
{
    struct search search = {.naming = naming, .git_directory = git_directory};
    AUTO_FREE char *hooks = path_join(git_directory, "hooks");
    AUTO_DIR DIR *directory = opendir(hooks);
    protect(&search, hooks, false);
    for (const struct dirent *entry; directory && (entry = readdir(directory));) {
        AUTO_FREE char *hook = path_join(hooks, entry->d_name);
        if (entry->d_type == DT_LNK || entry->d_type == DT_UNKNOWN)
            protect(&search, hook, true);
    }
    protect_config_in(&search, git_directory, "config");
    protect_config_in(&search, git_directory, "config.worktree");
    strings_clear(&search.files);
}

static void protect_variables(struct search *search)
{
    const char *count = getenv("GIT_CONFIG_COUNT");
    for (long i = 0; count && i < strtol(count, NULL, 10) && i < INCLUDES_MAX; i++) {
        AUTO_FREE char *key_name = memory_format("GIT_CONFIG_KEY_%ld", i);
        AUTO_FREE char *value_name = memory_format("GIT_CONFIG_VALUE_%ld", i);
        AUTO_FREE char *key = getenv(key_name) ? memory_copy(getenv(key_name)) : NULL;
        for (char *at = key; at && *at; at++)
            *at = (char)tolower((unsigned char)*at);
        if (key)
            protect_setting(search, key, getenv(value_name));
    }
}

void git_named_protect_global(const struct git_naming *naming)
{
    struct policy *policy = naming->policy;
    struct search search = {.naming = naming, .directory = naming->work_tree};
    const char *template = getenv("GIT_TEMPLATE_DIR");
    protect_config_in(&search, policy->home, ".gitconfig");
    protect_config_in(&search, policy->home, ".config/git/config");
    protect_config_in(&search, policy->git.configuration_home, "git/config");
    protect_config_in(&search, "/", "/etc/gitconfig");
    protect_config_in(&search, naming->work_tree, getenv("GIT_CONFIG_GLOBAL"));
    protect_config_in(&search, naming->work_tree, getenv("GIT_CONFIG_SYSTEM"));
    protect_variables(&search);
    if (template && template[0] == '/')
        strings_add(&policy->git.templates, memory_copy(template));
    for (size_t i = 0; i < policy->git.templates.count; i++)
        protect(&search, policy->git.templates.items[i], false);
    strings_clear(&search.files);
}
