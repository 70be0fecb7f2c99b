/* Putting the wrappers in the way of every call that goes through the dynamic loader.
 *
 * A traced function's entry in its library's symbol table is changed to name the wrapper. The
 * loader then binds to the wrapper by itself, with its own rules for scopes and versions: lazily,
 * in libraries loaded later, and for dlsym. What it had bound already is changed by hand.
 *
 * That leaves noticing a new library that defines such a function. dlopen cannot be wrapped, since
 * it looks at who called it, and returns only after constructors have run. But the start-up code
 * that compilers put in a library calls __gmon_start__, if there is one, after relocation and
 * before any constructor. For libraries without that code, dlsym looks too.
 */
#include "preload/calls/calls.h"
#include "preload/calls/linux/image.h"
#include "preload/preload.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <sys/auxv.h>

/* One look through the loaded images. */
struct survey {
    unsigned long long loads; /* the loader's count, as of which all images are relocated */
    bool stale;
    bool redefined;
};

static struct function *functions;
static size_t function_count;
static _Atomic unsigned long long loads_surveyed;
static int (*real_dladdr)(const void *, Dl_info *);

uintptr_t binding_real_dlsym;
void binding_dlsym(void);
void binding_catch_up(void);

static bool redefine(const struct image *image, struct function *function)
{
    bool changed = false;
    for (ElfW(Sym) *symbol = NULL;
         (symbol = image_next_definition(image, function->signature.name, symbol));) {
        if (!image_holds(image, image->loaded->dlpi_addr + symbol->st_value))
            continue; /* it names a wrapper already */
        uintptr_t wrapper = wrapper_make(function, image_address(image, symbol));
        if (wrapper)
            image_redefine(image, symbol, wrapper);
        changed = true;
    }
    return changed;
}

/* Only libc's: another's, such as a sanitizer's, comes to it in the end. */
static bool redefine_dlsym(const struct image *image)
{
    bool changed = false;
    if (!image_holds(image, (uintptr_t)real_dladdr))
        return false;
    for (ElfW(Sym) *symbol = NULL; (symbol = image_next_definition(image, "dlsym", symbol));) {
        uintptr_t address = image_address(image, symbol);
        if (!binding_real_dlsym)
            binding_real_dlsym = address;
        if (address == binding_real_dlsym) {
            image_redefine(image, symbol, (uintptr_t)binding_dlsym);
            changed = true;
        }
    }
    return changed;
}

static int redefine_in(struct dl_phdr_info *loaded, size_t size, void *context)
{
    (void)size;
    struct survey *survey = context;
    struct image image;
    survey->stale = loaded->dlpi_adds != survey->loads;
    if (survey->stale || !image_open(&image, loaded) ||
        image_holds(&image, getauxval(AT_SYSINFO_EHDR)))
        return survey->stale;
    for (size_t i = 0; i < function_count; i++)
        survey->redefined |= redefine(&image, &functions[i]);
    survey->redefined |= redefine_dlsym(&image);
    return 0;
}

static uintptr_t choose_binding(const char *name, uintptr_t bound)
{
    if (bound && bound == binding_real_dlsym)
        return (uintptr_t)binding_dlsym;
    uintptr_t wrapper = wrapper_find(name, bound);
    return wrapper ? wrapper : bound;
}

static int rebind_in(struct dl_phdr_info *loaded, size_t size, void *context)
{
    (void)size;
    (void)context;
    struct image image;
    /* A libffi that is a library of its own is a part of the wrappers. */
    if (image_open(&image, loaded) && !image_holds(&image, (uintptr_t)rebind_in) &&
        !image_holds(&image, (uintptr_t)ffi_call))
        image_rebind(&image, choose_binding);
    return 0;
}

/* glibc holds its list's lock during a callback, so both passes see the same images, and only one
 * thread surveys at a time. musl does not, but never unloads. */
static int survey_all(struct dl_phdr_info *first, size_t size, void *context)
{
    (void)first;
    (void)size;
    static atomic_flag busy = ATOMIC_FLAG_INIT;
    struct survey *survey = context;
    if (atomic_flag_test_and_set(&busy))
        return 1;
    dl_iterate_phdr(redefine_in, survey);
    if (survey->redefined)
        dl_iterate_phdr(rebind_in, NULL);
    if (!survey->stale)
        loads_surveyed = survey->loads;
    atomic_flag_clear(&busy);
    return 1;
}

static int count_loads(struct dl_phdr_info *first, size_t size, void *context)
{
    (void)size;
    *(unsigned long long *)context = first->dlpi_adds;
    return 1;
}

/* Another thread's library is listed before it is relocated, and must not be touched until it is.
 * dladdr waits for any load that is under way. */
void binding_catch_up(void)
{
    int saved = errno;
    struct survey survey;
    do {
        survey = (struct survey){0};
        dl_iterate_phdr(count_loads, &survey.loads);
        if (survey.loads == loads_surveyed)
            break;
        if (real_dladdr)
            real_dladdr(NULL, &(Dl_info){0});
        dl_iterate_phdr(survey_all, &survey);
    } while (survey.stale);
    errno = saved;
}

HOOK(void, __gmon_start__, void)
{
    static bool started;
    if (!started) {
        void *_Atomic cache = NULL;
        started = true;
        loads_surveyed = ~0ULL;
        real_dladdr = (__typeof__(real_dladdr))next_symbol("dladdr", &cache);
        functions = functions_load(&function_count);
    }
    if (function_count)
        binding_catch_up();
}

/* For a libc whose start-up code does not call it. */
__attribute__((constructor)) static void start(void)
{
    hook___gmon_start__();
}

/* dlsym too looks at who called it, so it is jumped to. */
__asm__(".pushsection .text\n"
        ".globl binding_dlsym\n"
        ".hidden binding_dlsym\n"
        ".type binding_dlsym, %function\n"
        "binding_dlsym:\n"
#ifdef __x86_64__
        "    endbr64\n"
        "    push %rdi\n"
        "    push %rsi\n"
        "    push %rsi\n" /* for the stack's alignment */
        "    call binding_catch_up\n"
        "    pop %rsi\n"
        "    pop %rsi\n"
        "    pop %rdi\n"
        "    jmp *binding_real_dlsym(%rip)\n"
#else
        "    hint #34\n" /* bti c */
        "    stp x29, x30, [sp, #-32]!\n"
        "    stp x0, x1, [sp, #16]\n"
        "    bl binding_catch_up\n"
        "    ldp x0, x1, [sp, #16]\n"
        "    ldp x29, x30, [sp], #32\n"
        "    adrp x16, binding_real_dlsym\n"
        "    ldr x16, [x16, :lo12:binding_real_dlsym]\n"
        "    br x16\n"
#endif
        ".size binding_dlsym, . - binding_dlsym\n"
        ".popsection\n");
