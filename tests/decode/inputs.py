"""Seeded messages, sound and damaged, and settings that bear on them."""

import json
import math
import struct
from decimal import Decimal

VARIANTS = 4  # of each sound input: itself, and damaged copies
SETTINGS = [
    {},
    {"textbook": True},
    {"fields": ["a", "b.c", "*.0"], "skip_unlabelled": True},
    {"ignore_fields": ["a.*", "c", "features"], "weight_field": "b"},
    {"text_fields": ["a"], "categorical_fields": ["b", "*.c"]},
    {"root_field": "a", "label_field": "$.label", "ignore_fields": ["b"]},
    {"root_field": "*b", "label_field": "$.label", "where": ["$.c=x*", "$.c=1.0", "$.c=true"]},
    {"label_field": "*label", "positive_label": ["x"], "negative_label": ["*"], "where": ["a=*", "b=*"]},
    {"cross": ["a:b", "c:c", "a*:*c"], "categorical_fields": ["c"]},
    {"cross": ["*:*"], "fields": ["*"], "text_fields": ["b"]},
]
KEYS = [*"aaabbbcc", "A", "a.b", "0", "", "é", "k" * 29, "k" * 40, "label", "Label", "weight", "features"]
WORDS = ["x", "y", "Xy", "1", "0", "-1", "3", "007", "1.50", "-0", "1e3", "1.", "true", "a_b"]
WORDS += ["é", "ΣΟΦΌΣ", "İȺ", "猫", "😀", "❤️", "\U00020000", "\U000e0041", "\ud83d"]
WORDS += ["", " ", "\n", '"', "\\", "/", "\0", "\x7f", "abcdefghijklmno", "1234567890123456"]
WORDS += [
    "False",
    "TRUE",
    "2027-01-04",
    "1969-12-31T23:59",
    "2024-02-29 08:10:05.25+05:30",
    "0001-03-01T00:00:00Z",
]
LABELS = ["1", "0", "-1", "true", "false", "1.0", '"1"', '"0.0"', '"TRUE"', "10e-1"] * 3 + [
    "2",
    "null",
    '"x"',
    "[]",
]
SPACES = [""] * 12 + [" "] * 4 + ["\t", "\r\n", " " * 33]
DEBRIS = [bytes([byte]) for byte in b"{}[]\",:\\|=#' \n\t\0-+.eE019un\x80\xc0\xe0\xed\xf0\xff"]
DEBRIS += [b"\\u", b"\\ud83d", b"\\ude00", b"\\u0031", b"NaN", b"inf", b"-Infinity", b"qid:", b"\xef\xbb\xbf"]
DEBRIS += [b"\xed\xa0\x80", b"\xf4\x90\x80\x80", b"\xe0\x80\x80", b"[" * 64, b"e999", b"0" * 20]


def number(random):
    kind = random.randrange(8)
    if kind < 3:
        return str(random.randrange(-5, 40))
    if kind == 3:
        return f"{random.randrange(1000)}.{random.randrange(100):02}e{random.randrange(-4, 5)}"
    if kind == 4:
        return random.choice(
            ["-0", "0.0", "3.0", "1e150", "1e151", "1e-400", "5e-324", "3.00000000000000000001"]
        )
    return hard_number(random)


def hard_number(random):
    """Of any size up to the limit; often at, or next to, the midpoint of two floats."""
    (value,) = struct.unpack(
        "<d", struct.pack("<Q", random.randrange(0x5F00 << 48) | random.getrandbits(1) << 63)
    )
    kind = random.randrange(4)
    if kind == 0:
        return repr(value)
    if kind == 1:
        return f"{random.randrange(10 ** random.randrange(1, 22))}e{random.randrange(-330, 125)}"
    if kind == 2:
        return f"{random.uniform(-1, 1) * 10 ** random.randrange(-8, 20):.{random.randrange(22)}f}"
    midpoint = (Decimal(value) + Decimal(math.nextafter(value, 0))) / 2
    return f"{midpoint:.{random.randrange(15, 27)}e}"


def _string(random, text):
    if random.random() < 0.1 and text.isascii():
        return '"' + "".join(f"\\u{ord(character):04X}" for character in text) + '"'
    return json.dumps(text, ensure_ascii="\ud83d" in text or random.random() < 0.5)


def _value(random, depth):
    kind = random.randrange(10 if depth < 3 else 7)
    if kind < 3:
        return number(random)
    if kind < 6:
        return _string(
            random, random.choice(["", " "]).join(random.choices(WORDS, k=random.choice([1, 1, 2, 4])))
        )
    if kind == 6:
        return random.choice(["true", "false", "null"] * 4 + ["NaN", "NaN", "Infinity", "-Infinity"])
    if kind == 7:
        return _joined(random, "[]", [_value(random, depth + 1) for _ in range(random.randrange(4))])
    return _joined(random, "{}", _members(random, depth + 1))


def _members(random, depth):
    keys = random.choices(KEYS, k=random.randrange(4))
    return [
        f"{_string(random, key)}{random.choice(SPACES)}:{random.choice(SPACES)}{_value(random, depth)}"
        for key in keys
    ]


def _joined(random, brackets, parts):
    before, after = random.choices(SPACES, k=2)
    return brackets[0] + before + f"{after},{before}".join(parts) + after + brackets[1]


def json_message(random):
    members = _members(random, 1)
    members.insert(random.randint(0, len(members)), f'"label":{random.choice(LABELS)}')
    return _joined(random, "{}", members).encode()


def vw_line(random):
    head = random.choice(["1 ", "-1 ", "0 2.5 ", "1 't ", "1 1 0 t", "+1.0\t", "x ", "", "1"])
    tokens = [random.choice(["|", "|a", "|b", "|c:2", "|features"])]
    for _ in range(random.randrange(6)):
        key, word = random.choice(KEYS), random.choice(WORDS)
        forms = [word, f"{key}={word}", f"{key}:{word}", f"{key}:{number(random)}", f"|{key}", f"{key}:nan"]
        tokens.append(random.choice(forms))
    return (head + " ".join(tokens)).encode(errors="surrogatepass")


def libsvm_line(random):
    pairs = [f"{random.randrange(20)}:{number(random)}" for _ in range(random.randrange(5))]
    head, tail = (
        random.choice(["1", "-1", "+1", "0 qid:7", "2", ""]),
        random.choice(["", "", " # note", "\r"]),
    )
    return (" ".join([head, *pairs]) + tail).encode()


def damaged(random, message):
    for _ in range(random.choice([1, 1, 1, 2, 4])):
        place, kind = int(random.random() * (len(message) + 1)), random.random()
        if kind < 0.1:
            message = message[:place]
        elif kind < 0.3:
            message = message[:place] + message[int(random.random() * len(message)) :]
        else:
            debris = random.choice(DEBRIS) if kind < 0.9 else random.randbytes(1)
            message = message[:place] + debris + message[place + (kind < 0.6) :]
    return message


def variants(random, make, count):
    sound = [make(random) for _ in range(count // VARIANTS)]
    return [damaged(random, text) if copy else text for text in sound for copy in range(VARIANTS)]
