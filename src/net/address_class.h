// net/address_class.h: tells public IP addresses from the kinds of internal ones, for a client that
// is told by strangers where to connect.
#pragma once

#include "data/scalar/ip.h"

typedef enum {
    ADDRESS_PUBLIC, // includes the ranges for documentation
    ADDRESS_LOOPBACK,
    ADDRESS_UNSPECIFIED,
    ADDRESS_LINK_LOCAL,
    ADDRESS_PRIVATE,
    ADDRESS_CARRIER_NAT,
    ADDRESS_UNIQUE_LOCAL,
    ADDRESS_MULTICAST,
    ADDRESS_RESERVED,
} AddressClass;

// A set of classes, as a bitwise OR of ADDRESS_BIT.
typedef unsigned AddressClassSet;
#define ADDRESS_BIT(address_class) (1u << (address_class))

// An IPv6 address that stands for an IPv4 address, as a mapped or a NAT64 one does, has the class
// of that IPv4 address.
AddressClass address_classify(const IpAddress *address);

// As in "a loopback address".
const char *address_class_text(AddressClass address_class);
