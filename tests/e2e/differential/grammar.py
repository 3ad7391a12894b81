"""What expressions are made of: for each type, the ways to compute a value of it.

A type is its words joined by dots: `list.opt.int`. Every map has string keys. In a template,
`#{type}` is a hole, and `#{type|x:type}` is one inside which a macro's variable is bound.
T is the type that is wanted, E its element type, U is any type, and O is an ordered one.

The API server walks a map in random order, so macros range only over `single`: a map of one key.
"""

SPEC = {
    "int": 7, "zero": 0, "big": 9007199254740993, "double": 2.5, "string": "Hello, wörld ",
    "empty": "", "number": "42", "size": "1500m", "address": "10.1.2.3", "bool": True,
    "null": None, "ints": [3, 1, 2, 3], "strings": ["b", "a", "kube-system"], "none": [],
    "doubles": [0.5, -1.25], "mixed": [1, "a", None, 2.5], "nested": [[1], [2, 3]],
    "labels": {"app": "web"}, "counts": {"a": 1}, "deep": {"a": {"b": [{"c": 1}]}},
}

# The fields of SPEC that hold each type.
FIELDS = {
    "int": ["int", "zero", "big", "ints[1]", "counts.a", "deep.a.b[0].c", "missing"],
    "double": ["double", "doubles[1]"],
    "string": ["string", "empty", "number", "size", "address", "strings[2]", "labels['app']"],
    "bool": ["bool"],
    "list.int": ["ints", "none", "nested[1]"], "list.string": ["strings", "none"],
    "list.double": ["doubles"], "list.list.int": ["nested"], "list.dyn": ["mixed", "ints"],
    "map.string": ["labels"], "map.int": ["counts"], "map.dyn": ["deep", "labels"],
    "dyn": list(SPEC),
}

ORDERED = ["int", "uint", "double", "string", "bytes", "bool", "duration", "timestamp"]
SCALARS = ORDERED + ["int", "int", "string", "string", "dyn"]
LIBRARY = ["quantity", "ip", "cidr", "semver", "url"]


def _calls(name, *arguments):
    return [f"{name}('{argument}')" for argument in arguments]


LITERALS = {
    "int": ["0", "1", "2", "3", "(-1)", "5", "10", "1000003", "9223372036854775807",
            "(-9223372036854775808)"],
    "uint": ["0u", "1u", "2u", "9u", "0xFFu", "18446744073709551615u"],
    "double": ["0.0", "1.0", "2.0", "(-0.5)", "3.14159", "1e6", "1234567.891", "1e-7", "1e19",
               "1e308", "9007199254740992.0"],
    "string": ["''", "'a'", "'b'", "'app'", "'12'", "'-3'", "'1.5'", "'true'", "'a,b,,c'",
               "' Mixed Case\\t'", "'héllo 😀'", "'nginx:1.27-alpine'", "'x/y~z'", "'90m'",
               "'a rather long text, which costs more than the others to read'"],
    "bytes": ["b''", "b'a'", "b'\\xff\\x00'", "b'some more bytes'"],
    "bool": ["true", "false"],
    "duration": _calls("duration", "0", "1s", "-1.5h", "90m", "1ms", "1h2m3.004s", "2562047h"),
    "timestamp": _calls("timestamp", "1970-01-01T00:00:00Z", "2024-02-29T23:59:59.25Z",
                        "2024-03-31T02:30:00+05:30", "0001-01-01T00:00:00Z",
                        "9999-12-31T23:59:59Z"),
    "quantity": _calls("quantity", "0", "1", "500m", "1.5Gi", "2Ki", "-3k", "1e3", "12u"),
    "ip": _calls("ip", "10.0.0.1", "127.0.0.1", "::1", "fe80::1", "2001:db8::1", "224.0.0.1"),
    "cidr": _calls("cidr", "10.0.0.0/8", "10.1.2.3/24", "0.0.0.0/0", "2001:db8::/32"),
    "semver": _calls("semver", "1.2.3", "1.2.3-rc.1", "1.10.0+build", "0.0.1-alpha"),
    "url": _calls("url", "https://example.com:8443/a%20b?q=1", "/path", "http://[::1]/x y"),
    "pattern": ["'a'", "'^[a-z]+$'", "'[0-9]*'", "'(?i)h.l+o'", "'\\\\w+'", "''", "('(' + '')"],
    "zone": ["'UTC'", "'Europe/Berlin'", "'America/New_York'", "'-08:30'", "'Nowhere'"],
    "key": ["'a'", "'b'", "'app'", "('a' + '')", "object.spec.strings[1]"],
    "index": ["0", "0", "1", "2", "(-1)", "(0 + 1)", "object.spec.zero"],
    "format": [f"format.{name}()" for name in (
        "dns1123Label", "dns1123Subdomain", "dns1035Label", "dns1123LabelPrefix", "qualifiedName",
        "labelValue", "uri", "uuid", "byte", "date", "datetime")],
    "list": ["[]"], "map": ["{}"], "opt": ["optional.none()"],
    "dyn": ["dyn(null)", "dyn(1)", "dyn('a')"],
}


def _operators(kind, *operators):
    return [f"(#{{{kind}}} {operator} #{{{kind}}})" for operator in operators]


def _methods(kind, *names):
    return [f"#{{{kind}}}.{name}()" for name in names]


def _conversions(name, *kinds):
    return [f"{name}(#{{{kind}}})" for kind in kinds]


_TIME_PARTS = ["getFullYear", "getMonth", "getDate", "getDayOfMonth", "getDayOfYear",
               "getDayOfWeek", "getHours", "getMinutes", "getSeconds", "getMilliseconds"]

# Ways to get a value of any type.
ANY = [
    "(#{bool} ? #{T} : #{T})", "#{list.T}[#{index}]", "#{map.T}[#{key}]", "#{map.T}.a",
    "#{opt.T}.orValue(#{T})", "#{opt.T}.value()", "[#{T}, #{T}][1]",
    "[#{U}].map(x, #{T|x:U})[0]",
]

TEMPLATES = {
    "bool": [
        *_operators("bool", "&&", "||") * 4, *_operators("U", "==", "!=") * 3,
        *_operators("O", "<", "<=", ">", ">=") * 2, "(#{int} < #{double})", "(#{uint} >= #{int})",
        "(#{dyn} == #{U})", "(#{dyn} == null)", "(!#{bool})", "(#{bool} && #{bool} && #{bool})",
        "(#{U} in #{list.U})", "(#{key} in #{map.U})", "(#{string} in ['a', 'b', '12'])",
        "(#{dyn} in [1, 7])", "has(#{map.U}.a)", "has(#{dyn}.a)", "has(#{opt.map.U}.a)",
        "has(object.spec.deep.a.b)", "has(object.spec.?deep.x.y)", "#{opt.U}.hasValue()",
        "(type(#{dyn}) == type(#{U}))", "(type(#{dyn}) == string)", "bool(#{string})",
        *(f"#{{list.U}}.{macro}(x, #{{bool|x:U}})"
          for macro in ("all", "exists", "exists_one") * 2),
        *(f"#{{list.U}}.{macro}(i, v, #{{bool|i:int,v:U}})"
          for macro in ("all", "exists", "existsOne")),
        "#{single.U}.all(k, #{bool|k:string})", "#{single.U}.exists(k, v, #{bool|k:string,v:U})",
        *(f"#{{string}}.{name}(#{{string}})" for name in ("contains", "startsWith", "endsWith")),
        "#{string}.matches(#{pattern})", "matches(#{string}, #{pattern})", "#{list.O}.isSorted()",
        *(f"sets.{name}(#{{list.U}}, #{{list.U}})"
          for name in ("contains", "equivalent", "intersects")),
        *(f"{name}(#{{string}})" for name in ("isQuantity", "isIP", "isCIDR", "isURL", "isSemver")),
        "#{quantity}.isInteger()", "#{quantity}.isLessThan(#{quantity})",
        "#{semver}.isGreaterThan(#{semver})", "#{cidr}.containsIP(#{ip})",
        "#{cidr}.containsCIDR(#{cidr})", "#{cidr}.containsIP(#{string})",
        *_methods("ip", "isLoopback", "isGlobalUnicast", "isLinkLocalMulticast"),
    ],
    "int": [
        *_operators("int", "+", "-", "*", "/", "%") * 2, "(-(#{int}))",
        *_conversions("int", "uint", "double", "string", "duration", "timestamp", "dyn"),
        *_conversions("size", "string", "bytes", "dyn"), "#{list.U}.size()", "#{map.U}.size()",
        "#{string}.indexOf(#{string})", "#{string}.lastIndexOf(#{string}, #{index})",
        "#{list.O}.indexOf(#{O})", "#{list.O}.lastIndexOf(#{O})",
        *_methods("list.int", "sum", "min", "max"), *_methods("duration", *_TIME_PARTS[6:]),
        *_methods("timestamp", *_TIME_PARTS[::3]),
        *(f"#{{timestamp}}.{part}(#{{zone}})" for part in _TIME_PARTS[1::2]),
        "#{quantity}.asInteger()", "sign(#{quantity})", "#{quantity}.compareTo(#{quantity})",
        "#{semver}.minor()", "#{semver}.compareTo(#{semver})", "#{ip}.family()",
        "#{cidr}.prefixLength()",
    ],
    "uint": [*_operators("uint", "+", "-", "*", "/", "%"), "#{list.uint}.sum()",
             *_conversions("uint", "int", "double", "string")],
    "double": [*_operators("double", "+", "-", "*", "/"), "(-(#{double}))",
               *_conversions("double", "int", "uint", "string"),
               *_methods("list.double", "sum", "max"), "#{quantity}.asApproximateFloat()"],
    "string": [
        *_operators("string", "+") * 4, *_conversions("string", "O", "O", "O", "dyn", "ip", "cidr"),
        *_methods("string", "lowerAscii", "upperAscii", "trim"), "#{string}.charAt(#{index})",
        "#{string}.substring(#{index})", "#{string}.substring(#{index}, #{int})",
        "#{string}.replace(#{string}, #{string})", "#{string}.replace(#{key}, #{key}, #{index})",
        "#{list.string}.join()", "#{list.string}.join(#{string})", "#{list.string}.min()",
        "strings.quote(#{string})", "#{string}.find(#{pattern})", "'%s|%s'.format([#{U}, #{O}])",
        "'%d %x'.format([#{int}, #{uint}])", "'%.2f %e'.format([#{double}, #{double}])",
        *_methods("url", "getScheme", "getHost", "getHostname", "getPort", "getEscapedPath"),
    ],
    "bytes": [*_operators("bytes", "+"), "bytes(#{string})"],
    "duration": [*_operators("duration", "+", "-"), *_operators("timestamp", "-"),
                 "duration(#{string})", "#{list.duration}.sum()"],
    "timestamp": ["(#{timestamp} + #{duration})", "(#{duration} + #{timestamp})",
                  "(#{timestamp} - #{duration})", "timestamp(#{int} + 0)"],
    "quantity": ["quantity(#{string})", "#{quantity}.add(#{quantity})", "#{quantity}.sub(#{int})"],
    "ip": ["ip(#{string})", "#{cidr}.ip()"],
    "cidr": ["cidr(#{string})", "#{cidr}.masked()"],
    "semver": ["semver(#{string}, true)"],
    "url": ["url(#{string})"],
    "dyn": ["dyn(#{U})", "dyn(#{U})", "#{dyn}.a", "#{dyn}[#{index}]", "#{dyn}[#{dyn}]",
            *_operators("dyn", "+", "-", "*"), "#{dyn}.?a.orValue(#{U})"],
    "list": [
        "[#{E}]", "[#{E}, #{E}]", "[#{E}, #{E}, #{E}]", "[?#{opt.E}, #{E}]", "(#{T} + #{T})",
        "#{list.U}.map(x, #{E|x:U})", "#{list.U}.map(x, #{bool|x:U}, #{E|x:U})",
        "#{T}.filter(x, #{bool|x:E})", "#{list.U}.transformList(i, v, #{E|i:int,v:U})",
        "#{single.U}.transformList(k, v, #{bool|v:U}, #{E|k:string,v:U})",
        "#{list.opt.E}.unwrapOpt()",
    ],
    "list.string": ["#{string}.split(#{string})", "#{string}.split(',', #{index})",
                    "#{string}.findAll(#{pattern})", "#{string}.findAll(#{pattern}, #{index})",
                    "#{format}.validate(#{string}).orValue([])"],
    "single": ["{#{key}: #{E}}", "{?#{key}: #{opt.E}}"],
    "map": [
        "#{single.E}", "{'a': #{E}, 'b': #{E}}", "{#{key}: #{E}, ?#{key}: #{opt.E}}",
        "#{single.U}.transformMap(k, v, #{E|k:string,v:U})",
        "#{single.U}.transformMap(k, v, #{bool|v:U}, #{E|v:U})",
        "#{list.U}.transformMapEntry(i, v, {string(i): #{E|v:U}})",
        "#{list.U}.transformMapEntry(i, v, #{bool|i:int}, #{single.E|v:U})",
    ],
    "opt": [
        "optional.of(#{E})", "optional.ofNonZeroValue(#{E})", "#{list.E}[?#{index}]",
        "#{map.E}[?#{key}]", "#{map.E}.?a", "#{opt.map.E}.a", "#{opt.list.E}[#{index}]",
        "#{T}.or(#{T})", "#{opt.U}.optMap(x, #{E|x:U})", "#{opt.U}.optFlatMap(x, #{T|x:U})",
        "#{list.E}.first()", "#{list.E}.last()",
    ],
}
