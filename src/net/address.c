#include "net/address.h"

#include <arpa/inet.h>
#include <stdio.h>

bool address_parse(Str ip, uint16_t port, SocketAddress *out) {
    bool bracketed = str_take_prefix(&ip, STR("["));
    char text[INET6_ADDRSTRLEN] = {0};
    if ((bracketed && !str_take_suffix(&ip, STR("]"))) || ip.len >= sizeof text ||
        str_find_char(ip, '\0') != STR_NPOS)
        return false;
    memcpy(text, str_chars(ip), ip.len);
    *out = (SocketAddress){.v4 = {.sin_family = AF_INET, .sin_port = htons(port)}};
    if (!bracketed && inet_pton(AF_INET, text, &out->v4.sin_addr) == 1)
        return true;
    *out = (SocketAddress){.v6 = {.sin6_family = AF_INET6, .sin6_port = htons(port)}};
    return inet_pton(AF_INET6, text, &out->v6.sin6_addr) == 1;
}

socklen_t address_size(const struct sockaddr *address) {
    return address->sa_family == AF_INET6 ? sizeof(struct sockaddr_in6)
                                          : sizeof(struct sockaddr_in);
}

uint16_t address_port(const SocketAddress *address) {
    return ntohs(address->any.sa_family == AF_INET6 ? address->v6.sin6_port : address->v4.sin_port);
}

void address_set_port(SocketAddress *address, uint16_t port) {
    if (address->any.sa_family == AF_INET6)
        address->v6.sin6_port = htons(port);
    else
        address->v4.sin_port = htons(port);
}

Str address_bytes(const SocketAddress *address) {
    if (address->any.sa_family == AF_INET6)
        return (Str){(const char *)&address->v6.sin6_addr, sizeof address->v6.sin6_addr};
    return (Str){(const char *)&address->v4.sin_addr, sizeof address->v4.sin_addr};
}

AddressText address_ip_text(const SocketAddress *address) {
    AddressText out = {{0}};
    inet_ntop(address->any.sa_family, address_bytes(address).ptr, out.text, sizeof out.text);
    return out;
}

AddressText address_text(const SocketAddress *address) {
    AddressText ip = address_ip_text(address), out;
    snprintf(out.text, sizeof out.text,
             address->any.sa_family == AF_INET6 ? "[%.46s]:%u" : "%.46s:%u", ip.text,
             (unsigned)address_port(address));
    return out;
}
