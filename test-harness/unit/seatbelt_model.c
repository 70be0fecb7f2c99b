#include "test-harness/unit/seatbelt_model.h"

#include <regex.h>
#include <string.h>

#include "common/path.h"
#include "common/scope.h"
#include "test-harness/unit/policy_fixture.h"

/* A list, a symbol or a string. */
struct model {
    struct model *first, *next;
    char *text;
    regex_t *regex;
};

static char *read_string(const char **cursor)
{
    char text[1024];
    size_t length = 0;
    const char *at = *cursor + 1;
    for (; *at != '"'; at++) {
        assert_true((unsigned char)*at >= ' ' && length < sizeof text);
        if (at[0] == '\\' && at[1] == 'x') {
            text[length++] = (char)strtol((char[]){at[2], at[3], '\0'}, NULL, 16);
            at += 3;
            continue;
        }
        if (*at == '\\')
            assert_non_null(strchr("\"\\", *++at));
        text[length++] = *at;
    }
    *cursor = at + 1;
    return memory_copy_part(text, length);
}

static bool is(const struct model *list, const char *head)
{
    return list->first && strcmp(list->first->text, head) == 0;
}

static struct model *read_items(const char **cursor, char end);

static struct model *read_item(const char **cursor)
{
    struct model *item = memory_new(sizeof *item);
    if (**cursor == '"') {
        item->text = read_string(cursor);
    } else if (**cursor == '(') {
        ++*cursor;
        item->first = read_items(cursor, ')');
        ++*cursor;
    } else {
        size_t length = strcspn(*cursor, " \n()\";");
        assert_true(length > 0);
        item->text = memory_copy_part(*cursor, length);
        *cursor += length;
    }
    if (is(item, "regex")) {
        item->regex = memory_new(sizeof *item->regex);
        assert_int_equal(regcomp(item->regex, item->first->next->text, REG_EXTENDED | REG_NOSUB),
                         0);
    }
    return item;
}

static struct model *read_items(const char **cursor, char end)
{
    struct model *first = NULL;
    struct model **tail = &first;
    while (*cursor += strspn(*cursor, " \n"), **cursor != end) {
        if (**cursor == ';') {
            *cursor += strcspn(*cursor, "\n");
        } else {
            *tail = read_item(cursor);
            tail = &(*tail)->next;
        }
    }
    return first;
}

struct model *model_read(const char *profile)
{
    struct model *model = read_items(&profile, '\0');
    assert_true(model && is(model, "version"));
    for (const struct model *rule = model ? model->next : NULL; rule; rule = rule->next)
        assert_true(is(rule, "allow") || is(rule, "deny"));
    return model;
}

void model_free(struct model *model)
{
    while (model) {
        AUTO_FREE struct model *item = model;
        model = item->next;
        model_free(item->first);
        if (item->regex)
            regfree(item->regex);
        free(item->regex);
        free(item->text);
    }
}

static bool holds(const struct model *filter, const struct model_act *act)
{
    const struct model *argument = filter->first->next;
    if (filter->regex)
        return regexec(filter->regex, act->path, 0, NULL, 0) == 0;
    if (is(filter, "subpath"))
        return path_within(act->path, argument->text);
    if (is(filter, "literal") || is(filter, "socket-option-level"))
        return strcmp(act->path, argument->text) == 0;
    if (is(filter, "vnode-type") || is(filter, "socket-option-name")) {
        while (argument && strcmp(act->type, argument->text) != 0)
            argument = argument->next;
        return argument;
    }
    if (is(filter, "require-not"))
        return !holds(argument, act);
    if (is(filter, "extension") || is(filter, "remote"))
        return false;
    bool all = is(filter, "require-all");
    assert_true(all || is(filter, "require-any"));
    for (; argument; argument = argument->next)
        if (holds(argument, act) != all)
            return !all;
    return all;
}

enum closeness {
    UNNAMED,
    BY_DEFAULT,
    BY_FAMILY,
    BY_NAME
};

static enum closeness closeness_of(const char *name, const char *operation)
{
    size_t stem = strcspn(name, "*");
    return strcmp(name, operation) == 0                        ? BY_NAME
           : name[stem] && strncmp(name, operation, stem) == 0 ? BY_FAMILY
           : strcmp(name, "default") == 0                      ? BY_DEFAULT
                                                               : UNNAMED;
}

static enum closeness applies(const struct model *rule, const struct model_act *act)
{
    enum closeness closest = UNNAMED;
    const struct model *item = rule->first->next;
    for (; item && item->text; item = item->next)
        if (closeness_of(item->text, act->operation) > closest)
            closest = closeness_of(item->text, act->operation);
    if (!item || !closest)
        return closest;
    for (; item; item = item->next)
        if (holds(item, act))
            return closest;
    return UNNAMED;
}

bool model_allows(const struct model *model, struct model_act act)
{
    bool by_order = false;
    bool by_closeness = false;
    enum closeness closest = UNNAMED;
    for (const struct model *rule = model->next; rule; rule = rule->next) {
        enum closeness closeness = applies(rule, &act);
        if (closeness)
            by_order = is(rule, "allow");
        if (closeness && closeness >= closest) {
            closest = closeness;
            by_closeness = by_order;
        }
    }
    assert_true(closest);
    assert_int_equal(by_order, by_closeness);
    return by_order;
}
