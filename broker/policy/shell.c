#include "broker/policy/shell.h"

#include <stdbool.h>
#include <string.h>

#include "common/memory.h"
#include "common/scope.h"

static const char NAME[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";

char *shell_take_word(const char **cursor)
{
    const char *in = *cursor;
    char *word = memory_new(strlen(in) + 1);
    char *out = word;
    for (char quote = 0; *in && (quote || !strchr(SHELL_SEPARATORS, *in)); in++) {
        if (*in == '\\' && quote != '\'' && in[1])
            *out++ = *++in;
        else if (quote ? *in == quote : *in == '\'' || *in == '"')
            quote = quote ? '\0' : *in;
        else
            *out++ = *in;
    }
    *cursor = in;
    return word;
}

char *shell_quoted(const char *text)
{
    char *word = memory_new(4 * strlen(text) + 3);
    char *out = stpcpy(word, "'");
    for (; *text; text++)
        out = stpcpy(out, *text == '\'' ? "'\\''" : (char[]){*text, '\0'});
    *out = '\'';
    return word;
}

char *shell_with_variables(const char *word)
{
    char *text = memory_copy("");
    while (*word) {
        bool braced = strncmp(word, "${", 2) == 0;
        size_t length = *word == '$' ? strspn(word + 1 + braced, NAME) : 0;
        AUTO_FREE char *name = memory_copy_part(word + 1 + braced, length);
        const char *value = length && (!braced || word[2 + length] == '}') ? getenv(name) : NULL;
        size_t size = value ? length + (braced ? 3 : 1) : 1 + strcspn(word + 1, "$");
        scope_replace(&text, value ? memory_format("%s%s", text, value)
                                   : memory_format("%s%.*s", text, (int)size, word));
        word += size;
    }
    return text;
}
