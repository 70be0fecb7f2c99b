/* An allocator that uses files and sockets under its lock, as one that logs or profiles does.
 * It aborts where a real one would deadlock. */
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    HEADER = 16
};

static atomic_flag busy;

static void log_allocation(void)
{
    mkdir("profile", 0755);
    int fd = open("profile/next", O_WRONLY | O_CREAT, 0644);
    if (fd < 0 || close(fd) != 0 || rename("profile/next", "profile/last") != 0 ||
        close(open("/proc/self/maps", O_RDONLY)) != 0 || close(socket(AF_INET, SOCK_DGRAM, 0)) != 0)
        abort();
}

static void *allocate(size_t size)
{
    if (atomic_flag_test_and_set(&busy))
        abort();
    log_allocation();
    char *block =
        mmap(NULL, HEADER + size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(block, &size, sizeof size);
    atomic_flag_clear(&busy);
    return block + HEADER;
}

void *malloc(size_t size)
{
    return allocate(size);
}

void *calloc(size_t nmemb, size_t size)
{
    return allocate(nmemb * size);
}

void *realloc(void *ptr, size_t size)
{
    size_t kept = ptr ? *(size_t *)((char *)ptr - HEADER) : 0;
    void *new = allocate(size);
    return kept ? memcpy(new, ptr, kept < size ? kept : size) : new;
}

void free(void *ptr)
{
    (void)ptr;
}

/* Runs before any library's constructor. */
static void allocate_early(void)
{
    allocate(1);
}

__attribute__((section(".preinit_array"), used)) static void (*const early)(void) = allocate_early;

int main(void)
{
    FILE *file = fopen("written", "w");
    return !file || fclose(file) != 0 || system("ls profile written") != 0;
}
