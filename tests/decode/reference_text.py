"""The reference for vw and LIBSVM lines. It shares the value rules of the one for JSON."""

import re

from tests.decode.reading import Reading
from tests.decode.reference import Example, Numeral

NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")
WORDS = re.compile(r"[^\x00- ]+")
TOKENS = re.compile(r"\|[^\x00- |]*|[^\x00- |]+")
# A name runs up to the first colon that something meant as a number follows.
NAME_AND_VALUE = re.compile(r"(.*?)(?::((?:[-+.0-9]|(?i:inf)(?::|\Z)).*))?", re.DOTALL | re.ASCII)
MISSING = re.compile(r"([^:]*):(nan)?", re.IGNORECASE)


def read_vw(rules, message):
    line, example = message.decode(errors="surrogateescape"), Example(rules)
    if not WORDS.search(line):
        return Reading("skipped")
    head, bar, rest = line.partition("|")
    words = WORDS.findall(head)
    is_bare_tag = words[2:] and words[-1][0] not in "+-.0123456789"
    if words and (head[-1] > " " or words[-1].startswith("'") or is_bare_tag):
        words.pop()
    if not bar or words[3:] or any(not NUMBER.fullmatch(word) or float(word) for word in words[2:]):
        return Reading("malformed")
    if words:
        example.labels.add(rules.label(_typed(words[0])))
    if words[1:]:
        example.special(rules.top._replace(role="weight"), _typed(words[1]))
    return _with_features(example, bar + rest, is_libsvm=False)


def read_libsvm(rules, message):
    line, example = message.decode(errors="surrogateescape").partition("#")[0], Example(rules)
    if not WORDS.search(line):
        return Reading("skipped")
    head = re.match(r"[\x00- ]*(?:([^\x00- |:]+)(?:[\x00- ]+|\Z))?(?:qid:[^\x00- |:]*)?", line)
    if head[1]:
        example.labels.add(rules.label(_typed(head[1])))
    return _with_features(example, line[head.end() :], is_libsvm=True)


def _typed(word):
    return Numeral(word) if NUMBER.fullmatch(word) else word


def _with_features(example, text, is_libsvm):
    rules, scale, unnamed = example.rules, 1.0, 0
    namespace = rules.top
    if re.search(r"\n[^\x00- ]", text):
        return Reading("malformed")
    for token in TOKENS.findall(text):
        if token.startswith("|"):
            name, colon, value = token[1:].partition(":")
            if is_libsvm or (colon and not (name and NUMBER.fullmatch(value))):
                return Reading("malformed")
            namespace = rules.child(rules.top, name) if name else rules.top
            scale, unnamed = float(value or 1), 0
            continue
        if missing := MISSING.fullmatch(token):
            example.missing(rules.child(namespace, missing[1] or str(unnamed)))
            unnamed += not missing[1]
            continue
        name, value = NAME_AND_VALUE.fullmatch(token).groups()
        if value and ":" in value:
            name, value = token, None
        if (value and not NUMBER.fullmatch(value)) or (is_libsvm and not (name and value)):
            return Reading("malformed")
        if value or scale != 1:
            _number(example, rules.child(namespace, name or str(unnamed)), value, scale)
            unnamed += not name
        else:
            _word(example, namespace, name)
    return example.reading()


def _number(example, place, value, scale):
    if value:
        example.special(place, Numeral(value))
    if scale == 1:
        example.number(place, value)
    else:
        example.add(place, None, float(value or 1) and float(value or 1) * scale)


def _word(example, namespace, word):
    field, *rest = re.split("[=:]", word, maxsplit=1)
    is_tag = not (field and any(rest))
    place, text = (namespace, word) if is_tag else (example.rules.child(namespace, field), rest[0])
    example.special(place, text)
    example.string(place, text, is_tag)
