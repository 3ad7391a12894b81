// cel/lib/network.c: Kubernetes' IP and CIDR libraries.
#include "base/number.h"
#include "base/utf8.h"
#include "cel/lib/costs.h"
#include "cel/lib/opaque.h"
#include "cel/libraries.h"
#include "data/scalar/ip.h"

#define BAD_CIDR "network address parse error during conversion from string: "

// A CIDR, or an IP address, which is stored as a network of one address.
typedef struct {
    const CelType *type;
    IpAddress address;
    unsigned bits;
} Network;

static const CelType ip_type, cidr_type;

static const Network *network_of(Value value) {
    return value.ptr;
}

static Value network_value(CelEval *eval, const CelType *type, IpAddress address, unsigned bits) {
    return cel_opaque_copy(eval->arena, &(Network){type, address, bits}, sizeof(Network));
}

static Value ip_value(CelEval *eval, IpAddress address) {
    return network_value(eval, &ip_type, address, 8u * address.len);
}

static Value equal(CelEval *eval, Value self, Value other) {
    (void)eval;
    const Network *a = network_of(self), *b = cel_opaque_as(other, a->type);
    if (!b)
        return cel_no_overload();
    return value_bool(a->bits == b->bits && ip_share_prefix(&a->address, &b->address, 128));
}

static void write_network(Buf *out, Value self) {
    const Network *network = network_of(self);
    ip_write(out, &network->address);
    if (network->type == &cidr_type)
        buf_printf(out, "/%u", network->bits);
}

static uint64_t prefix_bytes(Value self) {
    return (((const Network *)self.ptr)->bits + 7) / 8;
}

static const CelType ip_type = {CEL_KIND_OPAQUE,
                                "net.IP",
                                .equal = equal,
                                .write = write_network,
                                .cost_size = prefix_bytes,
                                .go_name = "cel.IP",
                                .go_wrapped = "netip.Addr"};
static const CelType cidr_type = {CEL_KIND_OPAQUE,
                                  "net.CIDR",
                                  .equal = equal,
                                  .write = write_network,
                                  .cost_size = prefix_bytes,
                                  .go_name = "cel.CIDR",
                                  .go_wrapped = "netip.Prefix"};

static Value to_string(CelEval *eval, const Value *args) {
    Buf text = buf_in(eval->arena);
    write_network(&text, args[0]);
    return value_string(buf_str(&text));
}

static bool is_allowed(const IpParse *parse) {
    return !parse->problem && !parse->has_zone && !ip_is_mapped(&parse->address);
}

static Str parse_problem(CelEval *eval, Str text, const IpParse *parse) {
    Buf problem = buf_in(eval->arena);
    ip_add_problem(&problem, text, parse);
    return buf_str(&problem);
}

static Value to_ip(CelEval *eval, const Value *args) {
    Str text = value_str(args[0]);
    IpParse parse = ip_parse(text);
    if (is_allowed(&parse))
        return ip_value(eval, parse.address);
    Str quoted = utf8_quoted(eval->arena, text);
    if (parse.problem) {
        Str problem = parse_problem(eval, text, &parse);
        return cel_error(eval, "IP Address %.*s parse error during conversion from string: %.*s",
                         STR_ARG(quoted), STR_ARG(problem));
    }
    if (parse.has_zone)
        return cel_error(eval, "IP address %.*s with zone value is not allowed", STR_ARG(quoted));
    return cel_error(eval, "IPv4-mapped IPv6 address %.*s is not allowed", STR_ARG(quoted));
}

static Value is_ip(CelEval *eval, const Value *args) {
    (void)eval;
    IpParse parse = ip_parse(value_str(args[0]));
    return value_bool(is_allowed(&parse));
}

static Value is_canonical(CelEval *eval, const Value *args) {
    Value ip = to_ip(eval, args);
    if (ip.kind != VALUE_OPAQUE)
        return ip;
    return value_bool(str_eq(value_str(to_string(eval, &ip)), value_str(args[0])));
}

// Parses "address/length". Returns the error message, or the empty string on success.
static Str read_prefix(CelEval *eval, Str text, IpAddress *address, int64_t *bits) {
    size_t slash = str_find_last_char(text, '/');
    if (slash == STR_NPOS)
        return STR("no '/'");
    Str host = str_slice(text, 0, slash), length = str_skip(text, slash + 1);
    IpParse parse = ip_parse(host);
    if (parse.problem)
        return parse_problem(eval, host, &parse);
    if (parse.has_zone)
        return STR("IPv6 zones cannot be present in a prefix");
    if ((length.len > 1 && length.ptr[0] < '1') || !number_parse_int(length, 10, bits))
        return str_concat(eval->arena, STR("bad bits after slash: "),
                          utf8_quoted(eval->arena, length));
    *address = parse.address;
    return *bits > 8 * address->len ? STR("prefix length out of range") : STR("");
}

static Value to_cidr(CelEval *eval, const Value *args) {
    Str text = value_str(args[0]);
    IpAddress address = {0};
    int64_t bits = 0;
    Str problem = read_prefix(eval, text, &address, &bits);
    if (problem.len == 0 && !ip_is_mapped(&address))
        return network_value(eval, &cidr_type, address, (unsigned)bits);
    Str quoted = utf8_quoted(eval->arena, text);
    if (problem.len == 0)
        return cel_error(eval, BAD_CIDR "IPv4-mapped IPv6 address %.*s is not allowed",
                         STR_ARG(quoted));
    return cel_error(eval, BAD_CIDR BAD_CIDR "netip.ParsePrefix(%.*s): %.*s", STR_ARG(quoted),
                     STR_ARG(problem));
}

static Value is_cidr(CelEval *eval, const Value *args) {
    return value_bool(to_cidr(eval, args).kind == VALUE_OPAQUE);
}

static Value family(CelEval *eval, const Value *args) {
    (void)eval;
    return value_int(network_of(args[0])->address.len == 4 ? 4 : 6);
}

static bool holds(const Network *outer, const Network *inner) {
    return outer->bits <= inner->bits &&
           ip_share_prefix(&outer->address, &inner->address, outer->bits);
}

// A class of addresses: its IPv4 range, then its IPv6 range.
typedef Network Ranges[2];
static const Ranges unspecified = {{NULL, {{0}, 4}, 32}, {NULL, {{0}, 16}, 128}};
static const Ranges loopback = {{NULL, {{127}, 4}, 8}, {NULL, {{[15] = 1}, 16}, 128}};
static const Ranges link_local = {{NULL, {{169, 254}, 4}, 16}, {NULL, {{0xFE, 0x80}, 16}, 10}};
static const Ranges multicast = {{NULL, {{224}, 4}, 4}, {NULL, {{0xFF}, 16}, 8}};
static const Network broadcast = {NULL, {{255, 255, 255, 255}, 4}, 32};

static bool is_in(const Ranges ranges, Value ip) {
    return holds(&ranges[0], network_of(ip)) || holds(&ranges[1], network_of(ip));
}

static Value is_unspecified(CelEval *eval, const Value *args) {
    (void)eval;
    return value_bool(is_in(unspecified, args[0]));
}

static Value is_loopback(CelEval *eval, const Value *args) {
    (void)eval;
    return value_bool(is_in(loopback, args[0]));
}

static Value is_link_local_unicast(CelEval *eval, const Value *args) {
    (void)eval;
    return value_bool(is_in(link_local, args[0]));
}

static Value is_link_local_multicast(CelEval *eval, const Value *args) {
    (void)eval;
    const IpAddress *ip = &network_of(args[0])->address;
    if (ip->len == 4)
        return value_bool(ip->bytes[0] == 224 && ip->bytes[1] == 0 && ip->bytes[2] == 0);
    return value_bool(ip->bytes[0] == 0xFF && (ip->bytes[1] & 0x0F) == 2);
}

static Value is_global_unicast(CelEval *eval, const Value *args) {
    (void)eval;
    Value ip = args[0];
    return value_bool(!is_in(unspecified, ip) && !is_in(loopback, ip) && !is_in(link_local, ip) &&
                      !is_in(multicast, ip) && !holds(&broadcast, network_of(ip)));
}

static Value contains(CelEval *eval, const Value *args) {
    (void)eval;
    return value_bool(holds(network_of(args[0]), network_of(args[1])));
}

static Value contains_ip_text(CelEval *eval, const Value *args) {
    Value ip = to_ip(eval, args + 1);
    return ip.kind == VALUE_OPAQUE ? contains(eval, (Value[]){args[0], ip}) : cel_no_overload();
}

static Value contains_cidr_text(CelEval *eval, const Value *args) {
    Value cidr = to_cidr(eval, args + 1);
    return cidr.kind == VALUE_OPAQUE ? contains(eval, (Value[]){args[0], cidr}) : cidr;
}

static Value address_of(CelEval *eval, const Value *args) {
    return ip_value(eval, network_of(args[0])->address);
}

static Value masked(CelEval *eval, const Value *args) {
    const Network *cidr = network_of(args[0]);
    return network_value(eval, &cidr_type, ip_masked(&cidr->address, cidr->bits), cidr->bits);
}

static Value prefix_length(CelEval *eval, const Value *args) {
    (void)eval;
    return value_int(network_of(args[0])->bits);
}

static uint64_t contains_cidr_cost(const Value *args, size_t count) {
    return cel_cost_scan_twice(args, count) + cel_cost_scan(args, count) + 1;
}

static uint64_t contains_ip_text_cost(const Value *args, size_t count) {
    return cel_cost_scan_twice(args, count) + cel_cost_scan(args + 1, 1);
}

static uint64_t contains_cidr_text_cost(const Value *args, size_t count) {
    return contains_cidr_cost(args, count) + cel_cost_scan(args + 1, 1);
}

#define IP (&ip_type)
#define CIDR (&cidr_type)

// clang-format off
static const CelOverload overloads[] = {
    {"ip", CEL_GLOBAL, {CEL_STRING}, IP, to_ip, cel_cost_scan, .since = 30,
     .doc = "Parses an IP address. As a method, gives the address of a CIDR as it was written.",
     .example = "cidr('10.1.2.3/8').ip() == ip('10.1.2.3')"},
    {"ip", CEL_METHOD, {CIDR}, IP, address_of, .since = 30},
    {"isIP", CEL_GLOBAL, {CEL_STRING}, CEL_BOOL, is_ip, cel_cost_scan, .since = 30,
     .doc = "Whether the string is an IP address.",
     .example = "isIP('::1') && !isIP('10.0.0.01')"},
    {"ip.isCanonical", CEL_GLOBAL, {CEL_STRING}, CEL_BOOL, is_canonical, cel_cost_scan_twice,
     .since = 30,
     .doc = "Whether an address is written in its canonical form, which is the shortest and in "
            "lower case.",
     .example = "!ip.isCanonical('2001:DB8::1')"},
    {"string", CEL_GLOBAL, {IP}, CEL_STRING, to_string, .since = 30,
     .doc = "The address or CIDR in its canonical form.",
     .example = "string(ip('2001:db8:0:0:0:0:0:1')) == '2001:db8::1'"},
    {"string", CEL_GLOBAL, {CIDR}, CEL_STRING, to_string, .since = 30},
    {"family", CEL_METHOD, {IP}, CEL_INT, family, .since = 30,
     .doc = "The IP version of the address: 4 or 6.",
     .example = "ip('::1').family() == 6"},
    {"isUnspecified", CEL_METHOD, {IP}, CEL_BOOL, is_unspecified, .since = 30,
     .doc = "Whether the address is `0.0.0.0` or `::`.",
     .example = "ip('0.0.0.0').isUnspecified()"},
    {"isLoopback", CEL_METHOD, {IP}, CEL_BOOL, is_loopback, .since = 30,
     .doc = "Whether the address is in `127.0.0.0/8` or is `::1`.",
     .example = "ip('127.0.0.53').isLoopback()"},
    {"isLinkLocalUnicast", CEL_METHOD, {IP}, CEL_BOOL, is_link_local_unicast, .since = 30,
     .doc = "Whether the address is in `169.254.0.0/16` or `fe80::/10`.",
     .example = "ip('fe80::1').isLinkLocalUnicast()"},
    {"isLinkLocalMulticast", CEL_METHOD, {IP}, CEL_BOOL, is_link_local_multicast, .since = 30,
     .doc = "Whether the address is in `224.0.0.0/24` or any `ffx2::/16`.",
     .example = "ip('ff02::1').isLinkLocalMulticast()"},
    {"isGlobalUnicast", CEL_METHOD, {IP}, CEL_BOOL, is_global_unicast, .since = 30,
     .doc = "Whether the address is not unspecified, loopback, link-local, multicast or "
            "broadcast. Private addresses count as global unicast.",
     .example = "ip('10.0.0.1').isGlobalUnicast()"},
    {"cidr", CEL_GLOBAL, {CEL_STRING}, CIDR, to_cidr, cel_cost_scan, .since = 30,
     .doc = "Parses an address and a prefix length. Bits past the prefix are kept.",
     .example = "cidr('10.1.2.3/8') != cidr('10.0.0.0/8')"},
    {"isCIDR", CEL_GLOBAL, {CEL_STRING}, CEL_BOOL, is_cidr, cel_cost_scan, .since = 30,
     .doc = "Whether the string is a CIDR.",
     .example = "isCIDR('fd00::/8') && !isCIDR('10.0.0.0/33')"},
    {"containsIP", CEL_METHOD, {CIDR, CEL_STRING}, CEL_BOOL, contains_ip_text,
     contains_ip_text_cost, CEL_COST_OF_LAST, .since = 30,
     .doc = "Whether the CIDR contains the address.",
     .example = "cidr('10.0.0.0/8').containsIP('10.96.0.1')"},
    {"containsIP", CEL_METHOD, {CIDR, IP}, CEL_BOOL, contains, cel_cost_scan_twice, .since = 30},
    {"containsCIDR", CEL_METHOD, {CIDR, CEL_STRING}, CEL_BOOL, contains_cidr_text,
     contains_cidr_text_cost, CEL_COST_OF_LAST, .since = 30,
     .doc = "Whether the CIDR contains all of another CIDR.",
     .example = "cidr('10.0.0.0/8').containsCIDR('10.96.0.0/12')"},
    {"containsCIDR", CEL_METHOD, {CIDR, CIDR}, CEL_BOOL, contains, contains_cidr_cost, .since = 30},
    {"masked", CEL_METHOD, {CIDR}, CIDR, masked, .since = 30,
     .doc = "The CIDR with the bits past the prefix cleared.",
     .example = "cidr('10.1.2.3/8').masked() == cidr('10.0.0.0/8')"},
    {"prefixLength", CEL_METHOD, {CIDR}, CEL_INT, prefix_length, .since = 30,
     .doc = "The number after the slash.",
     .example = "cidr('10.0.0.0/8').prefixLength() == 8"},
};
// clang-format on

const CelLibrary cel_network_library = {
    .title = "IP addresses and CIDRs",
    .intro = "Zones (`fe80::1%eth0`), IPv4 addresses in IPv6 form (`::ffff:10.0.0.1`) and leading "
             "zeros in IPv4 are refused.",
    .overloads = overloads,
    .count = COUNT_OF(overloads),
    .named_types = (const CelType *const[]){IP, CIDR, NULL},
};
