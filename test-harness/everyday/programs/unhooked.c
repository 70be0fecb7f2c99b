/* Linked statically, this starts a command without the preload. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    if (argc < 2)
        return 2;
    unsetenv("LD_PRELOAD");
    execvp(argv[1], argv + 1);
    perror(argv[1]);
    return 127;
}
