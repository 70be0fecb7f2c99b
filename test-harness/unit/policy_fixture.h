/* What the policy's tests share: a made-up machine in a scratch directory, and one policy about it.
 *
 * A path given to these functions starts from the scratch directory unless it is absolute. The home
 * is "home", and the workspace, where relative rules start, is "work".
 */
#ifndef POSTERN_TEST_POLICY_FIXTURE_H
#define POSTERN_TEST_POLICY_FIXTURE_H

#include "test-harness/unit/support.h"

#include "broker/policy/policy.h"

#define WORLD_TEST(test) cmocka_unit_test_setup_teardown(test, world_setup, world_teardown)

struct world {
    const char *root;
    struct layout layout;
    struct policy *policy;
    struct failure failure;
    struct strings texts;
    struct strings own;     /* what the run is said to have made */
    struct strings foreign; /* what is said to exist, besides the scratch directory's files */
};

struct flag {
    enum rule_kind kind;
    const char *value;
};

enum access {
    HIDDEN,
    READABLE,
    WRITABLE
};

struct path_case {
    const char *path;
    enum access access;
};

/* Lists end with a zeroed entry. */
#define FLAGS(...) ((const struct flag[]){__VA_ARGS__, {0}})
#define NO_FLAGS ((const struct flag[]){{0}})
#define PATHS(...) ((const struct path_case[]){__VA_ARGS__, {0}})

int world_setup(void **state);
int world_teardown(void **state);

/* These two return strings that last until teardown. */
const char *world_keep(struct world *world, char *owned);
const char *world_path(struct world *world, const char *path);

/* These make any missing parents. */
void world_directory(struct world *world, const char *path);
void world_file(struct world *world, const char *path, const char *text);
void world_symlink(struct world *world, const char *path, const char *target);
void world_workspace(struct world *world, const char *path);

void world_own(struct world *world, const char *path);
void world_foreign(struct world *world, const char *path);

/* Starts a policy in place of the last one. */
void world_begin(struct world *world);
bool world_add(struct world *world, struct flag flag);
void world_seal(struct world *world);
/* The three steps above, which must succeed. */
void world_load(struct world *world, const struct flag *flags);
/* Loading must fail, with `cause` in the message. */
void world_expect_refusal(struct world *world, const struct flag *flags, const char *cause);

struct verdict world_decide(struct world *world, struct question question);
struct verdict world_read(struct world *world, const char *path);
struct verdict world_change(struct world *world, const char *path, enum change change);
/* `given` is the path in the exec call, `real` its target, and `line` the arguments. */
struct verdict world_exec(struct world *world, const char *real, const char *given,
                          const char *line);
/* Reports every path that is wrong before it fails. */
void world_expect(struct world *world, const struct path_case *cases);

#endif
