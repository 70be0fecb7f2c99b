/* Writes a file, and loses 77 bytes if it is given an argument. */
#include <stdio.h>
#include <stdlib.h>

static void *volatile block;

static void finish(int lose)
{
    for (int i = 0; i < 10; i++) {
        block = malloc(77);
        if (!lose || i > 0)
            free(block);
    }
    block = NULL;
}

int main(int argc, char **argv)
{
    FILE *file = fopen("written", "w");
    finish(argc > 1);
    return !file || fputs(argv[0], file) < 0 || fclose(file) != 0;
}
