#include "broker/policy/profiles.h"

#include <fnmatch.h>
#include <string.h>

#include "broker/policy/redact/redact.h"
#include "broker/policy/saved/saved.h"
#include "common/scope.h"

enum form {
    FORM_TEXT,
    FORM_VARIABLE,
    FORM_PATH,       /* from /, ~ or a directory's $NAME */
    FORM_ANY_PATH,   /* or relative */
    FORM_NAMED_PATH, /* NAME=PATH */
    FORM_ASSIGNMENT, /* NAME=TEXT or NAME+=TEXT */
    FORM_FORMATTED,  /* FORMAT: PATH, which may be relative */
    FORM_SAVED,      /* likewise, in a format whose drafts can be checked */
    FORM_KEYS,       /* GLOB: WORD WORD */
    FORM_HOSTS,      /* the same, or the words alone */
    FORM_IN_CACHE,   /* $CACHE/NAME */
    FORM_LAYER,      /* PLACE=PATH, where PLACE is in the cache */
    FORM_USES,       /* PROGRAM: WORDS, WORDS */
};

static const struct {
    const char *name;
    enum form form;
} keys[] = {
#define KEY(key, name, form) {name, form},
    FACT_KEYS(KEY)
#undef KEY
};

static const char NAME_LETTERS[] =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZ_abcdefghijklmnopqrstuvwxyz0123456789";
static const char BLANKS[] = " \t";

static struct {
    struct strings texts;
    const struct fact *first[FACT_KEY_COUNT];
    struct fact *last[FACT_KEY_COUNT];
} known;

static bool is_variable(const char *text)
{
    return text[0] && !text[strspn(text, NAME_LETTERS)];
}

static bool is_anchored(const char *path)
{
    return path[0] == '/' || path[0] == '$' || (path[0] == '~' && (path[1] == '/' || !path[1]));
}

static bool is_in_cache(const char *path)
{
    return strncmp(path, "$CACHE/", strlen("$CACHE/")) == 0 && path[strlen(path) - 1] != '/' &&
           !strstr(path, "..");
}

/* Cuts `text` at the separator. */
static bool take_name(struct fact *fact, char *text, char separator)
{
    char *end = strchr(text, separator);
    if (!end || end == text)
        return false;
    fact->appends = end[-1] == '+';
    *(end - fact->appends) = '\0';
    fact->name = text;
    fact->value = end + 1 + strspn(end + 1, BLANKS);
    return true;
}

/* Returns what was expected, or NULL. */
static const char *take_value(struct fact *fact, enum form form, char *text)
{
    fact->value = text;
    switch (form) {
    case FORM_VARIABLE:
        return is_variable(text) ? NULL : "a variable's name";
    case FORM_PATH:
        return is_anchored(text) ? NULL : "a path that starts with /, ~/ or $";
    case FORM_NAMED_PATH:
        return take_name(fact, text, '=') && is_variable(fact->name) && is_anchored(fact->value)
                   ? NULL
                   : "NAME=PATH, with a path that starts with /, ~/ or $";
    case FORM_ASSIGNMENT:
        return take_name(fact, text, '=') && is_variable(fact->name) ? NULL : "NAME=VALUE";
    case FORM_FORMATTED:
        return take_name(fact, text, ':') && redact_knows(fact->name) && fact->value[0]
                   ? NULL
                   : "FORMAT: PATH, with a format that postern knows";
    case FORM_SAVED:
        return take_name(fact, text, ':') && saved_knows(fact->name) && fact->value[0]
                   ? NULL
                   : "FORMAT: PATH, with json, toml or text for the format";
    case FORM_HOSTS:
        fact->name = "*";
        (void)take_name(fact, text, ':');
        return fact->value[0] ? NULL : "HOST, or PROGRAM: HOST";
    case FORM_KEYS:
        return take_name(fact, text, ':') && fact->value[0] ? NULL : "NAME: WORD WORD";
    case FORM_IN_CACHE:
        return is_in_cache(text) ? NULL : "$CACHE/NAME";
    case FORM_LAYER:
        return take_name(fact, text, '=') && is_in_cache(fact->name) && is_anchored(fact->value)
                   ? NULL
                   : "$CACHE/NAME=PATH";
    case FORM_USES:
        return take_name(fact, text, ':') && fact->value[0] ? NULL : "PROGRAM: WORDS, WORDS";
    default:
        return text[0] ? NULL : "a value";
    }
}

static bool add_line(struct fact fact, char *line, struct failure *failure)
{
    size_t length = strcspn(line, BLANKS);
    char *value = line + length + strspn(line + length, BLANKS);
    line[length] = '\0';
    size_t key = 0;
    while (key < FACT_KEY_COUNT &&
           (keys[key].name[0] != line[0] || strcmp(keys[key].name, line) != 0))
        key++;
    if (key == FACT_KEY_COUNT)
        return failure_set(failure, "unknown key '%.80s'; man postern-profiles lists them", line);
    const char *expected = take_value(&fact, keys[key].form, value);
    if (expected)
        return failure_set(failure, "%s: expected %s", line, expected);
    struct fact *kept = memcpy(memory_new(sizeof fact), &fact, sizeof fact);
    *(known.last[key] ? &known.last[key]->next : &known.first[key]) = kept;
    known.last[key] = kept;
    return true;
}

static bool add_profile(const char *tool, const char *text, const char *origin,
                        struct failure *failure)
{
    char *rest = memory_copy(text);
    strings_add(&known.texts, rest);
    struct failure cause;
    for (unsigned number = 1; rest; number++) {
        char *line = rest;
        rest += strcspn(rest, "\r\n");
        size_t ending = strncmp(rest, "\r\n", 2) == 0 ? 2 : *rest != '\0';
        *rest = '\0';
        rest = ending ? rest + ending : NULL;
        line += strspn(line, BLANKS);
        for (size_t length = strlen(line); length && strchr(BLANKS, line[length - 1]);)
            line[--length] = '\0';
        if (line[0] && line[0] != '#' &&
            !add_line((struct fact){.tool = tool, .origin = origin, .line = number}, line, &cause))
            return failure_set(failure, "%s:%u: %s", origin, number, cause.message);
    }
    return true;
}

/* A mistake in one would leave a rule out, so no run may start with it. */
static void add_built_in(void)
{
    struct failure failure;
    for (const struct profile_text *profile = profiles_built_in; profile->tool; profile++)
        if (!add_profile(profile->tool, profile->text, profile->tool, &failure)) {
            (void)fprintf(stderr, "postern: the built-in profile %s\n", failure.message);
            abort();
        }
}

static const struct fact *skip_to(const struct fact *fact, const char *tool)
{
    while (fact && tool && strcmp(fact->tool, tool) != 0)
        fact = fact->next;
    return fact;
}

const struct fact *profiles_first(enum fact_key key, const char *tool)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, add_built_in);
    return skip_to(known.first[key], tool);
}

const struct fact *profiles_next(const struct fact *fact, const char *tool)
{
    return skip_to(fact->next, tool);
}

const char *profiles_value(enum fact_key key, const char *tool)
{
    const struct fact *fact = profiles_first(key, tool);
    return fact ? fact->value : NULL;
}

void profiles_words(enum fact_key key, const char *tool, const char *subject, struct strings *words)
{
    FOR_FACTS_OF (fact, key, tool) {
        const char *at = !subject || fnmatch(fact->name, subject, 0) == 0 ? fact->value : "";
        for (size_t length; (length = strcspn(at, BLANKS));
             at += length + strspn(at + length, BLANKS))
            strings_add(words, memory_copy_part(at, length));
    }
}

static const char *keep(const char *text)
{
    strings_add(&known.texts, memory_copy(text));
    return known.texts.items[known.texts.count - 1];
}

bool profiles_add(const char *tool, const char *text, const char *origin, struct failure *failure)
{
    (void)profiles_first(0, NULL);
    return add_profile(keep(tool), text, keep(origin), failure);
}

static bool is_declared(const char *path)
{
    size_t length = strcspn(path + 1, "/");
    FOR_FACTS (directory, FACT_DIRECTORY)
        if (strncmp(directory->name, path + 1, length) == 0 && !directory->name[length])
            return true;
    return false;
}

/* NULL if there is none. */
static const char *fault_of(enum fact_key key, const struct fact *fact)
{
    bool is_path = keys[key].form != FORM_TEXT && keys[key].form != FORM_ASSIGNMENT &&
                   keys[key].form != FORM_USES && keys[key].form != FORM_IN_CACHE &&
                   keys[key].form != FORM_KEYS;
    if (is_path && fact->value[0] == '$' && !is_declared(fact->value))
        return "no profile declares that $NAME with a directory line";
    if (key > FACT_AGENT_HOME && key <= FACT_AGENT_ARGUMENT &&
        !profiles_first(FACT_AGENT_HOME, fact->tool))
        return "this is for an agent, and the profile has no agent-home";
    return NULL;
}

bool profiles_check(struct failure *failure)
{
    for (enum fact_key key = 0; key < FACT_KEY_COUNT; key++)
        FOR_FACTS (fact, key)
            if (fault_of(key, fact))
                return failure_set(failure, "%s:%u: %s: %s", fact->origin, fact->line,
                                   keys[key].name, fault_of(key, fact));
    return true;
}
