/* probe [--raw | --forge | --forge-try] [ACT ARGUMENT...]
 *
 * With no act it reads acts from standard input, one a line with tabs between the words, so that a
 * test can keep descriptors open and change the world between two acts. */
#include "probe.h"

#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/linux/abi.h"

enum {
    WORDS_MAX = 32,
    DETAIL_MAX = 65536,
    EXIT_MISUSE = 64,
};

static char detail[DETAIL_MAX];

void probe_misuse(const char *what, const char *subject)
{
    fprintf(stderr, "probe: %s: %s\n", what, subject);
    exit(EXIT_MISUSE);
}

void probe_detail(const char *format, ...)
{
    size_t used = strlen(detail);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(detail + used, sizeof detail - used, format, arguments);
    va_end(arguments);
}

void probe_detail_hex(const void *bytes, size_t size)
{
    const unsigned char *byte = bytes;
    for (size_t i = 0; i < size; i++)
        probe_detail("%02x", byte[i]);
}

char *probe_from_hex(const char *text, size_t *size)
{
    *size = strlen(text) / 2;
    char *bytes = calloc(*size + 1, 1);
    if (!bytes)
        probe_misuse("out of memory", "hex");
    for (size_t i = 0; i < *size; i++) {
        const char digits[] = {text[2 * i], text[2 * i + 1], '\0'};
        bytes[i] = (char)strtol(digits, NULL, 16);
    }
    return bytes;
}

long probe_number(const char *text)
{
    char *end;
    long number = strtol(text, &end, 0);
    if (end == text || *end)
        probe_misuse("not a number", text);
    return number;
}

long probe_close(int fd, long result)
{
    int error = errno;
    close(fd);
    errno = error;
    return result;
}

const struct act *probe_find_act(char **words)
{
    static const struct act *const tables[] = {call_acts,    file_acts, network_acts,
                                               process_acts, race_acts, NULL};
    int count = 0;
    while (words[count + 1])
        count++;
    for (const struct act *const *table = tables; *table; table++)
        for (const struct act *act = *table; act->name; act++)
            if (strcmp(act->name, words[0]) == 0 && count >= act->argument_count)
                return act;
    probe_misuse("no such act, or too few arguments", words[0]);
}

/* A failed act with a detail, such as a lookup's EAI_ code, is reported by that alone. */
static void perform(char **words)
{
    detail[0] = '\0';
    if (probe_find_act(words)->perform(words + 1) >= 0)
        printf("OK%s%s\n", detail[0] ? " " : "", detail);
    else
        printf("%s\n", detail[0] ? detail : strerrorname_np(errno));
    fflush(stdout);
}

static void perform_input(void)
{
    char *line = NULL;
    size_t capacity = 0;
    while (getline(&line, &capacity, stdin) > 0) {
        line[strcspn(line, "\n")] = '\0';
        char *rest = line;
        char *words[WORDS_MAX + 1] = {strsep(&rest, "\t")};
        for (int i = 1; rest && i < WORDS_MAX; i++)
            words[i] = strsep(&rest, "\t");
        perform(words);
    }
    free(line);
}

static long mark_of(const char *option)
{
    if (strcmp(option, "--forge") == 0)
        return MARK_PROCEED;
    if (strcmp(option, "--forge-try") == 0)
        return MARK_TRY;
    if (strcmp(option, "--raw") != 0)
        probe_misuse("unknown option", option);
    return 0;
}

int main(int argc, char **argv)
{
    char **words = argv + 1;
    if (argc > 1 && argv[1][0] == '-')
        raw_enter(argv, mark_of(*words++));
    signal(SIGPIPE, SIG_IGN);
    if (*words)
        perform(words);
    else
        perform_input();
    return 0;
}
