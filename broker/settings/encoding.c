/* Windows editors add a byte order mark, and PowerShell's `>` writes UTF-16. */
#include "broker/settings/document.h"

#include <stdint.h>
#include <string.h>

#include "broker/record/buffer.h"
#include "common/memory.h"

static void add_character(struct buffer *out, uint32_t code)
{
    static const unsigned char leads[] = {0x00, 0xc0, 0xe0, 0xf0};
    size_t trailing = (size_t)(code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    char bytes[4];
    for (size_t i = trailing; i > 0; i--, code >>= 6)
        bytes[i] = (char)(0x80 | (code & 0x3f));
    bytes[0] = (char)(leads[trailing] | code);
    buffer_add_bytes(out, bytes, trailing + 1);
}

static uint32_t unit_at(const unsigned char *bytes, bool big_endian)
{
    return (uint32_t)bytes[!big_endian] << 8 | bytes[big_endian];
}

static char *from_utf16(const unsigned char *bytes, size_t size, bool big_endian)
{
    AUTO_BUFFER struct buffer out = {0};
    if (size % 2)
        return NULL;
    for (size_t i = 0; i < size; i += 2) {
        uint32_t code = unit_at(bytes + i, big_endian);
        uint32_t next = i + 2 < size ? unit_at(bytes + i + 2, big_endian) : 0;
        if ((code & 0xfc00) == 0xd800 && (next & 0xfc00) == 0xdc00) {
            code = 0x10000 + ((code & 0x3ff) << 10 | (next & 0x3ff));
            i += 2;
        }
        if (!code || (code >= 0xd800 && code <= 0xdfff))
            return NULL;
        if (i || code != 0xfeff)
            add_character(&out, code);
    }
    return buffer_take(&out);
}

char *encoding_to_utf8(const char *bytes, size_t size)
{
    /* With no mark, the first character gives it away: JSON starts with an ASCII one. */
    if (size >= 2 && (memcmp(bytes, "\xfe\xff", 2) == 0 || !bytes[0]))
        return from_utf16((const unsigned char *)bytes, size, true);
    if (size >= 2 && (memcmp(bytes, "\xff\xfe", 2) == 0 || !bytes[1]))
        return from_utf16((const unsigned char *)bytes, size, false);
    if (memchr(bytes, '\0', size))
        return NULL;
    size_t mark = size >= 3 && memcmp(bytes, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    return memory_copy_part(bytes + mark, size - mark);
}
