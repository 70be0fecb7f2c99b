/* The ways in which a program is likely to print a value. Percent-encoding is not among them, since
 * encoders disagree on what to escape: the stream undoes it instead. */
#include "broker/mask/automaton.h"

#include <ctype.h>
#include <string.h>

#include "broker/mask/base64.h"
#include "common/scope.h"

static void replace_all(char *text, size_t length, char from, char to)
{
    for (size_t i = 0; i < length; i++)
        if (text[i] == from)
            text[i] = to;
}

static char *copy_after(size_t gap, const struct secret *secret)
{
    char *copy = memory_new(gap + secret->length + 1);
    memcpy(copy + gap, secret->value, secret->length);
    return copy;
}

static void add_form_encoded(struct mask *mask, const struct secret *secret)
{
    AUTO_FREE char *text = copy_after(0, secret);
    replace_all(text, secret->length, ' ', '+');
    automaton_add(mask, text, secret->length);
}

static void add_lower_case(struct mask *mask, const struct secret *secret)
{
    AUTO_FREE char *text = copy_after(0, secret);
    for (size_t i = 0; i < secret->length; i++)
        text[i] = (char)tolower((unsigned char)text[i]);
    automaton_add(mask, text, secret->length);
}

static void add_json(struct mask *mask, const struct secret *secret, bool escapes_slash)
{
    static const char plain[] = "\"\\\n\r\t/";
    static const char escaped[] = "\"\\nrt/";
    AUTO_FREE char *text = memory_new(2 * secret->length);
    size_t length = 0;
    for (size_t i = 0; i < secret->length; i++) {
        const char *special =
            memchr(plain, secret->value[i], sizeof plain - (escapes_slash ? 1 : 2));
        if (special)
            text[length++] = '\\';
        text[length++] = *(special ? &escaped[special - plain] : &secret->value[i]);
    }
    automaton_add(mask, text, length);
}

/* The value lies `gap` bytes into a group of three. The digits that depend on it alone are a
 * spelling; so are those with the ending that they have when nothing, or only a newline, follows.
 */
static void add_base64(struct mask *mask, const struct secret *secret, size_t gap, bool newline)
{
    size_t end = gap + secret->length;
    AUTO_FREE char *bytes = copy_after(gap, secret);
    bytes[end] = '\n';
    AUTO_FREE char *text = base64_encode(bytes, end + newline);
    char *own = text + (gap * 4 + 2) / 3;
    for (int alphabet = 0; alphabet < 2; alphabet++) {
        automaton_add(mask, own, (size_t)(text + end * 4 / 3 - own));
        automaton_add(mask, own, strcspn(own, "="));
        automaton_add(mask, own, strlen(own));
        replace_all(own, strlen(own), '+', '-');
        replace_all(own, strlen(own), '/', '_');
    }
}

static void add_secret(struct mask *mask, const struct secret *secret)
{
    strings_add(&mask->markers, memory_format("[secret:%s]", secret->name));
    automaton_add(mask, secret->value, secret->length);
    add_form_encoded(mask, secret);
    add_lower_case(mask, secret);
    add_json(mask, secret, false);
    add_json(mask, secret, true);
    for (size_t gap = 0; gap < 3; gap++) {
        add_base64(mask, secret, gap, false);
        add_base64(mask, secret, gap, true);
    }
}

bool mask_can_hide(const struct secret *secret)
{
    size_t count = 0;
    for (size_t i = 0; i < secret->length; i++)
        count += !mask_is_break((unsigned char)secret->value[i]);
    return count >= MASK_LENGTH_MIN;
}

struct mask *mask_new(const struct secret *secrets, size_t count)
{
    struct mask *mask = NULL;
    for (size_t i = 0; i < count; i++) {
        if (!mask_can_hide(&secrets[i]))
            continue;
        if (!mask)
            mask = automaton_new();
        add_secret(mask, &secrets[i]);
    }
    if (mask)
        automaton_finish(mask);
    return mask;
}
