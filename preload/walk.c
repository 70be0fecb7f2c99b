/* ftw and nftw. Signals wait while libc opens directories, but not during the program's callback,
 * which may take long or start other programs. */
#include "preload/preload.h"

typedef int visitor(const char *path, const void *status, int kind, void *position);
typedef int walker(const char *root, visitor *visit, int descriptors, int flags);

struct walk {
    visitor *visit;
    uint64_t mask;
};

static _Thread_local struct walk *current __attribute__((tls_model("initial-exec")));

static int visit_unheld(const char *path, const void *status, int kind, void *position)
{
    struct walk *walk = current;
    signals_release(walk->mask);
    int result = walk->visit(path, status, kind, position);
    walk->mask = signals_hold();
    current = walk;
    return result;
}

static int walk_held(walker *real, const char *root, visitor *visit, int descriptors, int flags)
{
    struct walk walk = {visit, signals_hold()};
    current = &walk;
    int result = real(root, visit_unheld, descriptors, flags);
    current = NULL;
    signals_release(walk.mask);
    return result;
}

HOOK(int, nftw, const char *root, visitor *visit, int descriptors, int flags)
{
    return walk_held(NEXT(nftw), root, visit, descriptors, flags);
}
HOOK_ALIAS(nftw64, nftw);

/* ftw and its callback each have one argument fewer, which neither side then reads. */
HOOK(int, ftw, const char *root, visitor *visit, int descriptors, int unused)
{
    return walk_held(NEXT(ftw), root, visit, descriptors, unused);
}
HOOK_ALIAS(ftw64, ftw);
