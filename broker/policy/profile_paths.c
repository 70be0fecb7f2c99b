#include "broker/policy/opening.h"

#include <fcntl.h>
#include <string.h>
#include <strings.h>

#include "broker/policy/redact/redact.h"
#include "common/file.h"
#include "common/path.h"
#include "common/scope.h"

static const char WAY[] = "a credential store (built-in rule)";

/* What ~ or a $NAME stands for. */
struct profile_base {
    struct profile_base *next;
    const char *name;
    struct strings places;   /* real */
    struct strings doubtful; /* those of them that a run could have led astray */
    const char *in_effect;
};

static struct profile_base *add_base(struct policy *policy, const char *name)
{
    struct profile_base *base = memory_new(sizeof *base);
    *base = (struct profile_base){.next = policy->bases, .name = name};
    return policy->bases = base;
}

static void add_place(struct policy *policy, struct profile_base *base, struct profile_path path)
{
    AUTO_STRINGS struct strings links = {0};
    AUTO_FREE char *real = path_resolve(policy, path.base, path.literal, &links);
    if (!real)
        return;
    if (links.count)
        path_insert_literal(policy, PATH_ANCHOR, path.base, path.literal, WAY);
    for (size_t i = 0; i < links.count; i++)
        path.doubtful |= opening_is_doubtful(policy, links.items[i]);
    if (path.doubtful)
        strings_add(&base->doubtful, memory_copy(real));
    if (path.in_effect)
        base->in_effect = policy_keep(policy, memory_copy(real));
    if (!strings_have(&base->places, real))
        strings_add(&base->places, scope_take((void *)&real));
}

static void add_default(struct policy *policy, const struct profile_path *path, const void *base)
{
    add_place(policy, (struct profile_base *)base, *path);
}

/* A setting that moves a directory, while its tool's files are searched for it. */
struct move {
    struct policy *policy;
    struct profile_base *base;
    const char *key;
};

/* Of a list, the first is in effect. */
static void move_to(struct policy *policy, struct profile_base *base, const char *list)
{
    AUTO_FREE char *paths = list ? memory_copy(list) : NULL;
    const char *separators = list && strchr(list, ':') && access(list, F_OK) != 0 ? ":" : "";
    for (char *rest = paths, *path; (path = strsep(&rest, separators));)
        if (path[0] == '/')
            add_place(
                policy, base,
                (struct profile_path){.base = "/", .literal = path, .in_effect = path == paths});
}

/* The home may be spelt ~, or ${...home} in either case. */
static void move_by_setting(void *context, const char *key, const char *value)
{
    const struct move *move = context;
    if (!value || strcasecmp(key, move->key) != 0)
        return;
    const char *rest = value + strcspn(value, "/");
    bool in_home = (value[0] == '~' && rest == value + 1) ||
                   (value[0] == '$' && rest - value > 5 && strncasecmp(rest - 5, "home}", 5) == 0);
    AUTO_FREE char *path =
        memory_format("%s%s", in_home ? move->policy->home : "", in_home ? rest : value);
    move_to(move->policy, move->base, path);
}

static void search_settings(struct policy *policy, const struct profile_path *path,
                            const void *move)
{
    AUTO_BUFFER struct buffer text = {0};
    AUTO_BUFFER struct buffer unused = {0};
    AUTO_FREE char *real = path->in_effect && !path->doubtful
                               ? opening_resolve(policy, path->base, path->literal)
                               : NULL;
    if (real && opening_is_trusted(policy, real) &&
        file_load(real, O_NONBLOCK | O_NOFOLLOW, REDACT_SIZE_MAX, &text))
        redact_settings(path->fact->name, path->fact->tool, NULL, &text, &unused, move_by_setting,
                        (void *)move);
}

/* `how` is "$VARIABLE OPTION": the path follows that option among the variable's words. */
static void move_by_option(struct policy *policy, struct profile_base *base, const char *how)
{
    AUTO_FREE char *name = memory_copy_part(how + 1, strcspn(how + 1, " "));
    const char *option = how + 1 + strlen(name) + strspn(how + 1 + strlen(name), " ");
    const char *value = getenv(name);
    AUTO_FREE char *words = value ? memory_copy(value) : NULL;
    for (char *rest = words, *word; (word = strsep(&rest, " \t\n"));)
        if (strncmp(word, option, strlen(option)) == 0)
            move_to(policy, base, word + strlen(option));
}

static void follow_move(struct policy *policy, struct profile_base *base, const struct fact *fact)
{
    if (fact->value[0] == '$')
        move_by_option(policy, base, fact->value);
    else
        FOR_FACTS_OF (file, FACT_SETTINGS, fact->tool)
            profile_paths_visit(policy, file, file->value, search_settings,
                                &(struct move){policy, base, fact->value});
}

/* NULL if no profile declares that directory. */
static const struct profile_base *find_base(struct policy *policy, const char *name)
{
    for (const struct profile_base *base = policy->bases; base; base = base->next)
        if (strcmp(base->name, name) == 0)
            return base;
    struct profile_base *base = NULL;
    FOR_FACTS (fact, FACT_DIRECTORY) {
        if (strcmp(fact->name, name) != 0)
            continue;
        base = base ? base : add_base(policy, fact->name);
        profile_paths_visit(policy, fact, fact->value, add_default, base);
    }
    if (!base)
        return NULL;
    FOR_FACTS (fact, FACT_MOVED_BY)
        if (strcmp(fact->name, name) == 0)
            follow_move(policy, base, fact);
    move_to(policy, base, getenv(name));
    return base;
}

void profile_paths_begin(struct policy *policy, const struct layout *layout)
{
    struct profile_base *home = add_base(policy, "~");
    add_place(policy, home,
              (struct profile_path){.base = "/", .literal = layout->home, .in_effect = true});
    if (layout->account_home)
        add_place(policy, home,
                  (struct profile_path){.base = "/", .literal = layout->account_home});
    add_place(policy, add_base(policy, ""),
              (struct profile_path){.base = "/", .literal = "", .in_effect = true});
}

void profile_paths_visit(struct policy *policy, const struct fact *fact, const char *path,
                         profile_visitor *visit, const void *context)
{
    size_t length = strcspn(path, "/");
    bool is_named = path[0] == '$';
    AUTO_FREE char *name = memory_copy_part(path + is_named, length - is_named);
    const struct profile_base *base = strchr("$~/", path[0]) ? find_base(policy, name) : NULL;
    const char *rest = path + length + (path[length] == '/');
    const char *pattern = rest + strcspn(rest, "*?[");
    while (*pattern && pattern > rest && pattern[-1] != '/')
        pattern--;
    AUTO_FREE char *literal = memory_copy_part(rest, (size_t)(pattern - rest));
    for (size_t i = 0; base && i < base->places.count; i++) {
        const char *place = base->places.items[i];
        struct profile_path found = {fact,
                                     place,
                                     literal,
                                     pattern,
                                     strings_have(&base->doubtful, place),
                                     base->in_effect && strcmp(base->in_effect, place) == 0};
        visit(policy, &found, context);
    }
}

void profile_paths_clear(struct policy *policy)
{
    for (struct profile_base *base; (base = policy->bases); free(base)) {
        policy->bases = base->next;
        strings_clear(&base->places);
        strings_clear(&base->doubtful);
    }
}
