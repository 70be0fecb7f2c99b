/* Loads the plugin by its bare name, which only this program's own search path leads to. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

static long rounds;

static int call(void *library, const char *name, int number)
{
    return ((int (*)(int))dlsym(library, name))(number);
}

static void *load(void *unused)
{
    for (long round = 0; round < rounds; round++) {
        void *library = dlopen("libplugin.so", round % 2 ? RTLD_NOW : RTLD_LAZY);
        if (!library || call(library, "plugin_run", 2) != 4 || call(library, "twice", 3) != 6)
            abort();
        dlclose(library);
    }
    return unused;
}

/* Takes the number of rounds, and of threads. */
int main(int argc, char **argv)
{
    pthread_t threads[8];
    long count = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
    rounds = strtol(argv[1], NULL, 10);
    for (long i = 0; i < count; i++)
        pthread_create(&threads[i], NULL, load, NULL);
    for (long i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    /* From any caller but this program, "next" would begin somewhere else. */
    printf("%d\n", dlsym(RTLD_NEXT, "fopen") == dlsym(RTLD_DEFAULT, "fopen"));
    return 0;
}
