/* IP addresses as values. IPv4 is held in its IPv4-mapped form, so the two spellings of one
 * address cannot be told apart by any rule. */
#ifndef POSTERN_POLICY_ADDRESS_H
#define POSTERN_POLICY_ADDRESS_H

#include <stdbool.h>
#include <stdint.h>

struct address {
    uint8_t bytes[16];
};

struct endpoint {
    struct address address;
    uint16_t port;
    bool datagram;
};

enum address_class {
    ADDRESS_PUBLIC,
    ADDRESS_PRIVATE,
    ADDRESS_LOOPBACK,
    ADDRESS_LINK_LOCAL,
    ADDRESS_UNSPECIFIED,
    ADDRESS_MULTICAST,
};

enum {
    ADDRESS_TEXT_SIZE = 48
};

struct address address_from_ipv4(const void *four_bytes);
struct address address_loopback(bool ipv4);
/* Dotted quad or IPv6, without brackets. */
bool address_parse(const char *text, struct address *address);
/* IPv6 comes out in brackets. */
void address_format(struct address address, char text[ADDRESS_TEXT_SIZE]);

bool address_is_ipv4(struct address address);
bool address_equal(struct address left, struct address right);
/* `prefix` counts bits of the 16-byte form. A block never spans both families. */
bool address_in_block(struct address address, struct address block, unsigned prefix);
enum address_class address_classify(struct address address);

#endif
