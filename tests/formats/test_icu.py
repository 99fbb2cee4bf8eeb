import random

import polib
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mock_translators import ADVERSARIAL_WORDS, identity, randomize_text, run_format, to_uppercase

from cohesa.formats.document import Settings, Text
from cohesa.formats.icu import Choice, parse_message
from cohesa.formats.lines import read_lines
from cohesa.formats.plain import read_plain
from cohesa.formats.po import read_po


def translate_plain(message, translate=to_uppercase, target="de"):
    return run_format(read_plain, message.encode(), translate, settings=Settings("en", target)).data.decode()


def translate_po(message, translate=to_uppercase):
    output = run_format(read_po, str(polib.POEntry(msgid=message)).encode(), translate)
    return polib.pofile(output.data.decode())[-1], output.notes


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("{n, plural, =0 {None} other {# files}}", "{n, plural, =0 {NONE} other {# FILES}}"),
        ("{n,selectordinal,one{#st}other{#th}}", "{n,selectordinal,one{#ST}other{#TH}}"),
        (
            "{g, select, male {{n, plural, offset:1 other {He and # more}}} other {On {d, date, short}}}",
            "{g, select, male {{n, plural, offset:1 other {HE AND # MORE}}} other {ON {d, date, short}}}",
        ),
        (
            "{n, plural,\n    one {A <b>new</b> one}\n\n    other {<0>New</0> ones}\n}",
            "{n, plural,\n    one {A <b>NEW</b> ONE}\n\n    other {<0>NEW</0> ONES}\n}",
        ),
        ("{g, select, other {It''s '{a}' or #}}", "{g, select, other {IT'S '{a}' OR #}}"),
        (
            "Hi. We sent {n} file{n, plural, one {} other {s}} today. Bye.",
            "HI. {n, plural, one {WE SENT {n} FILE TODAY.} other {WE SENT {n} FILES TODAY.}} BYE.",
        ),
        (
            "{a, plural, other {# cats}} and {b, plural, one {a dog} other {# dogs}}",
            "{a, plural, other {{b, plural, one {{a, number} CATS AND A DOG} "
            "other {{a, number} CATS AND # DOGS}}}}",
        ),
        ("Room ## has {n, plural, other {# beds}}", "{n, plural, other {ROOM '##' HAS # BEDS}}"),
        ("Sent: {n, plural, other {# files.}} Bye", "SENT: {n, plural, other {# FILES.}} BYE"),
    ],
)
def test_branches_are_translated_and_keywords_are_preserved(message, expected):
    assert translate_plain(message) == expected
    assert translate_po(message)[0].msgstr == expected
    assert translate_plain(message, identity) == message


def test_lines_format_keeps_one_line_for_each_message():
    data = b"{n, plural, one {A cat} other {# cats}}\nA dog\n"
    assert (
        run_format(read_lines, data, to_uppercase).data == b"{n, plural, one {A CAT} other {# CATS}}\nA DOG\n"
    )


def test_choice_in_backticks_is_not_a_message():
    (segment,) = read_plain(b"Write `{n, plural, ...}` here.", "a", Settings("en", "de")).documents[0]
    assert segment.source == Text("Write `{n, plural, ...}` here.")


@pytest.mark.parametrize(
    ("target", "branches", "expected"),
    [
        ("de", "one {One cat} other {# cats}", "one {ONE CAT} other {# CATS}"),
        ("fr", "one {One cat} other {# cats}", "=1 {ONE CAT} one {# CATS} other {# CATS}"),
        ("fr", "=0 {No} one {One cat} other {# cats}", "=0 {NO} one {ONE CAT} other {# CATS}"),
        ("ru", "one {# cat} other {# cats}", "one {# CAT} other {# CATS}"),
    ],
)
def test_branch_without_count_becomes_exact_match(target, branches, expected):
    assert translate_plain(f"{{n, plural, {branches}}}", target=target) == f"{{n, plural, {expected}}}"


def test_apostrophe_in_translation_does_not_quote_an_argument():
    def translate(source):
        return Text("l'ami d'{name}", (source.spans[0]._replace(start=8, end=14),))

    message = "{g, select, other {friend of {name}}}"
    assert translate_plain(message, translate) == "{g, select, other {l'ami d''{name}}}"


@pytest.mark.parametrize(
    "message", ["{n, plural, one {A cat} other {# cats}", "{n, plural, cats}", "{n, select, a {" * 30]
)
def test_malformed_message_is_skipped_with_warning(message):
    entry, warnings = translate_po(message)
    assert (entry.msgstr, entry.flags) == ("", [])
    assert [warning.split(",")[0] for warning in warnings] == ["line 1: the ICU message is not translated"]
    assert run_format(read_plain, message.encode(), to_uppercase) == (message.encode(), warnings)


def test_hoisting_is_bounded_by_max_branches():
    message = " or ".join(["{n, plural, one {a} other {b}}"] * 200)
    assert translate_plain(message) == " OR ".join(["{n, plural, one {A} other {B}}"] * 200)


def list_selectors(nodes):
    branches = (branch for node in nodes if isinstance(node, Choice) for branch in node.branches)
    return {key for branch in branches for key in {branch.key} | list_selectors(branch.nodes)}


WORDS = st.sampled_from(["cat ", "Dog. ", "{name}", "# ", "it's ", "'{x}' ", "<b>bold</b> ", "{d, date} "])
MESSAGES = st.recursive(
    st.lists(WORDS, max_size=4).map("".join),
    lambda inner: st.builds(
        "{}{{n, {}, one {{{}}} other {{{}}}}}{}".format,
        inner,
        st.sampled_from(["plural", "select"]),
        inner,
        inner,
        inner,
    ),
    max_leaves=10,
).map("{{g, select, other {{{}}}}}".format)


@settings(max_examples=60)
@given(MESSAGES, st.integers())
def test_any_translation_is_well_formed(message, seed):
    rng, words = random.Random(seed), [*ADVERSARIAL_WORDS, "{", "}", "l'"]
    translation = translate_plain(message, lambda source: randomize_text(source, rng, words))
    (choice,) = parse_message(translation)
    assert list_selectors([choice]) == list_selectors(parse_message(message))
