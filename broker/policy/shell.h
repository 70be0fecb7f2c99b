/* Enough of the shell's syntax to find the files that a command line names. Each allocates. */
#ifndef POSTERN_POLICY_SHELL_H
#define POSTERN_POLICY_SHELL_H

#define SHELL_SEPARATORS " \t\n;&|()<>`"

/* One word as the shell delimits it, without its quotes. Moves the cursor past it. */
char *shell_take_word(const char **cursor);
/* With each $NAME and ${NAME} that is set replaced by its value. */
char *shell_with_variables(const char *word);
char *shell_quoted(const char *text);

#endif
