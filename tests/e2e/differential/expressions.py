"""Makes random CEL expressions from the grammar."""

import re

from differential.grammar import ANY, FIELDS, LIBRARY, LITERALS, ORDERED, SCALARS, TEMPLATES

HOLE = re.compile(r"#\{([\w.]+)(?:\|([\w.:,]+))?\}")
# These are not types but small sets of useful arguments.
ARGUMENTS = {"pattern", "zone", "key", "index", "format"}


class Generator:
    """Mostly well typed. Now and then a value is hidden in dyn(), and then may be of a wrong type,
    so that both the checker's refusals and the errors of run time are compared."""

    def __init__(self, random):
        self.random = random

    def type(self, nesting=1):
        if nesting > 0 and self.random.random() < 0.3:
            return f"{self.random.choice(['list', 'list', 'map', 'opt'])}.{self.type(nesting - 1)}"
        return self.random.choice(LIBRARY if self.random.random() < 0.08 else SCALARS)

    def expression(self, kind, depth, scope=None):
        scope, roll, head = scope or {}, self.random.random(), kind.partition(".")[0]
        names = [name for name, bound in scope.items() if bound == kind]
        if names and self.random.random() < 0.6:
            return self.random.choice(names)
        if kind in ARGUMENTS:
            return self.random.choice(LITERALS[kind])
        if head == "single":
            return self.fill(self.random.choice(TEMPLATES[head]), kind, depth, scope)
        if roll < 0.01:
            return f"object.spec.{self.random.choice(FIELDS['dyn'])}"
        if roll < 0.015:
            return f"dyn({self.expression(self.random.choice(ORDERED), 0, scope)})"
        if roll < 0.025:
            # Its type is open, so the first overload that it meets decides it.
            return f"dyn(optional.of({self.expression(kind, depth - 1, scope)})).value()"
        if roll < 0.05:
            return f"dyn({self.expression(kind, depth - 1, scope)})"
        if depth <= 0 or roll < 0.15:
            return self.leaf(kind, scope)
        templates = ANY if roll < 0.3 else TEMPLATES[head] + TEMPLATES.get(kind, [])
        return self.fill(self.random.choice(templates), kind, depth, scope)

    def leaf(self, kind, scope):
        head, _, element = kind.partition(".")
        if kind in FIELDS and self.random.random() < 0.25:
            return f"object.spec.{self.random.choice(FIELDS[kind])}"
        if not element or self.random.random() < 0.1:
            return self.random.choice(LITERALS[head])
        template = {"list": "[#{E}, #{E}, #{E}]", "map": "{'a': #{E}}", "opt": "optional.of(#{E})"}
        return self.fill(template[head], kind, 0, scope)

    def fill(self, template, kind, depth, scope):
        variables = {"T": kind, "E": kind.partition(".")[2], "U": self.type(),
                     "O": self.random.choice(ORDERED)}

        def resolve(pattern):
            return ".".join(variables.get(word, word) for word in pattern.split("."))

        # The entries of a literal need one static type, which a field or a dyn() would spoil.
        def is_entry(hole):
            return re.search(r"(^|[^\w})\]])[\[{][^\])]*$", HOLE.sub("x", template[:hole.start()]))

        def fill_hole(hole):
            bound = dict(pair.split(":") for pair in hole[2].split(",")) if hole[2] else {}
            inner = {**scope, **{name: resolve(pattern) for name, pattern in bound.items()}}
            for _ in range(4):
                text = self.expression(resolve(hole[1]), depth - 1, inner)
                if not (is_entry(hole) and re.search(r"object\.|dyn\(", text)):
                    break
            return text

        return HOLE.sub(fill_hole, template)


def shown(expression, kind, level=0):
    """An expression for a string that spells out the value of another, of the type `kind`."""
    head, _, element = kind.partition(".")
    name = f"item{level}"
    inner = element and shown(name, element, level + 1)
    if head == "list":
        return f"('[' + {expression}.map({name}, {inner}).join(', ') + ']')"
    if head == "map":
        return f"'%s'.format([{expression}.transformMap(key{level}, {name}, {inner})])"
    if head == "opt":
        return f"{expression}.optMap({name}, {inner}).orValue('none')"
    forms = {"quantity": "string(%s.asApproximateFloat())", "semver": "string(%s.patch())",
             "url": "%s.getEscapedPath()", "bytes": "'%%x'.format([%s])",
             "dyn": "'%%s'.format([%s])"}
    return forms.get(kind, "string(%s)") % expression
