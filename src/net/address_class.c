#include "net/address_class.h"

static const struct {
    IpAddress network;
    uint8_t bits, address_class;
} ranges[] = {
    {{{0}, 4}, 8, ADDRESS_UNSPECIFIED},
    {{{10}, 4}, 8, ADDRESS_PRIVATE},
    {{{100, 64}, 4}, 10, ADDRESS_CARRIER_NAT},
    {{{127}, 4}, 8, ADDRESS_LOOPBACK},
    {{{169, 254}, 4}, 16, ADDRESS_LINK_LOCAL},
    {{{172, 16}, 4}, 12, ADDRESS_PRIVATE},
    {{{192, 0, 0}, 4}, 24, ADDRESS_RESERVED},
    {{{192, 168}, 4}, 16, ADDRESS_PRIVATE},
    {{{198, 18}, 4}, 15, ADDRESS_RESERVED},
    {{{224}, 4}, 4, ADDRESS_MULTICAST},
    {{{240}, 4}, 4, ADDRESS_RESERVED}, // some clusters give these to pods
    {{{0}, 16}, 128, ADDRESS_UNSPECIFIED},
    {{{[15] = 1}, 16}, 128, ADDRESS_LOOPBACK},
    {{{0xFC}, 16}, 7, ADDRESS_UNIQUE_LOCAL},
    {{{0xFE, 0x80}, 16}, 10, ADDRESS_LINK_LOCAL},
    {{{0xFE, 0xC0}, 16}, 10, ADDRESS_UNIQUE_LOCAL}, // site-local, which those replaced
    {{{0xFF}, 16}, 8, ADDRESS_MULTICAST},
};

// The IPv6 ranges whose addresses hold an IPv4 address, and the byte at which that starts.
static const struct {
    IpAddress network;
    uint8_t bits, start;
} embeddings[] = {
    {{{[10] = 0xFF, 0xFF}, 16}, 96, 12},         // IPv4-mapped
    {{{0}, 16}, 96, 12},                         // IPv4-compatible
    {{{0, 0x64, 0xFF, 0x9B}, 16}, 96, 12},       // NAT64
    {{{0, 0x64, 0xFF, 0x9B, 0, 1}, 16}, 48, 12}, // NAT64 within one network
    {{{0x20, 0x02}, 16}, 16, 2},                 // 6to4
};

static AddressClass class_of_range(const IpAddress *address) {
    for (size_t i = 0; i < COUNT_OF(ranges); i++) {
        if (ip_share_prefix(address, &ranges[i].network, ranges[i].bits))
            return (AddressClass)ranges[i].address_class;
    }
    return ADDRESS_PUBLIC;
}

AddressClass address_classify(const IpAddress *address) {
    AddressClass own = class_of_range(address);
    for (size_t i = 0; own == ADDRESS_PUBLIC && i < COUNT_OF(embeddings); i++) {
        if (ip_share_prefix(address, &embeddings[i].network, embeddings[i].bits)) {
            IpAddress inner = {.len = 4};
            memcpy(inner.bytes, address->bytes + embeddings[i].start, inner.len);
            return class_of_range(&inner);
        }
    }
    return own;
}

const char *address_class_text(AddressClass address_class) {
    static const char *const texts[] = {
        [ADDRESS_PUBLIC] = "a public address",
        [ADDRESS_LOOPBACK] = "a loopback address",
        [ADDRESS_UNSPECIFIED] = "an unspecified address",
        [ADDRESS_LINK_LOCAL] = "a link-local address",
        [ADDRESS_PRIVATE] = "a private address",
        [ADDRESS_CARRIER_NAT] = "a carrier-grade NAT address",
        [ADDRESS_UNIQUE_LOCAL] = "a unique local address",
        [ADDRESS_MULTICAST] = "a multicast address",
        [ADDRESS_RESERVED] = "a reserved address",
    };
    return texts[address_class];
}
