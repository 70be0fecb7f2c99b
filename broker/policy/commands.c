/* Command rules: 'PROGRAM [WORD...]'. */
#include "broker/policy/path_insert.h"

#include <string.h>

#include "common/path.h"
#include "common/scope.h"

enum {
    WORDS_MAX = 32
};

/* A program given by path stands for the file that it resolves to. */
static char *spell_program(struct policy *policy, const char *directory, const char *word)
{
    if (!strchr(word, '/'))
        return memory_copy(word);
    AUTO_FREE char *path = word[0] == '/'                ? memory_copy(word)
                           : strncmp(word, "~/", 2) == 0 ? path_join(policy->home, word + 2)
                                                         : path_join(directory, word);
    char *real = path_insert(policy, PATH_INERT, "/", path, "", "", NULL);
    return real ? real : scope_take((void *)&path);
}

bool commands_add(struct policy *policy, const struct rule *rule, const char *text,
                  struct failure *failure)
{
    AUTO_FREE char *value = memory_copy(rule->value);
    struct strings words = {0};
    char *rest = NULL;
    for (char *word = strtok_r(value, " \t\n", &rest); word; word = strtok_r(NULL, " \t\n", &rest))
        strings_add(&words,
                    words.count ? memory_copy(word) : spell_program(policy, rule->directory, word));
    if (!words.count || words.count > WORDS_MAX) {
        strings_clear(&words);
        return failure_set(failure, "expected a program and at most %d words", WORDS_MAX - 1);
    }
    policy->commands =
        memory_grow(policy->commands, policy->command_count, sizeof *policy->commands);
    policy->commands[policy->command_count++] = (struct command_rule){words, text};
    return true;
}

bool policy_has_command_rules(const struct policy *policy)
{
    return policy->command_count > 0;
}

static int compare_programs(const void *left, const void *right)
{
    const struct command_rule *rules[] = {left, right};
    return strcmp(rules[0]->words.items[0], rules[1]->words.items[0]);
}

void commands_sort(struct policy *policy)
{
    if (policy->command_count)
        qsort(policy->commands, policy->command_count, sizeof *policy->commands, compare_programs);
}

/* The words must come in order, with only options between them. Which options take a value is not
 * known, so both readings are followed: bit N is set while N words have matched. */
static bool words_match(char *const *words, size_t count, char *const *arguments)
{
    uint64_t positions = 1;
    uint64_t after_option = 0;
    for (; *arguments && !(positions >> count & 1); arguments++) {
        uint64_t next = after_option;
        for (size_t i = 0; i < count; i++)
            if ((positions >> i & 1) && strcmp(words[i], *arguments) == 0)
                next |= UINT64_C(2) << i;
        bool option = (*arguments)[0] == '-';
        after_option = option && !strchr(*arguments, '=') ? positions : 0;
        positions = option ? next | positions : next;
    }
    return positions >> count & 1;
}

static const struct command_rule *find_rule(const struct policy *policy, const char *program,
                                            char *const *arguments)
{
    const struct command_rule key = {.words.items = (char *[]){(char *)program}};
    const struct command_rule *rule =
        policy->command_count
            ? bsearch(&key, policy->commands, policy->command_count, sizeof key, compare_programs)
            : NULL;
    while (rule && rule > policy->commands && compare_programs(rule - 1, &key) == 0)
        rule--;
    for (; rule && rule < policy->commands + policy->command_count &&
           compare_programs(rule, &key) == 0;
         rule++)
        if (words_match(rule->words.items + 1, rule->words.count - 1, arguments))
            return rule;
    return NULL;
}

struct verdict commands_decide(const struct policy *policy, const struct question *question)
{
    struct verdict verdict = paths_decide_read(policy, question);
    if (!verdict.allowed)
        return verdict;
    const char *given = question->arguments[0];
    const char *const names[] = {question->path, path_last(question->path),
                                 path_last(question->name), path_last(given ? given : "")};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const struct command_rule *rule =
            find_rule(policy, names[i], question->arguments + (given != NULL));
        if (rule)
            return verdict_deny(rule->text, NULL);
    }
    return verdict_allow("no command rule matches");
}
