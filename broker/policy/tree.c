/* Matching walks the tree as an automaton: the states are the nodes that the path so far could
 * have reached, and a `**` node stays among them for good. */
#include "broker/policy/tree.h"

#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "broker/policy/glob.h"
#include "broker/policy/scratch.h"
#include "common/memory.h"

enum {
    STATES_MAX = 256,
    AFFIX_MAX = 63,
    REMEMBERED_PATH_SIZE = 256,
};

/* Sorted by name. */
struct children {
    struct tree **nodes;
    size_t count;
};

struct tree {
    char *name;
    size_t length;
    struct children literals;
    struct children patterns;
    /* Patterns that start or end in literal text are grouped under that text, whose node has only
     * `patterns`. Bit N of a mask says that some text is N bytes long. */
    struct children heads;
    struct children tails;
    uint64_t head_lengths;
    uint64_t tail_lengths;
    struct tree *any_depth;
    bool repeats; /* this is a `**` */

    const char **rules; /* one for each bit of `kinds`, in order */
    uint64_t kinds;
    uint64_t beneath;
    uint64_t wild;
    const char *way;
    const char *fixed_way;
    /* The rule that grants this file, and the first that grants one in this directory. Each file
     * has a score of temporary names, too many to enter. */
    const char *saved;
    const char *saved_within;
    uint64_t edition; /* of a root: no other tree, and no earlier state of this one, has had it */
};

struct states {
    const struct tree *nodes[STATES_MAX];
    size_t count;
};

struct tree *tree_new(void)
{
    return memory_new(sizeof(struct tree));
}

static void begin_edition(struct tree *tree)
{
    static _Atomic uint64_t editions;
    tree->edition = ++editions;
}

static void free_children(struct children *children)
{
    for (size_t i = 0; i < children->count; i++)
        tree_free(children->nodes[i]);
    free(children->nodes);
}

void tree_free(struct tree *tree)
{
    if (!tree)
        return;
    free_children(&tree->literals);
    free_children(&tree->patterns);
    free_children(&tree->heads);
    free_children(&tree->tails);
    tree_free(tree->any_depth);
    free(tree->rules);
    free(tree->name);
    free(tree);
}

bool tree_kind_denies(enum path_kind kind)
{
    return PATH_BIT(kind) &
           (PATH_BIT(PATH_DENY_WRITE) | PATH_BIT(PATH_DENY_READ) | PATH_BIT(PATH_CLOSED) |
            PATH_BIT(PATH_SECRET) | PATH_BIT(PATH_PROTECTED) | PATH_BIT(PATH_ANCHOR));
}

/* Stores where `name` is, or would go. */
static struct tree *find_child(const struct children *children, struct component name,
                               size_t *position)
{
    size_t low = 0;
    size_t high = children->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        struct tree *node = children->nodes[middle];
        int order = node->length == name.length  ? memcmp(node->name, name.text, name.length)
                    : node->length < name.length ? -1
                                                 : 1;
        if (order == 0)
            return node;
        if (order < 0)
            low = middle + 1;
        else
            high = middle;
    }
    *position = low;
    return NULL;
}

static struct tree *ensure_child(struct children *children, struct component name)
{
    size_t position = 0;
    struct tree *node = find_child(children, name, &position);
    if (node)
        return node;
    node = tree_new();
    node->name = memory_copy_part(name.text, name.length);
    node->length = name.length;
    children->nodes = memory_grow(children->nodes, children->count, sizeof(struct tree *));
    memmove(children->nodes + position + 1, children->nodes + position,
            (children->count++ - position) * sizeof(struct tree *));
    children->nodes[position] = node;
    return node;
}

static struct tree *ensure_group(struct tree *node, struct component pattern)
{
    size_t head = 0;
    size_t tail = 0;
    while (head < AFFIX_MAX && !strchr("*?[", pattern.text[head]))
        head++;
    while (tail < AFFIX_MAX && !strchr("*?[]", pattern.text[pattern.length - 1 - tail]))
        tail++;
    if (head > tail) {
        node->head_lengths |= UINT64_C(1) << head;
        return ensure_child(&node->heads, (struct component){pattern.text, head});
    }
    if (!tail)
        return node;
    node->tail_lengths |= UINT64_C(1) << tail;
    return ensure_child(&node->tails,
                        (struct component){pattern.text + pattern.length - tail, tail});
}

static struct tree *ensure_step(struct tree *node, struct component name, bool is_pattern)
{
    if (!is_pattern)
        return ensure_child(&node->literals, name);
    if (!path_component_is(name, "**"))
        return ensure_child(&ensure_group(node, name)->patterns, name);
    if (node->repeats)
        return node;
    if (!node->any_depth) {
        node->any_depth = tree_new();
        node->any_depth->repeats = true;
    }
    return node->any_depth;
}

static void mark_ancestor(struct tree *node, enum path_kind kind, const char *rule, bool fixed)
{
    node->beneath |= PATH_BIT(kind);
    /* Every directory lies on the way through a `**`; guarding those would forbid all symlinks. */
    if ((!tree_kind_denies(kind) && kind != PATH_GUARD) || node->repeats)
        return;
    if (!node->way)
        node->way = rule;
    if (fixed && kind != PATH_GUARD && !node->fixed_way)
        node->fixed_way = rule;
}

static size_t slot_of(const struct tree *node, enum path_kind kind)
{
    return (size_t)__builtin_popcountll(node->kinds & (PATH_BIT(kind) - 1));
}

void tree_insert(struct tree *tree, enum path_kind kind, const char *literal, const char *pattern,
                 const char *rule)
{
    struct component name;
    bool fixed = true;
    begin_edition(tree);
    while (path_next(&literal, &name)) {
        mark_ancestor(tree, kind, rule, fixed);
        tree = ensure_step(tree, name, false);
    }
    while (path_next(&pattern, &name)) {
        mark_ancestor(tree, kind, rule, fixed);
        fixed &= !glob_is_pattern(name);
        tree->wild |= fixed ? 0 : PATH_BIT(kind);
        tree = ensure_step(tree, name, glob_is_pattern(name));
    }
    if (tree->kinds & PATH_BIT(kind))
        return;
    size_t count = (size_t)__builtin_popcountll(tree->kinds);
    size_t slot = slot_of(tree, kind);
    tree->rules = memory_grow(tree->rules, count, sizeof(char *));
    memmove(tree->rules + slot + 1, tree->rules + slot, (count - slot) * sizeof(char *));
    tree->rules[slot] = rule;
    tree->kinds |= PATH_BIT(kind);
}

void tree_insert_saved(struct tree *tree, const char *file, const char *rule)
{
    struct tree *directory = tree;
    begin_edition(tree);
    for (struct component name; path_next(&file, &name);) {
        directory = tree;
        tree = ensure_step(tree, name, false);
    }
    if (!tree->saved)
        tree->saved = rule;
    if (!directory->saved_within)
        directory->saved_within = rule;
}

void tree_names_in(const struct tree *tree, const char *path, struct strings *names)
{
    size_t position;
    for (struct component name; tree && path_next(&path, &name);)
        tree = find_child(&tree->literals, name, &position);
    for (size_t i = 0; tree && i < tree->literals.count; i++)
        strings_add(names, memory_copy(tree->literals.nodes[i]->name));
}

struct tour {
    tree_visitor *visit;
    void *context;
    struct tree_step *steps;
    size_t capacity;
};

static void tour_node(struct tour *tour, const struct tree *node, size_t depth);

static void tour_children(struct tour *tour, const struct children *children, bool are_patterns,
                          size_t depth)
{
    for (size_t i = 0; i < children->count; i++) {
        tour->steps[depth] = (struct tree_step){children->nodes[i]->name, are_patterns};
        tour_node(tour, children->nodes[i], depth + 1);
    }
}

static void tour_node(struct tour *tour, const struct tree *node, size_t depth)
{
    if (depth == tour->capacity)
        tour->steps = memory_grow(tour->steps, tour->capacity++, sizeof *tour->steps);
    for (enum path_kind kind = 0; kind < PATH_KINDS; kind++)
        if (node->kinds & PATH_BIT(kind))
            tour->visit(tour->context, kind, tour->steps, depth, node->rules[slot_of(node, kind)]);
    tour_children(tour, &node->literals, false, depth);
    tour_children(tour, &node->patterns, true, depth);
    for (size_t i = 0; i < node->heads.count; i++)
        tour_children(tour, &node->heads.nodes[i]->patterns, true, depth);
    for (size_t i = 0; i < node->tails.count; i++)
        tour_children(tour, &node->tails.nodes[i]->patterns, true, depth);
    if (node->any_depth)
        tour_children(tour, &(struct children){&(struct tree *){node->any_depth}, 1}, true, depth);
}

void tree_visit(const struct tree *tree, tree_visitor *visit, void *context)
{
    struct tour tour = {.visit = visit, .context = context};
    tour_node(&tour, tree, 0);
    free(tour.steps);
}

static void enter(struct states *states, const struct tree *node, struct path_match *match)
{
    /* Only a `**` can be reached twice in one step: from its parent, and from itself. */
    for (size_t i = 0; node->repeats && i < states->count; i++)
        if (states->nodes[i] == node)
            return;
    if (states->count == STATES_MAX) {
        match->overflow = true;
        return;
    }
    states->nodes[states->count++] = node;
    if (node->any_depth)
        enter(states, node->any_depth, match);
}

static void enter_matching(const struct tree *group, struct component name, struct states *to,
                           struct path_match *match)
{
    for (size_t i = 0; group && i < group->patterns.count; i++) {
        const struct tree *child = group->patterns.nodes[i];
        if (glob_matches((struct component){child->name, child->length}, name))
            enter(to, child, match);
    }
}

static void enter_patterns(const struct tree *node, struct component name, struct states *to,
                           struct path_match *match)
{
    size_t position;
    enter_matching(node, name, to, match);
    for (uint64_t lengths = node->head_lengths | node->tail_lengths; lengths;
         lengths &= lengths - 1) {
        size_t length = (size_t)__builtin_ctzll(lengths);
        if (length > name.length)
            return;
        struct component head = {name.text, length};
        struct component tail = {name.text + name.length - length, length};
        enter_matching(find_child(&node->heads, head, &position), name, to, match);
        enter_matching(find_child(&node->tails, tail, &position), name, to, match);
    }
}

static void advance(const struct states *from, struct component name, struct states *to,
                    struct path_match *match)
{
    to->count = 0;
    for (size_t i = 0; i < from->count; i++) {
        const struct tree *node = from->nodes[i];
        size_t position;
        const struct tree *child = find_child(&node->literals, name, &position);
        if (child)
            enter(to, child, match);
        if (node->repeats)
            enter(to, node, match);
        enter_patterns(node, name, to, match);
    }
}

static void collect_rules(const struct tree *node, const char *path, size_t length,
                          const struct tree_exemption *exemption, struct path_match *match)
{
    for (uint64_t kinds = node->kinds; kinds; kinds &= kinds - 1) {
        enum path_kind kind = (enum path_kind)__builtin_ctzll(kinds);
        if (kind == PATH_GIT_POINTER && path[length])
            continue;
        match->exemptible |= kind >= PATH_GIT_CODE;
        if (kind >= PATH_GIT_CODE && exemption &&
            exemption->applies(exemption->context, kind, path, length))
            continue;
        match->rule[kind] = node->rules[slot_of(node, kind)];
        match->depth[kind] = match->path_depth;
    }
}

static void collect_prospects(const struct tree *node, struct path_match *match)
{
    match->beneath |= node->beneath;
    match->wild |= node->wild;
    if (node->repeats)
        match->unbounded |= node->beneath;
    if (!match->way)
        match->way = node->way;
    if (!match->fixed_way)
        match->fixed_way = node->fixed_way;
}

static const char *find_saved(const void *directory, struct component file)
{
    size_t position;
    const struct tree *node =
        find_child(&((const struct tree *)directory)->literals, file, &position);
    return node ? node->saved : NULL;
}

static void collect_scratch(const struct tree *directory, struct component name,
                            struct path_match *match)
{
    if (!directory->saved_within)
        return;
    const char *rule = scratch_find_file(name, find_saved, directory);
    if (rule || scratch_is_generic(name)) {
        match->rule[PATH_SCRATCH] = rule ? rule : directory->saved_within;
        match->depth[PATH_SCRATCH] = match->path_depth;
    }
}

static void unprotect(struct path_match *match, enum path_kind kind)
{
    if (!match->rule[PATH_UNPROTECTED] || match->depth[PATH_UNPROTECTED] < match->depth[kind])
        return;
    match->rule[kind] = NULL;
    match->depth[kind] = 0;
}

static void walk(const struct tree *tree, const char *path, const struct tree_exemption *exemption,
                 struct path_match *match)
{
    struct states buffers[2];
    struct states *states = &buffers[0];
    *match = (struct path_match){0};
    states->count = 0;
    enter(states, tree, match);

    const char *last_name = path_last_component(path).text;
    const char *cursor = path;
    for (;;) {
        for (size_t i = 0; i < states->count; i++)
            collect_rules(states->nodes[i], path, (size_t)(cursor - path), exemption, match);
        struct component name;
        if (!path_next(&cursor, &name))
            break;
        match->writable_above = match->rule[PATH_WRITABLE];
        struct states *next = &buffers[++match->path_depth % 2];
        for (size_t i = 0; name.text == last_name && i < states->count; i++)
            collect_scratch(states->nodes[i], name, match);
        advance(states, name, next, match);
        states = next;
    }
    for (size_t i = 0; i < states->count; i++)
        collect_prospects(states->nodes[i], match);
    unprotect(match, PATH_PROTECTED);
    unprotect(match, PATH_TOOL_CONFIG);
}

/* One call asks half a dozen questions about its path, so each thread keeps its last answer. */
void tree_match(const struct tree *tree, const char *path, const struct tree_exemption *exemption,
                struct path_match *match)
{
    static _Thread_local struct {
        uint64_t edition;
        char path[REMEMBERED_PATH_SIZE];
        struct path_match match;
    } last;
    if (!tree->edition) {
        *match = (struct path_match){0};
        return;
    }
    if (last.edition == tree->edition && strcmp(last.path, path) == 0) {
        *match = last.match;
        return;
    }
    walk(tree, path, exemption, match);
    size_t size = strlen(path) + 1;
    if (match->exemptible || size > sizeof last.path)
        return;
    last.edition = tree->edition;
    last.match = *match;
    memcpy(last.path, path, size);
}
