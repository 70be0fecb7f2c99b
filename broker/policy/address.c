#include "broker/policy/address.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>

#include "common/memory.h"

#define IPV4(a, b, c, d, prefix) \
    {{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff, a, b, c, d}}, 96 + (prefix)

static const struct {
    struct address block;
    unsigned prefix;
    enum address_class kind;
} special_blocks[] = {
    {IPV4(0, 0, 0, 0, 8), ADDRESS_UNSPECIFIED},
    {IPV4(127, 0, 0, 0, 8), ADDRESS_LOOPBACK},
    {IPV4(169, 254, 0, 0, 16), ADDRESS_LINK_LOCAL},
    {IPV4(224, 0, 0, 0, 4), ADDRESS_MULTICAST},
    {IPV4(255, 255, 255, 255, 32), ADDRESS_MULTICAST},
    {IPV4(10, 0, 0, 0, 8), ADDRESS_PRIVATE},
    {IPV4(100, 64, 0, 0, 10), ADDRESS_PRIVATE},
    {IPV4(172, 16, 0, 0, 12), ADDRESS_PRIVATE},
    {IPV4(192, 168, 0, 0, 16), ADDRESS_PRIVATE},
    {{{0}}, 128, ADDRESS_UNSPECIFIED},
    {{{[15] = 1}}, 128, ADDRESS_LOOPBACK},
    {{{0xfe, 0x80}}, 10, ADDRESS_LINK_LOCAL},
    {{{0xff}}, 8, ADDRESS_MULTICAST},
    {{{0xfc}}, 7, ADDRESS_PRIVATE},
    {{{0xfe, 0xc0}}, 10, ADDRESS_PRIVATE},
};

struct address address_from_ipv4(const void *four_bytes)
{
    struct address address = {{[10] = 0xff, [11] = 0xff}};
    memcpy(address.bytes + 12, four_bytes, 4);
    return address;
}

struct address address_loopback(bool ipv4)
{
    return ipv4 ? address_from_ipv4((uint8_t[]){127, 0, 0, 1}) : (struct address){{[15] = 1}};
}

bool address_parse(const char *text, struct address *address)
{
    struct in_addr ipv4;
    if (inet_pton(AF_INET, text, &ipv4) != 1)
        return inet_pton(AF_INET6, text, address->bytes) == 1;
    *address = address_from_ipv4(&ipv4);
    return true;
}

void address_format(struct address address, char text[ADDRESS_TEXT_SIZE])
{
    char bare[INET6_ADDRSTRLEN];
    if (address_is_ipv4(address))
        inet_ntop(AF_INET, address.bytes + 12, text, ADDRESS_TEXT_SIZE);
    else
        (void)snprintf(text, ADDRESS_TEXT_SIZE, "[%s]",
                       inet_ntop(AF_INET6, address.bytes, bare, sizeof bare));
}

bool address_is_ipv4(struct address address)
{
    static const uint8_t mapped[12] = {[10] = 0xff, [11] = 0xff};
    return memcmp(address.bytes, mapped, sizeof mapped) == 0;
}

bool address_equal(struct address left, struct address right)
{
    return memcmp(left.bytes, right.bytes, sizeof left.bytes) == 0;
}

bool address_in_block(struct address address, struct address block, unsigned prefix)
{
    unsigned whole = prefix / 8;
    unsigned rest = prefix % 8;
    return address_is_ipv4(address) == address_is_ipv4(block) &&
           memcmp(address.bytes, block.bytes, whole) == 0 &&
           (!rest || (address.bytes[whole] ^ block.bytes[whole]) >> (8 - rest) == 0);
}

enum address_class address_classify(struct address address)
{
    for (size_t i = 0; i < COUNT_OF(special_blocks); i++)
        if (address_in_block(address, special_blocks[i].block, special_blocks[i].prefix))
            return special_blocks[i].kind;
    return ADDRESS_PUBLIC;
}
