/* The temporary names by which programs save a file: written beside it, then renamed over it. None
 * is a name that anything would read, and those left at the end of the run are removed. */
#include "broker/policy/model.h"

#include "broker/policy/glob.h"
#include "common/path.h"
#include "common/scope.h"

#define RANDOM "[A-Za-z0-9_]"
#define RANDOM_6 RANDOM RANDOM RANDOM RANDOM RANDOM RANDOM

/* What stands before and after the file's own name. None lets the run choose an extension freely.
 */
static const char *const affixes[][2] = {
    {"", ".lock"},
    {"", ".temp"},
    {"", ".new"},
    {"", ".bak"},
    {"", ".old"},
    {"", ".orig"},
    {"", ".part"},
    {"", "~"},
    {"", ".sw[a-px]"},
    {"", "." RANDOM_6},
    {"", ".tmp" RANDOM_6},
    {"", ".tmp." RANDOM_6},
    {"", ".*[0-9]"},
    {"", "___jb_*___"},
    {".", ".sw[a-px]"},
    {".", "." RANDOM_6},
    {".", ".*[0-9]"},
    {".#", ""},
    {"#", "#"},
};

/* sed, perl, vim, GLib, and the usual temporary-file functions. */
static const char *const unrelated[] = {
    "sed" RANDOM_6,
    "XX" RANDOM_6,
    "4913",
    ".goutputstream-" RANDOM_6,
    "tmp" RANDOM_6 RANDOM RANDOM,
    "tmp." RANDOM_6 RANDOM RANDOM RANDOM RANDOM,
    ".tmp" RANDOM_6,
    "*.tmp",
};

void scratch_add(struct policy *policy, const char *file, const char *text)
{
    AUTO_FREE char *directory = path_parent(file);
    AUTO_FREE char *name = glob_escape(path_last(file));
    for (size_t i = 0; i < COUNT_OF(affixes); i++) {
        AUTO_FREE char *pattern = memory_format("%s%s%s", affixes[i][0], name, affixes[i][1]);
        tree_insert(policy->paths, PATH_SCRATCH, directory, pattern, text);
    }
    for (size_t i = 0; i < COUNT_OF(unrelated); i++)
        tree_insert(policy->paths, PATH_SCRATCH, directory, unrelated[i], text);
}
