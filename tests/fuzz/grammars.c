// The little grammars. The first line names one, and the rest is its text: see `grammars` below.
// A second operand, for those that have one, is on a line before the text.
#include "base/base64.h"
#include "base/glob.h"
#include "base/number.h"
#include "base/utf8.h"
#include "cel/libraries.h"
#include "cel/program.h"
#include "data/json.h"
#include "data/pointer.h"
#include "data/scalar/cron.h"
#include "data/scalar/image_pattern.h"
#include "data/scalar/image_reference.h"
#include "data/scalar/iso_duration.h"
#include "data/scalar/names.h"
#include "data/scalar/quantity.h"
#include "data/scalar/time_text.h"
#include "data/scalar/ttl.h"
#include "data/scalar/tzif.h"
#include "data/scalar/uri.h"
#include "data/selector.h"
#include "doctor/samples/resource_bounds.h"
#include "k8s/release.h"
#include "net/address.h"
#include "net/client_socks.h"
#include "net/proxy.h"
#include "probe/target.h"
#include "support/fuzz.h"
#include "webhook/http/route.h"

#include <arpa/inet.h>
#include <math.h>

// Reads `text` and prints what it read, or gives false.
typedef bool Reprint(Arena *arena, Str text, Buf *out);

static bool base64(Arena *arena, Str text, Buf *out) {
    Buf bytes = buf_in(arena), encoded = buf_in(arena), decoded = buf_in(arena);
    base64_encode(&encoded, text);
    REQUIRE(arena, base64_decode(&decoded, buf_str(&encoded)), "our own base64 is refused");
    require_text(arena, "decoded", buf_str(&decoded), text);
    if (!base64_decode(&bytes, text))
        return false;
    base64_encode(out, buf_str(&bytes));
    return true;
}

static bool integer(Arena *arena, Str text, Buf *out) {
    (void)arena;
    int64_t number;
    if (!number_parse_int(text, 10, &number))
        return false;
    buf_add_int(out, number);
    return true;
}

static bool real(Arena *arena, Str text, Buf *out) {
    static void (*const styles[])(Buf *, double) = {
        number_add_double, number_add_double_g, number_add_double_json, number_add_double_plain};
    double number, again;
    if (!number_parse_double(text, &number))
        return false;
    for (size_t i = 0; i < COUNT_OF(styles) && isfinite(number); i++) {
        Buf printed = buf_in(arena);
        styles[i](&printed, number);
        REQUIRE(arena, number_parse_double(buf_str(&printed), &again) && again == number,
                "%a was written as %s", number, buf_cstr(&printed));
    }
    number_add_double(out, number);
    return true;
}

static bool unicode(Arena *arena, Str text, Buf *out) {
    utf8_add_repaired(out, text);
    REQUIRE(arena, utf8_valid(text) == str_eq(buf_str(out), text), "repair and check disagree");
    REQUIRE(arena, utf8_count(buf_str(out)) == utf8_count(text), "repair changed the count");
    REQUIRE(arena, utf8_valid(utf8_quoted(arena, utf8_trim(text))), "a quotation is not UTF-8");
    return true;
}

static bool quantity(Arena *arena, Str text, Buf *out) {
    Quantity parsed;
    Str milli;
    Diag diag = {0};
    if (quantity_parse(arena, text, &parsed))
        return false;
    quantity_write(out, &parsed);
    return quantity_canonical_milli(arena, text, &milli, &diag);
}

static bool quantity_sum(Arena *arena, Str text, Buf *out) {
    Quantity a, b, sum, back;
    if (quantity_parse(arena, fuzz_take_line(arena, &text), &a) || quantity_parse(arena, text, &b))
        return false;
    REQUIRE(arena, quantity_compare(&a, &b) == -quantity_compare(&b, &a), "an unfair comparison");
    if (!quantity_add(arena, &a, &b, &sum) || !quantity_subtract(arena, &sum, &b, &back))
        return false;
    REQUIRE(arena, quantity_compare(&back, &a) == 0, "a + b - b is not a");
    REQUIRE(arena, quantity_compare(&sum, &a) == quantity_sign(&b), "a + b is on the wrong side");
    int64_t whole = 0;
    buf_printf(out, "%d %g ", quantity_to_int(&sum, &whole), quantity_to_double(&sum));
    quantity_write(out, &sum);
    return true;
}

static bool selector(Arena *arena, Str text, Buf *out) {
    Value parsed;
    Diag diag = {0};
    if (!selector_parse(arena, text, &parsed, &diag)) {
        require_described(arena, &diag);
        return false;
    }
    Value labels = require_json(arena, "the labels", STR("{\"a\":\"b\",\"c\":\"\"}"));
    SelectorTerm term;
    REQUIRE(arena,
            selector_matches(parsed, labels) != selector_first_failure(parsed, labels, &term),
            "a selector both matches and fails");
    selector_write(out, parsed);
    return true;
}

// The C library is the second opinion, but knows of no zones and stops at a NUL.
static bool ip(Arena *arena, Str text, Buf *out) {
    IpParse parse = ip_parse(text);
    uint8_t bytes[16];
    int family = str_contains(text, STR(":")) ? AF_INET6 : AF_INET;
    bool is_address = str_find_char(text, '\0') == STR_NPOS &&
                      inet_pton(family, str_copy(arena, text).ptr, bytes) == 1;
    REQUIRE(arena, is_address == (!parse.problem && !parse.has_zone), "inet_pton disagrees");
    REQUIRE(arena, !is_address || memcmp(bytes, parse.address.bytes, parse.address.len) == 0,
            "inet_pton reads another address");
    if (parse.problem)
        ip_add_problem(out, text, &parse);
    else
        ip_write(out, &parse.address);
    return !parse.problem;
}

static bool address(Arena *arena, Str text, Buf *out) {
    SocketAddress parsed;
    if (!address_parse(text, 443, &parsed))
        return false;
    REQUIRE(arena, str_find_char(text, '\0') == STR_NPOS, "what follows a NUL was ignored");
    buf_add_cstr(out, address_ip_text(&parsed).text);
    return true;
}

static bool uri(Arena *arena, Str text, Buf *out) {
    Uri parsed;
    Str error, host, port;
    buf_add_int(out, uri_check_request(arena, text, &error));
    if (!uri_parse(arena, text, &parsed, &error))
        return false;
    uri_split_host(&parsed, &host, &port);
    REQUIRE(arena, host.len + port.len <= parsed.host.len, "the parts exceed the host");
    uri_add_escaped_path(out, &parsed);
    json_write(out, uri_query(arena, &parsed), JSON_COMPACT);
    uri_write(out, &parsed);
    return true;
}

static bool url(Arena *arena, Str text, Buf *out) {
    Url parsed;
    Diag diag = {0};
    if (!url_parse(arena, text, "https", &parsed, &diag))
        return false;
    REQUIRE(arena, strlen(parsed.host.ptr) == parsed.host.len, "the host holds a NUL");
    Url bare;
    Str header = url_host_header(arena, &parsed), host, zone;
    str_cut(parsed.host, '%', &host, &zone);
    REQUIRE(arena, url_parse(arena, header, "https", &bare, &diag) && str_eq(bare.host, host),
            "the Host header names another: %.*s", STR_ARG(header));
    buf_add(out, url_origin(arena, &parsed));
    return true;
}

static bool no_proxy(Arena *arena, Str text, Buf *out) {
    Url server, proxy;
    Diag diag = {0};
    if (!url_parse(arena, fuzz_take_line(arena, &text), "https", &server, &diag))
        return false;
    ProxySettings settings = {STR("proxy.test"), STR("proxy.test"), text};
    if (!proxy_choose(arena, &settings, &server, &proxy, &diag))
        return false;
    REQUIRE(arena, !proxy.scheme.len || str_is(proxy.host, "proxy.test"), "an unknown proxy");
    buf_add(out, proxy.scheme);
    return true;
}

// What we send to a proxy whose bytes come `step` at a time, and how that ends.
static Str socks_dialogue(Arena *arena, Str text, size_t step) {
    Url proxy = {STR("socks5"), STR("u"), STR("p")}, server = {.host = STR("k.test"), .port = 443};
    SocksState state = SOCKS_START;
    Buf received = buf_in(arena), sent = buf_in(arena);
    Diag diag = {0};
    while (state != SOCKS_DONE) {
        SocksState before = state;
        if (!socks_advance(&state, &proxy, &server, &received, &sent, &diag))
            return str_concat(arena, buf_str(&sent), STR("failed"));
        if (state != before)
            continue;
        if (text.len == 0)
            break;
        buf_add(&received, str_slice(text, 0, step));
        text = str_skip(text, step);
    }
    buf_printf(&sent, "state %d, %zu bytes left", state, received.len + text.len);
    return buf_str(&sent);
}

static bool socks(Arena *arena, Str text, Buf *out) {
    buf_add(out, socks_dialogue(arena, text, text.len));
    require_text(arena, "byte by byte", socks_dialogue(arena, text, 1), buf_str(out));
    return true;
}

static bool duration(Arena *arena, Str text, Buf *out) {
    int64_t nanoseconds, again;
    if (!time_text_parse_duration(text, &nanoseconds))
        return false;
    time_text_add_duration(out, nanoseconds);
    REQUIRE(arena, time_text_parse_duration(buf_str(out), &again) && again == nanoseconds,
            "%s is another duration", buf_cstr(out));
    return true;
}

static bool iso_duration(Arena *arena, Str text, Buf *out) {
    int64_t nanoseconds;
    if (!iso_duration_parse(text, &nanoseconds))
        return false;
    REQUIRE(arena, text.ptr[0] == '-' ? nanoseconds <= 0 : nanoseconds >= 0, "the sign changed");
    buf_add_int(out, nanoseconds);
    return true;
}

static bool timestamp(Arena *arena, Str text, Buf *out) {
    int64_t seconds;
    uint32_t nanoseconds;
    int offset;
    bool has_date = time_text_is_date(str_slice(text, 0, strlen("2000-01-01")));
    if (!time_text_parse_rfc3339(text, &seconds, &nanoseconds, &offset))
        return false;
    REQUIRE(arena, has_date && nanoseconds < NANOS_PER_SECOND, "no such time");
    time_text_add_rfc3339(out, seconds, nanoseconds, offset);
    require_text(arena, "the date", str_slice(buf_str(out), 0, 10), str_slice(text, 0, 10));
    return true;
}

static bool refusal(Arena *arena, Str text, Buf *out) {
    DoctorRefusal read = refusal_read(text);
    for (DoctorFieldError error; refusal_next_field_error(&text, &error);)
        buf_printf(out, "%.*s=%.*s ", STR_ARG(error.field), STR_ARG(error.value));
    buf_add_int(out, (int64_t)resource_bounds_of(arena, &read).len);
    return read.kind > REFUSAL_OTHER;
}

static bool ttl(Arena *arena, Str text, Buf *out) {
    Ttl parsed;
    int64_t nanoseconds;
    if (!ttl_parse(text, &parsed))
        return false;
    REQUIRE(arena,
            parsed.is_duration ? parsed.seconds >= 0 : time_text_is_date(str_slice(text, 0, 10)),
            "it is no duration and no time");
    REQUIRE(arena,
            !time_text_parse_duration(text, &nanoseconds) ||
                parsed.seconds > (nanoseconds - 1) / NANOS_PER_SECOND || nanoseconds == 0,
            "it ends too early");
    buf_add_int(out, parsed.seconds);
    return true;
}

static bool cron(Arena *arena, Str text, Buf *out) {
    CronSchedule schedule;
    Diag diag = {0};
    if (!cron_parse(text, &schedule, &diag)) {
        REQUIRE(arena, diag.span.start + diag.span.len <= text.len, "the fault is not in the text");
        return false;
    }
    int64_t after = 1700000000, next, again;
    if (!cron_next(&schedule, after, &next))
        return true;
    REQUIRE(arena, next > after, "the next run is not later");
    REQUIRE(arena, cron_next(&schedule, after + (next - after) / 2, &again) && again == next,
            "a later start finds another run");
    buf_add_int(out, next);
    return true;
}

static bool tzif(Arena *arena, Str text, Buf *out) {
    (void)arena;
    // The ends of CEL's range, and a winter and a summer.
    static const int64_t moments[] = {-62135596800, 0, 1700000000, 1720000000, 253402300799};
    for (size_t i = 0; i < COUNT_OF(moments); i++) {
        int32_t offset;
        if (tzif_offset(text, moments[i], &offset))
            buf_add_int(out, offset);
    }
    return true;
}

static bool pointer(Arena *arena, Str text, Buf *out) {
    Buf escaped = buf_in(arena);
    pointer_add_escaped(&escaped, text);
    REQUIRE(arena, !str_contains(buf_str(&escaped), STR("/")), "a slash was not escaped");
    require_text(arena, "unescaped", pointer_unescape(arena, buf_str(&escaped)), text);
    Value root = require_json(arena, "the root", STR("{\"a\":[0,{\"~/\":{\"\":1}}]}"));
    json_write(out, pointer_get(arena, root, text), JSON_COMPACT);
    return true;
}

static bool name(Arena *arena, Str text, Buf *out) {
    bool is_valid[NAME_LABEL_VALUE + 1];
    for (NameRule rule = 0; rule <= NAME_LABEL_VALUE; rule++)
        buf_add_int(out, is_valid[rule] = !names_problem(rule, text));
    REQUIRE(arena, !is_valid[NAME_DNS_1035_LABEL] || is_valid[NAME_DNS_LABEL], "RFC 1035 is wider");
    REQUIRE(arena,
            !is_valid[NAME_DNS_LABEL] || (is_valid[NAME_DNS_SUBDOMAIN] &&
                                          is_valid[NAME_QUALIFIED] && is_valid[NAME_LABEL_VALUE]),
            "a label is not good for everything");
    return true;
}

static bool image(Arena *arena, Str text, Buf *out) {
    ImageReference image, again;
    buf_add_int(out, image_reference_parse_loosely(arena, text, &image));
    if (!image_reference_parse(text, &image))
        return true;
    Str full =
        str_format(arena, "%.*s/%.*s%s%.*s%s%.*s", STR_ARG(image.registry),
                   STR_ARG(image_reference_repository(arena, &image)), image.tag.len ? ":" : "",
                   STR_ARG(image.tag), image.digest.len ? "@" : "", STR_ARG(image.digest));
    REQUIRE(arena, image_reference_parse(full, &again) && str_eq(again.registry, image.registry),
            "a reference that is written in full reads differently");
    buf_add(out, full);
    return true;
}

// The plain algorithm, which goes back to the last star whenever the rest does not match.
static bool glob_matches_slowly(Str pattern, Str text) {
    size_t star = STR_NPOS, resume = 0, i = 0;
    for (size_t at = 0; at < text.len;) {
        if (i < pattern.len && pattern.ptr[i] == '*') {
            star = ++i;
            resume = at;
        } else if (i < pattern.len && pattern.ptr[i] == '?') {
            utf8_next(text, &at);
            i++;
        } else if (i < pattern.len && pattern.ptr[i] == text.ptr[at]) {
            at++;
            i++;
        } else if (star != STR_NPOS) {
            utf8_next(text, &resume);
            at = resume;
            i = star;
        } else {
            return false;
        }
    }
    while (i < pattern.len && pattern.ptr[i] == '*')
        i++;
    return i == pattern.len;
}

static bool glob(Arena *arena, Str text, Buf *out) {
    Str pattern = fuzz_take_line(arena, &text);
    bool matches = glob_matches(pattern, text);
    REQUIRE(arena,
            !utf8_valid(pattern) || !utf8_valid(text) ||
                matches == glob_matches_slowly(pattern, text),
            "the plain algorithm disagrees");
    buf_add_uint(out, glob_cost(pattern, text));
    return matches;
}

static bool image_pattern(Arena *arena, Str text, Buf *out) {
    Str pattern = fuzz_take_line(arena, &text), normal = image_normal_form(arena, text);
    bool covers = image_pattern_covers(pattern, text);
    REQUIRE(arena, covers || !image_pattern_matches(pattern, normal),
            "a spelling escapes a glob that matches its normal form");
    buf_add_int(out, covers);
    return image_pattern_check(pattern, &(Diag){0});
}

static bool release(Arena *arena, Str text, Buf *out) {
    (void)arena;
    int minor;
    Diag diag = {0};
    if (!release_parse(text, &minor, &diag))
        return false;
    buf_printf(out, "1.%d", minor);
    return true;
}

static bool route(Arena *arena, Str text, Buf *out) {
    WebhookRoute found = webhook_route_parse(text);
    REQUIRE(arena, found.path.len + found.query.len <= text.len, "the parts exceed the target");
    buf_printf(out, "%s %.*s", webhook_route_name(found.kind), STR_ARG(found.detail));
    return true;
}

static bool health_target(Arena *arena, Str text, Buf *out) {
    HealthTarget target;
    Diag diag = {0};
    if (!health_target_parse(arena, text, &target, &diag))
        return false;
    buf_add(out, health_target_url(arena, &target));
    return true;
}

// These grammars are private to CEL's libraries. The expression, over the operands `a` and `b`,
// may give an error but never false.
static bool holds(Arena *arena, const char *expression, Str text, Buf *out) {
    static const CelField variables[] = {{"a", CEL_STRING}, {"b", CEL_STRING}};
    Value values[] = {value_string(fuzz_take_line(arena, &text)), value_string(text)};
    Source source = {STR("claim"), str_from(expression)};
    const CelProgram *program;
    Diag diag = {0};
    // Strings come from JSON or from literals, and so are valid.
    if (!utf8_valid(value_str(values[0])) || !utf8_valid(text))
        return false;
    bool compiled = cel_compile(arena, &(CelEnv){variables, 2, .libraries = cel_native_libraries},
                                &source, &program, &diag);
    REQUIRE(arena, compiled, "%s: %s", expression, diag.message);
    if (!compiled || arena->exhausted)
        return false;
    Value result = cel_run(program, &(CelEval){arena, NULL, CEL_COST_LIMIT, values});
    REQUIRE(arena, cel_is_error(result) || value_is_true(result), "false: %s", expression);
    buf_add(out, cel_is_error(result) ? cel_error_text(result) : STR("true"));
    return true;
}

typedef struct {
    const char *name;
    Reprint *reprint;
    bool is_canonical; // what is printed can be read, and is then printed the same
    const char *claim; // instead of `reprint`: see holds()
} Grammar;

// clang-format off
static const Grammar grammars[] = {
    {"address", address, true},
    {"base64", base64, true},
    {"cron", cron},
    {"duration", duration, true},
    {"glob", glob},
    {"health", health_target},
    {"image", image},
    {"image-pattern", image_pattern},
    {"integer", integer, true},
    {"ip", ip, true},
    {"iso", iso_duration},
    {"name", name},
    {"noproxy", no_proxy},
    {"pointer", pointer},
    {"quantity", quantity, true},
    {"real", real, true},
    {"refusal", refusal},
    {"release", release, true},
    {"route", route},
    {"selector", selector, true},
    {"socks", socks},
    {"sum", quantity_sum},
    {"time", timestamp},
    {"ttl", ttl},
    {"tzif", tzif},
    {"unicode", unicode, true},
    {"uri", uri},
    {"url", url},
    {"cidr", .claim = "[cidr(b).containsCIDR(cidr(b).masked()), cidr(string(cidr(b))) == cidr(b), "
                      "cidr(b).containsIP(a) == cidr(b).masked().containsIP(a)].all(x, x)"},
    {"format", .claim = "[format.named(a).value().validate(b)].size() == 1"},
    {"printf", .claim = "b.format([a, 1, 2.5, [a], {a: 1u}]).size() >= 0"},
    {"regex", .claim = "a.find(b) == '' || a.matches(b) && a.contains(a.findAll(b)[0])"},
    {"semver", .claim = "semver(a, true).compareTo(semver(b)) == -semver(b).compareTo(semver(a, true))"},
    {"zone", .claim = "timestamp(a).getHours(b) in lists.range(24)"},
};
// clang-format on

static Str run(Arena *arena, const Grammar *grammar, Str text) {
    Buf once = buf_in(arena), twice = buf_in(arena);
    bool is_read = grammar->claim ? holds(arena, grammar->claim, text, &once)
                                  : grammar->reprint(arena, text, &once);
    if (is_read && grammar->is_canonical && !arena->exhausted) {
        Str printed = fuzz_isolate(arena, buf_str(&once));
        REQUIRE(arena, grammar->reprint(arena, printed, &twice), "our own '%.*s' is refused",
                STR_ARG(printed));
        require_text(arena, "printed again", buf_str(&twice), printed);
    }
    buf_add_int(&once, is_read);
    return buf_str(&once);
}

Str fuzz_one(Arena *arena, Str input) {
    Str chosen = fuzz_take_line(arena, &input);
    for (size_t i = 0; i < COUNT_OF(grammars); i++)
        if (str_is(chosen, grammars[i].name))
            return run(arena, &grammars[i], input);
    return STR("");
}
